"""A copy is never more open than its source, nor is what it passes through."""

import pytest

from hive.tools import ACID, define, dfs, differences, files_in, ids, killed, migrate, new_name, new_table, verify
from lab.hive_zones import KEY, ZONES
from support.run import drover

long = pytest.mark.long


def mode(judge, url):
    return judge.tool(url, "dfs", "-stat", "%a", url).strip()


def may_read(stock, url, user):
    """Whether HDFS gives this user the file."""
    return stock.tool("dfs", "-cat", url, user=user)["code"] == 0


def test_each_file_and_directory_is_at_most_as_open_as_its_source(judge, stock, put, three, four, new_db):
    name, data = f"{new_db}.t", f"{three.hive.root}/data/{new_db}"
    put(data, {"p=1/open": "1\n", "p=1/own": "2\n", "p=2/f": "3\n", "p=1/masked": "4\n"})
    define(three, name, data, keys=["p"])
    three.sql(f"ALTER TABLE {name} ADD PARTITION (p=1) PARTITION (p=2)")
    dfs(judge, three, "-chmod", "600", f"{data}/p=1/own")
    dfs(judge, three, "-chmod", "700", f"{data}/p=2")
    dfs(judge, three, "-setfacl", "--set", "user::rw-,user:bob:r--,group::---,other::---", f"{data}/p=1/masked")
    migrate(name, three, four)
    copy = four.location(name)
    assert [file for file in files_in(judge, copy) if may_read(stock, f"{copy}/{file}", "mallory")] == ["p=1/open"]
    assert [mode(judge, f"{copy}/{path}") for path in ("p=1/own", "p=1/masked", "p=2")] == ["600", "600", "700"]
    assert ids(four, name) == [1, 2, 3, 4]
    verify(name, three, four)

    dfs(judge, four, "-chmod", "644", f"{copy}/p=1/own")
    assert differences(name, three, four).keys() == {"permissions"}
    dfs(judge, three, "-chmod", "700", data)
    assert migrate(name, three, four).summary["files_copied"] == 0
    assert [mode(judge, each) for each in (copy, f"{copy}/p=1/own")] == ["700", "600"]
    verify(name, three, four)


@pytest.mark.parametrize("user", [pytest.param("superuser", marks=long), "etl"])
def test_a_private_database_stays_private_and_hive_can_read_it(judge, stock, three, four, new_db, user):
    name = new_table(three, 1, database=new_db)
    source = three.call("get_database", new_db)[3]
    dfs(judge, three, "-chown", "-R", "etl:staff", source)
    dfs(judge, three, "-chmod", "700", source)
    four.sql(f"CREATE DATABASE {new_db}")
    for directory in (f"{four.hive.root}/{kind}/{new_db}.db" for kind in ("managed", "external")):
        dfs(judge, four, "-mkdir", "-p", directory)
        dfs(judge, four, "-chown", "warehouse:hadoop", directory)
        dfs(judge, four, "-chmod", "777", directory)
    env = {"HADOOP_USER_NAME": "etl"} if user == "etl" else {}
    killed(name, three, four, at="hive-staged", env=env)
    managed = f"{four.hive.root}/managed/{new_db}.db"
    staged = [f"{managed}/{file}" for file in files_in(judge, managed) if "bucket_" in file]
    assert staged and not any(may_read(stock, file, "mallory") for file in staged)
    migrate(name, three, four, env=env)
    (file,) = (f"{four.location(name)}/{file}" for file in files_in(judge, four.location(name)) if "bucket_" in file)
    assert may_read(stock, file, "warehouse") and not may_read(stock, file, "mallory")
    assert ids(four, name) == [1]
    verify(name, three, four, env=env)
    dfs(judge, four, "-chmod", "o+rx", four.location(name))
    assert differences(name, three, four).keys() == {"permissions"}


