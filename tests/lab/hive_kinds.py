"""Hives that only long tests use: version 2, and metastores of version 4 behind TLS and HTTP."""

from dataclasses import dataclass

from lab import hdfs
from lab.hive import FOUR, Hive, Release
from lab.process import once
from lab.secure_hive import CERTS, STORE_PASSWORD, make_certificate
from lab.software import HERE, RUN, conda, lock, maven


class OldRelease(Release):
    def download(self) -> None:
        with lock(f"download-{self.home.name}"):
            if not (self.home / "lib").exists():
                maven(self.home, self.pom(), "-DoutputDirectory=lib.part")
                (self.home / "lib.part").rename(self.home / "lib")


class OldHive(Hive):
    def make_schema(self) -> None:
        self.release.download()
        conf, source = self.home / "conf", HERE / "OldHiveSchema.java"
        once(
            f"{self.name}.javac",
            [conda("jdk8") / "javac", "-proc:none", "-cp", self.release.home / "lib/*", "-d", conf, source],
        )
        once(f"{self.name}.schema", self.release.java(source.stem, conf=conf))


@dataclass
class Metastore(Hive):
    """No HiveServer2."""

    has_tls: bool = False
    is_http: bool = False

    @property
    def metastore(self) -> str:
        return f"thrift://localhost:{self.port}"

    def up(self) -> None:
        make_certificate()
        self.settings = {
            "hive.metastore.use.SSL": str(self.has_tls).lower(),
            "hive.metastore.keystore.path": CERTS / "keys.jks",
            "hive.metastore.keystore.type": "JKS",
            "hive.metastore.keymanagerfactory.algorithm": "SunX509",
            "hive.metastore.keystore.password": STORE_PASSWORD,
            "hive.metastore.truststore.path": CERTS / "trust.jks",
            "hive.metastore.truststore.password": STORE_PASSWORD,
            **{
                f"hive.metastore.{side}.thrift.transport.mode": "http" if self.is_http else "binary"
                for side in ("server", "client")
            },
        }
        self.up_metastore()


TWO = OldRelease("2.3.10", "hive-metastore", "", "com.lmax:disruptor:3.4.4")
HIVE2 = OldHive(
    "hive2",
    TWO,
    19340,
    hdfs.SECOND,
    {
        "javax.jdo.option.ConnectionURL": f"jdbc:derby:{RUN}/hive2/derby;create=true",
        "datanucleus.schema.autoCreateAll": "true",
        "hive.compactor.initiator.on": "false",
        "hive.compactor.worker.threads": 0,
        "hive.server2.authentication": "NOSASL",
    },
    ";auth=noSasl",
)
METASTORES = {
    "tls": Metastore("hive-tls", FOUR, 19350, hdfs.FIRST, has_tls=True),
    "http": Metastore("hive-http", FOUR, 19360, hdfs.FIRST, is_http=True),
    "https": Metastore("hive-https", FOUR, 19355, hdfs.FIRST, has_tls=True, is_http=True),
}
ALL = (HIVE2, *METASTORES.values())
