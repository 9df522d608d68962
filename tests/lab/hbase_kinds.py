"""HBases that only long tests use: version 1, one with TLS, and one whose servers can be killed one by one."""

import shutil
import uuid
from functools import partial
from pathlib import Path

from lab import hdfs
from lab.hbase import FOR_TESTS, HBase, SecureHBase
from lab.process import down, once, running, start, together, write
from lab.secure_hive import CERTS, STORE_PASSWORD, make_certificate
from lab.software import CONF, HERE, JARS, QUICK, Word, conda, jars

JARS["hbase1"] = ("1.7.2", "org.apache.hbase:hbase-server")
SESSION_SECONDS = 90  # HBase's default: so long a dead server goes unnoticed


class OldHBase(HBase):
    def up(self) -> None:
        if running([self.name]):
            return
        shutil.rmtree(self.home, ignore_errors=True)
        self.configure()
        path = f"{self.home}/server:{CONF}:{jars('hbase1')}/*"
        source = HERE / "OldHBaseServers.java"
        once(
            f"{self.name}.javac",
            [conda("jdk8") / "javac", "-proc:none", "-cp", path, "-d", self.home / "server", source],
        )
        command: list[Word] = [conda("jdk8") / "java", f"-Xmx{self.heap}", *self.flags, "-cp", path, source.stem]
        start(f"{self.name}.servers", command, self.port, ready="HBase is ready")


class TlsHBase(SecureHBase):
    """Kerberos with privacy inside TLS, which demands a client's certificate. Its ZooKeeper serves everyone."""

    closes_zookeeper = False

    def configure(self) -> None:
        make_certificate()
        stores = {
            "hbase.rpc.tls.keystore.location": CERTS / "keys.jks",
            "hbase.rpc.tls.truststore.location": CERTS / "trust.jks",
            **{f"hbase.rpc.tls.{kind}store.password": STORE_PASSWORD for kind in ("key", "trust")},
        }
        self.client = {**self.client, **stores, "hbase.client.netty.tls.enabled": "true"}
        self.server = {
            **self.server,
            "hbase.server.netty.tls.enabled": "true",
            "hbase.server.netty.tls.supportplaintext": "false",
        }
        super().configure()


class DistributedHBase(HBase):
    """A process for ZooKeeper, each of two masters and each of two region servers, with the logs in HDFS."""

    @property
    def master_ports(self) -> list[int]:
        return [self.port, self.port + 4]

    @property
    def root(self) -> Path:
        return self.home / "root"

    def start(self, role: str, port: int, *args: Word) -> None:
        start(f"{self.name}.{role}", self.java(*self.flags, *args, conf=self.home / "server", heap=self.heap), port)

    def start_server(self, kind: str, port: int) -> None:
        main = {"master": "master.HMaster", "regionserver": "regionserver.HRegionServer"}[kind]
        self.start(str(port), port, f"org.apache.hadoop.hbase.{main}", f"-Dhbase.{kind}.port={port}", "start")

    def kill(self, *ports: int) -> None:
        down(*(f"{self.name}.{port}" for port in ports))

    def up(self) -> None:
        """Starts those that do not run."""
        hdfs.FIRST.up()
        if not running([self.name]):
            shutil.rmtree(self.home, ignore_errors=True)
            write(self.root, f"{hdfs.FIRST.url}/{self.name}-{uuid.uuid4().hex[:8]}")
        self.client = {"hbase.rootdir": self.root.read_text()}
        self.server = {
            **self.server,
            "hbase.cluster.distributed": "true",
            "hbase.master.wait.on.regionservers.mintostart": 1,
            "zookeeper.session.timeout": SESSION_SECONDS * 1000,
            "dfs.replication": 1,
        }
        self.configure()
        zookeeper = ["-Dzookeeper.admin.enableServer=false", "org.apache.zookeeper.server.ZooKeeperServerMain"]
        tick = SESSION_SECONDS * 1000 // 20  # a session has at most twenty
        self.start(
            "zookeeper", self.zookeeper_port, *zookeeper, str(self.zookeeper_port), self.home / "zookeeper", str(tick)
        )
        together(
            *(partial(self.start_server, "master", port) for port in self.master_ports),
            *(partial(self.start_server, "regionserver", port) for port in self.server_ports),
        )


OLD = OldHBase(
    "hbase-old",
    19030,
    QUICK,
    "1g",
    {
        "hbase.regionserver.port": 19032,
        "hbase.regionserver.hostname": "localhost",
        "hbase.master.wait.on.regionservers.mintostart": 1,
        "hbase.master.wait.on.regionservers.maxtostart": 1,
    },
)
TLS = TlsHBase("hbase-tls", 19040, [], "1g", {})
DISTRIBUTED = DistributedHBase("hbase-distributed", 19050, QUICK, "768m", FOR_TESTS)
ALL = (OLD, TLS, DISTRIBUTED)
