"""HttpFS, before a small cluster of its own that lets it act for users."""

import getpass

from lab.hdfs import Cluster
from lab.process import site, start
from lab.software import JARS, QUICK, java

JARS["httpfs"] = (JARS["hadoop"][0], "hadoop-hdfs-httpfs")
CLUSTER = Cluster(
    "httpfs", 20700, core={f"hadoop.proxyuser.{getpass.getuser()}.{key}": "*" for key in ("hosts", "users")}
)
PORT = CLUSTER.port + 80


def up() -> None:
    CLUSTER.up()
    folder = CLUSTER.home / "server"
    settings = {"http.hostname": "127.0.0.1", "http.port": PORT, "hadoop.config.dir": CLUSTER.conf}
    site(folder / "httpfs-site.xml", {f"httpfs.{key}": value for key, value in settings.items()})
    flags = [f"-Dhttpfs.{kind}.dir={folder}" for kind in ("home", "config", "log", "temp")]
    main = "org.apache.hadoop.fs.http.server.HttpFSServerWebServer"
    command = java(*QUICK, *flags, main, jar_sets=["httpfs", "hadoop"], conf=[folder], heap="256m")
    start("httpfs.server", command, PORT, ready="Started ServerConnector")
