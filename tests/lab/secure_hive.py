"""Hive 4 with Kerberos at each protection, on a secure HDFS of its own whose superuser is hive.
They run no query that needs a reducer: with Kerberos, the shuffle needs Hadoop's native library."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from lab import secure
from lab.hdfs import Cluster
from lab.hive import FOUR, Hive
from lab.process import Settings, clean_environment, once, site
from lab.software import HERE, RUN, LabError, Word, conda, jars, lock

PRINCIPAL = f"hive/_HOST@{secure.REALM}"
QOPS = {"authentication": "auth", "integrity": "auth-int", "privacy": "auth-conf"}
CERTS = RUN / "hive-certs"
CERTIFICATE, STORE_PASSWORD = CERTS / "localhost.pem", "labstore"


def service_keytab() -> Path:
    return secure.keytab("hive", "hive/localhost")


def make_certificate() -> None:
    """For the name localhost alone, and signed by itself."""
    with lock("hive-certs"):
        if (CERTS / "trust.jks").exists():
            return
        CERTS.mkdir(parents=True, exist_ok=True)
        tool: list[Word] = [conda("jdk8") / "keytool", "-noprompt", "-alias", "lab", "-storepass", STORE_PASSWORD]
        keys: list[Word] = [*tool, "-keystore", CERTS / "keys.jks"]
        names = ["-dname", "CN=localhost", "-ext", "SAN=dns:localhost", "-validity", "3650"]
        once("hive-certs.make", [*keys, "-genkeypair", "-keyalg", "RSA", "-keypass", STORE_PASSWORD, *names])
        once("hive-certs.make", [*keys, "-exportcert", "-rfc", "-file", CERTIFICATE])
        once("hive-certs.make", [*tool, "-keystore", CERTS / "trust.jks", "-importcert", "-file", CERTIFICATE])


class Warehouse(Cluster):
    """It takes every protection, since a metastore uses one setting for its own clients and for HDFS."""

    def client_settings(self) -> Settings:
        principals = {f"dfs.{role}.kerberos.principal": PRINCIPAL for role in ("namenode", "datanode")}
        return {**super().client_settings(), **principals, "dfs.data.transfer.protection": "authentication"}

    def up(self) -> None:
        self.core = {
            "hadoop.security.authentication": "kerberos",
            "hadoop.rpc.protection": ",".join(QOPS),
            "hadoop.proxyuser.hive.users": "*",
            "hadoop.proxyuser.hive.hosts": "*",
        }
        self.server = {
            **{f"dfs.{role}.keytab.file": service_keytab() for role in ("namenode", "datanode")},
            "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{secure.REALM}",
            "dfs.web.authentication.kerberos.keytab": secure.service_keytab(),
            "dfs.block.access.token.enable": "true",
            "ignore.secure.ports.for.testing": "true",
        }
        self.env = secure.ENV
        with lock("hive-hdfs"):
            super().up()


WAREHOUSE = Warehouse("hive-hdfs", 19200, host="localhost", flags=secure.JAVA_FLAGS)


@dataclass
class SecureHive(Hive):
    protection: str = "privacy"
    has_tls: bool = False

    @property
    def metastore(self) -> str:
        return f"thrift://localhost:{self.port}"

    @property
    def server(self) -> str:
        return self.url()

    @property
    def client_conf(self) -> Path:
        return self.home / "client"

    def url(self, is_http: bool = False) -> str:
        tls = f";ssl=true;sslTrustStore={CERTIFICATE}" * self.has_tls
        transport = "transportMode=http" if is_http else f"saslQop={QOPS[self.protection]}"
        return f"jdbc:hive2://localhost:{self.port + 1 + is_http}/;principal={PRINCIPAL};{transport}{tls}"

    def configure(self) -> None:
        told = {
            "hadoop.rpc.protection": self.protection,
            "hive.metastore.uris": self.metastore,
            "hive.metastore.sasl.enabled": "true",
            "hive.metastore.kerberos.principal": PRINCIPAL,
        }
        site(self.client_conf / "core-site.xml", {**self.cluster.core, **self.cluster.client_settings()})
        site(self.client_conf / "hive-site.xml", told)
        own = f"hive/localhost@{secure.REALM}"
        self.settings = {
            **self.cluster.core,
            **self.cluster.client_settings(),
            **told,
            "hive.metastore.kerberos.principal": own,
            "hive.metastore.kerberos.keytab.file": service_keytab(),
            "hive.server2.authentication": "KERBEROS",
            "hive.server2.authentication.kerberos.principal": own,
            "hive.server2.authentication.kerberos.keytab": service_keytab(),
            "hive.server2.thrift.sasl.qop": QOPS[self.protection],
            "hive.server2.transport.mode": "all",
            "hive.server2.use.SSL": str(self.has_tls).lower(),
            "hive.server2.keystore.path": CERTS / "keys.jks",
            "hive.server2.keystore.password": STORE_PASSWORD,
            "fs.permissions.umask-mode": "000",  # so that a user other than hive may fill the warehouse
            "yarn.resourcemanager.principal": own,  # local MapReduce too fetches tokens, and needs a renewer
        }
        make_certificate()
        super().configure()
        site(self.home / "conf/core-site.xml", {**self.cluster.core, "hadoop.rpc.protection": self.protection})

    def start(self, role: str, port: int, *args: Word) -> None:
        super().start(role, port, *secure.JAVA_FLAGS, *args)

    def sql(self, *statements: str) -> list[str]:
        """The rows of all the statements, as Hive's own client gets them for hive-user."""
        conf, source = self.home / "conf", HERE / "HiveJudge.java"
        compiled = conf / "HiveJudge.class"
        if not compiled.exists() or compiled.stat().st_mtime < source.stat().st_mtime:
            path = os.pathsep.join([f"{self.release.home}/lib/*", f"{jars('hadoop')}/*"])
            once(f"{self.name}.javac", [conda("jdk8") / "javac", "-proc:none", "-cp", path, "-d", conf, source])
        flags = [*secure.JAVA_FLAGS, "-Djavax.security.auth.useSubjectCredsOnly=false"]
        flags += [f"-Djavax.net.ssl.trustStore={CERTS}/trust.jks"] * self.has_tls
        command = self.release.java(*flags, "HiveJudge", str(self.port + 1), *statements, conf=conf)
        env = {**clean_environment(), **secure.log_in("hive-user")}
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=env, timeout=240)
        if done.returncode:
            raise LabError(done.stderr)
        return done.stdout.splitlines()


HIVES = {
    name: SecureHive(f"hive-{name}", FOUR, 19130 + 10 * i, WAREHOUSE, protection=name, has_tls=name == "privacy")
    for i, name in enumerate(QOPS)
}
