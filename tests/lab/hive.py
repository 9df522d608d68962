"""Hive 3 and 4: a metastore on Derby and a HiveServer2 on local MapReduce each, with the warehouse in HDFS."""

import os
import tarfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from lab import hdfs, s3
from lab.process import LOG4J, Settings, is_listening, once, running, site, start, together, wait_for, write
from lab.software import CONF, HERE, HOME, QUICK, RUN, UNUSED_GROUPS, Word, conda, jars, java, lock, maven

HIVE = "org.apache.hive"
COMMON = f"{HIVE}:hive-service {HIVE}:hive-exec"
EXTRAS = [
    "commons-collections:commons-collections:3.2.2",
    "org.apache.derby:derby:10.14.2.0",
    "org.apache.derby:derbytools:10.14.2.0",
    "org.antlr:antlr-runtime:3.5.2",
]
REPLACED_JARS = ("hadoop-", "slf4j-", "log4j-1.2", "log4j-slf4j", "log4j-web")  # by those of the lab's Hadoop
LISTENER = {
    "hive.metastore.transactional.event.listeners": "DbNotificationListener",
    "hive.metastore.dml.events": "true",
}
MASKING = {"hive.security.authorization.manager": "HiveMasking"}
ZOOKEEPER_PORT = 19190


def dependency(name: str, skipped_groups: list[str]) -> str:
    group, artifact, version = name.split(":")
    skip = "".join(f"<exclusion><groupId>{g}</groupId><artifactId>*</artifactId></exclusion>" for g in skipped_groups)
    return (
        f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
        f"<version>{version}</version><exclusions>{skip}</exclusions></dependency>"
    )


@dataclass(frozen=True)
class Release:
    version: str
    metastore: str  # the artifact whose tarball has the schema
    script: str
    extra: str

    @property
    def home(self) -> Path:
        return HOME / f"hive-{self.version}"

    def pom(self) -> str:
        own = [f"{name}:{self.version}" for name in f"{COMMON} {HIVE}:{self.metastore}".split()]
        rows = "".join(dependency(name, [*UNUSED_GROUPS, "org.apache.hbase", "org.apache.hadoop"]) for name in own)
        rows += "".join(dependency(name, ["*"]) for name in [*EXTRAS, self.extra])
        head = "<modelVersion>4.0.0</modelVersion><groupId>lab</groupId><artifactId>hive</artifactId>"
        return f"<project>{head}<version>1</version><dependencies>{rows}</dependencies></project>"

    def download(self) -> None:
        with lock(f"download-{self.home.name}"):
            if (self.home / self.script).exists():
                return
            tarball = f"-Dartifact={HIVE}:{self.metastore}:{self.version}:tar.gz:bin"
            maven(self.home, self.pom(), "dependency:copy", tarball, "-DoutputDirectory=lib")
            with tarfile.open(next(self.home.glob("lib/*-bin.tar.gz"))) as archive:
                script = archive.extractfile(next(member for member in archive if member.name.endswith(self.script)))
                assert script
                (self.home / self.script).write_bytes(script.read())

    def java(self, *args: Word, conf: Path = CONF, heap: str = "1g", quick: bool = True) -> list[Word]:
        self.download()
        own = [jar for jar in sorted(self.home.glob("lib/*.jar")) if not jar.name.startswith(REPLACED_JARS)]
        path = os.pathsep.join(map(str, [conf, hdfs.FIRST.conf, CONF, *own, jars("hadoop") / "*", jars("aws") / "*"]))
        flags = ["-Xverify:none", *(QUICK if quick else [])]  # verifying the HTTP servlet would need pac4j
        encoding = ["-Dfile.encoding=UTF-8", "-Duser.timezone=UTC", "-Dderby.system.durability=test"]
        return [conda("jdk8") / "java", f"-Xmx{heap}", *flags, *encoding, "-cp", path, *args]


THREE = Release("3.1.3", "hive-standalone-metastore", "hive-schema-3.1.0.derby.sql", "com.lmax:disruptor:3.4.4")
FOUR = Release(
    "4.0.1", "hive-standalone-metastore-server", "hive-schema-4.0.0.derby.sql", "org.apache.orc:orc-tools:1.8.5"
)


