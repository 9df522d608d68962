"""An HDFS with a KMS and no Kerberos, so that the plain Hives can keep databases in encryption zones."""

from lab import secure  # noqa: F401  it defines the jars of the KMS
from lab.hdfs import Cluster
from lab.process import Settings, once, site, start, together
from lab.software import CONF, QUICK, java

KEY, KMS_PORT = "hivekey", 19185


class ZoneCluster(Cluster):
    def up_kms(self) -> None:
        folder = self.home / "kms"
        keys = f"jceks://file{folder}/keys.jceks"
        rights = ("MANAGEMENT", "GENERATE_EEK", "DECRYPT_EEK", "READ")
        settings: Settings = {"http.host": "127.0.0.1", "http.port": KMS_PORT, "key.provider.uri": keys}
        site(folder / "core-site.xml", {})
        site(folder / "kms-acls.xml", {f"default.key.acl.{right}": "*" for right in rights})
        site(folder / "kms-site.xml", {f"hadoop.kms.{key}": value for key, value in settings.items()})
        if not (folder / "keys.jceks").exists():
            once(
                f"{self.name}.key",
                java(*QUICK, "org.apache.hadoop.crypto.key.KeyShell", "create", KEY, "-provider", keys),
            )
        flags = [
            f"-Dkms.config.dir={folder}",
            f"-Dkms.log.dir={folder}",
            f"-Dlog4j.configuration=file:{CONF}/log4j.properties",
        ]
        main = "org.apache.hadoop.crypto.key.kms.server.KMSWebServer"
        command = java(*QUICK, *flags, main, jar_sets=["kms", "hadoop"], conf=[folder], heap="256m")
        start(f"{self.name}.kms", command, KMS_PORT, ready="Started ServerConnector")

    def up(self) -> None:
        self.configure()
        together(self.up_kms, super().up)


ZONES = ZoneCluster(
    "hive-zones", 19300, core={"hadoop.security.key.provider.path": f"kms://http@127.0.0.1:{KMS_PORT}/kms"}
)