@pytest.mark.parametrize("method", ["repl", pytest.param("stage", marks=long), pytest.param("export", marks=long)])
def test_sql_methods_keep_the_staging_and_the_table_private(judge, four, db, method):
    name = new_table(four, 1)
    dfs(judge, four, "-chmod", "600", f"{four.location(name)}/*/bucket*")
    run = (name.split(".")[0], four, four, "--as", db, "--method", method, "--staging", f"/tmp/{db}")
    killed(*run, at="hive-loaded", servers=True)
    assert dfs(judge, four, "-stat", "%a", f"/tmp/{db}/*").split() == ["700", "700"]
    (loaded,) = (table for table in four.tables(db) if not table.endswith("stage"))
    assert mode(judge, four.location(f"{db}.{loaded}")) == "700"
    migrate(*run, servers=True)
    assert mode(judge, four.location(f"{db}.t")) == "700" and ids(four, f"{db}.t") == [1]
    dfs(judge, four, "-chmod", "755", four.location(f"{db}.t"))
    assert differences(*run, servers=True).keys() == {"permissions"}


@pytest.fixture
def zone(judge):
    ZONES.up()

    def make(path):
        judge.tool(ZONES.url, "dfs", "-mkdir", "-p", path)
        judge.tool(ZONES.url, "crypto", "-createZone", "-keyName", KEY, "-path", path)
        return ZONES.url + path

    return make


def unencrypted(judge, *zones):
    """The data files of that cluster that are in no zone of this test's, and belong to it."""
    names = [zone.split("/")[3] for zone in zones]
    files = [f"{ZONES.url}/{file}" for file in files_in(judge, ZONES.url + "/") if any(name in file for name in names)]
    return [
        file for file in files if not file.startswith(tuple(f"{zone}/" for zone in zones)) and ".drover/" not in file
    ]


@long
def test_files_for_a_table_that_is_a_zone_are_staged_inside_it(judge, put, zone, three, four, new_db):
    name, secret = f"{new_db}.t", zone(f"/{new_db}/t")
    put(f"{three.hive.root}/data/{new_db}", {"secret": "1\n"})
    define(three, name, f"{three.hive.root}/data/{new_db}")
    four.sql(f"CREATE DATABASE {new_db} LOCATION '{ZONES.url}/{new_db}'")
    killed(name, three, four, at="hive-staged")
    assert [file.split("/")[0] for file in files_in(judge, f"{ZONES.url}/{new_db}") if file.endswith("secret")] == ["t"]
    migrate(name, three, four)
    assert files_in(judge, secret) == ["secret"] and ids(four, name) == [1]
    assert "drover.allow.plaintext" in migrate(name, four, three, "--as", f"{new_db}.plain", code=1).err


@long
def test_a_backup_keeps_encrypted_files_encrypted(put, zone, three, four, new_db, place):
    put(secret := zone(f"/{new_db}/t"), {"secret": "1\n"})
    define(three, f"{new_db}.t", secret)
    command = ["hive", "backup", new_db, "--from", three.metastore, "--to"]
    assert "drover.allow.plaintext" in drover(*command, plain := place("local"), code=1).err
    assert not any(name.endswith("secret") for name in plain.read())
    drover(*command, vault := zone(f"/{new_db}/vault") + "/backups")
    back = drover("hive", "restore", new_db, "--from", vault, "--to", four.metastore, code=1)
    assert "drover.allow.plaintext" in back.err


@long
@pytest.mark.parametrize("method", ["stage", "export"])
def test_the_staging_of_an_encrypted_table_stays_in_its_zone(judge, zone, three, db, method):
    copy = new_name()
    zones = [zone(f"/{each}") for each in (db, copy)]
    three.sql(*(f"CREATE DATABASE {each} LOCATION '{ZONES.url}/{each}/db'" for each in (db, copy)))
    three.sql(f"CREATE TABLE {db}.t (id int) {ACID}", f"INSERT INTO {db}.t VALUES (1)")
    run = (f"{db}.t", three, three, "--as", copy, "--method", method, "--staging", f"/tmp/{db}")
    killed(*run, at="hive-staged", servers=True)
    assert all(any(file.startswith(".drover-") for file in files_in(judge, each)) for each in zones)
    assert unencrypted(judge, *zones) == []
    migrate(*run, servers=True)
    assert ids(three, f"{copy}.t") == [1]
    assert not any(file.startswith(".drover-") for each in zones for file in files_in(judge, each))