@dataclass
class Hive:
    """The metastore listens on `port`, and HiveServer2 on the next one, and for HTTP on the one after."""

    name: str
    release: Release
    port: int
    cluster: hdfs.Cluster
    settings: Settings = field(default_factory=dict)
    url_options: str = ""
    quick: bool = True

    @property
    def metastore(self) -> str:
        return f"thrift://127.0.0.1:{self.port}"

    @property
    def server(self) -> str:
        return f"jdbc:hive2://127.0.0.1:{self.port + 1}/{self.url_options}"

    @property
    def root(self) -> str:
        return f"{self.cluster.url}/{self.name}"

    @property
    def home(self) -> Path:
        return RUN / self.name

    def configure(self) -> None:
        common = {
            "fs.defaultFS": self.cluster.url,
            "javax.jdo.option.ConnectionURL": f"jdbc:derby:{self.home}/derby",
            "hive.metastore.schema.verification": "false",
            "hive.metastore.uris": self.metastore,
            "hive.metastore.event.db.notification.api.auth": "false",
            "hive.metastore.warehouse.dir": f"{self.root}/managed",
            "hive.metastore.warehouse.external.dir": f"{self.root}/external",
            "hive.metastore.client.connect.retry.delay": "1s",
            "hive.metastore.connect.retries": 200,
            "hive.metastore.runworker.in": "hs2",
            "hive.server2.thrift.bind.host": "127.0.0.1",
            "hive.server2.thrift.port": self.port + 1,
            "hive.server2.thrift.http.port": self.port + 2,
            "hive.server2.webui.port": 0,
            "hive.server2.enable.doAs": "false",
            "hive.server2.logging.operation.enabled": "false",
            "hive.server2.tez.initialize.default.sessions": "false",
            "hive.scheduled.queries.executor.enabled": "false",
            "hive.execution.engine": "mr",
            "hive.exec.submit.local.task.via.child": "false",
            "hive.auto.convert.join": "false",
            "hive.query.results.cache.enabled": "false",
            "hive.stats.column.autogather": "false",
            "hive.exec.counters.pull.interval": 20,
            "hive.exec.scratchdir": f"/tmp/{self.name}",
            "hive.exec.local.scratchdir": self.home / "scratch",
            "hive.exec.dynamic.partition.mode": "nonstrict",
            "hive.support.concurrency": "true",
            "hive.txn.manager": "org.apache.hadoop.hive.ql.lockmgr.DbTxnManager",
            "hive.compactor.initiator.on": "true",
            "hive.compactor.cleaner.on": "true",
            "hive.compactor.cleaner.run.interval": "1000ms",
            "hive.compactor.check.interval": "86400s",
            "hive.compactor.worker.threads": 1,
            "hive.compactor.worker.sleep.time": "1000ms",
            "hive.compactor.worker.max.sleep.time": "1000ms",
            "hive.repl.rootdir": f"{self.root}/repl",
            "mapreduce.framework.name": "local",
            "mapreduce.task.io.sort.mb": 8,
            "mapreduce.client.completion.pollinterval": 50,
            "hadoop.tmp.dir": self.home / "tmp",
            **s3.S3A_SETTINGS,
        }
        site(self.home / "conf/hive-site.xml", {**common, **self.settings})
        write(self.home / "conf/log4j.properties", LOG4J.replace("INFO", "WARN"))

    def start(self, role: str, port: int, *args: Word) -> None:
        command = self.release.java(*args, conf=self.home / "conf", heap="2g", quick=self.quick)
        start(f"{self.name}.{role}", command, port, {"LC_ALL": "C.UTF-8"})

    def compile_plugins(self) -> None:
        names = [name for name in ("DbNotificationListener", "HiveMasking") if name in self.settings.values()]
        if names:
            path = os.pathsep.join([f"{self.release.home}/lib/*", f"{jars('hadoop')}/*"])
            javac: list[Word] = [conda("jdk8") / "javac", "-proc:none", "-cp", path, "-d", self.home / "conf"]
            once(f"{self.name}.javac", [*javac, *(HERE / f"{name}.java" for name in names)])

    def make_schema(self) -> None:
        database = f"-Dij.database=jdbc:derby:{self.home}/derby;create=true"
        script = self.release.home / self.release.script
        once(f"{self.name}.schema", self.release.java(database, "org.apache.derby.tools.ij", script))

    def up_metastore(self) -> None:
        self.cluster.up()
        self.configure()
        if not (self.home / "derby").exists():
            self.make_schema()
        if not running([f"{self.name}.metastore"]):
            self.compile_plugins()
        self.start("metastore", self.port, "org.apache.hadoop.hive.metastore.HiveMetaStore", "-p", str(self.port))

    def up(self) -> None:
        self.up_metastore()
        if "hive.zookeeper.quorum" in self.settings:
            main = ["-Dzookeeper.admin.enableServer=false", "org.apache.zookeeper.server.ZooKeeperServerMain"]
            command = java(*QUICK, *main, str(ZOOKEEPER_PORT), self.home / "zookeeper", heap="64m")
            start(f"{self.name}.zookeeper", command, ZOOKEEPER_PORT)
        self.start("server", self.port + 1, "org.apache.hive.service.server.HiveServer2")
        if self.settings.get("hive.server2.transport.mode") == "all":
            wait_for(partial(is_listening, self.port + 2), f"{self.name} does not listen for HTTP")


def change_manager(name: str) -> Settings:
    return {"hive.repl.cm.enabled": "true", "hive.repl.cmrootdir": f"/{name}/cm"}


DISCOVERY = {
    "hive.server2.support.dynamic.service.discovery": "true",
    "hive.zookeeper.quorum": f"127.0.0.1:{ZOOKEEPER_PORT}",
}
HIVE4 = Hive(
    "hive4",
    FOUR,
    19100,
    hdfs.FIRST,
    {**LISTENER, **MASKING, **change_manager("hive4"), **DISCOVERY, "hive.server2.transport.mode": "all"},
)
HIVE4B = Hive("hive4b", FOUR, 19110, hdfs.SECOND)  # without the notification listener
HIVE3 = Hive("hive3", THREE, 19120, hdfs.SECOND, {**MASKING, "hive.server2.authentication": "NOSASL"}, ";auth=noSasl")
STRICT3 = Hive("hive3-strict", THREE, 19170, hdfs.SECOND, {"hive.strict.managed.tables": "true"})
ALL = (HIVE4, HIVE4B, HIVE3, STRICT3)


def up(*hives: Hive) -> None:
    together(*(hive.up for hive in hives))
