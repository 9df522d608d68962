"""A MIT KDC with two realms, HDFS with Kerberos, and a KMS. Nothing under /etc is read or written."""

import os
import re
from pathlib import Path

from lab.hdfs import Cluster, HaCluster
from lab.process import Settings, configure, down, once, site, start, together, write
from lab.software import CONF, JARS, QUICK, RUN, Word, java, lock, need

REALM, OTHER_REALM = "LAB.TEST", "OTHER.TEST"  # the first trusts the second
PORT, KDC_PORT, KMS_PORT = 18800, 18888, 18880
FOLDER = RUN / "secure"
ENV = {"KRB5_CONFIG": str(FOLDER / "krb5.conf"), "KRB5_KDC_PROFILE": str(FOLDER / "kdc.conf")}
JAVA_FLAGS = [*QUICK, f"-Djava.security.krb5.conf={FOLDER}/krb5.conf"]
KEY, DENIED_KEY = "labkey", "deniedkey"  # only hdfs may decrypt with the second
JARS["kms"] = (JARS["hadoop"][0], "hadoop-kms")

AES = {"dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding"}
ALGORITHM = "dfs.encrypt.data.transfer.algorithm"
# hadoop.rpc.protection, what clients are told about DataNodes, and what only the servers are told.
PROTECTIONS: dict[str, tuple[str, Settings, Settings]] = {
    "authentication": ("authentication", {"dfs.data.transfer.protection": "authentication"}, {}),
    "integrity": ("integrity", {"dfs.data.transfer.protection": "integrity"}, {}),
    "privacy-no-aes": ("privacy", {"dfs.data.transfer.protection": "privacy"}, {}),
    "encrypt": ("privacy", AES, {"dfs.encrypt.data.transfer": "true", ALGORITHM: "3des"}),
    "encrypt-3des": ("privacy", {}, {"dfs.encrypt.data.transfer": "true", ALGORITHM: "3des"}),
    "encrypt-des": ("privacy", {}, {"dfs.encrypt.data.transfer": "true", ALGORITHM: "des"}),
    "rpc-only": ("authentication", {}, {}),
    "privacy": ("privacy", {"dfs.data.transfer.protection": "privacy", **AES}, {}),
}

KRB5_CONF = f"""[libdefaults]
  default_realm = {REALM}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  udp_preference_limit = 1
[realms]
""" + "".join(f"  {realm} = {{\n    kdc = 127.0.0.1:{KDC_PORT}\n  }}\n" for realm in (REALM, OTHER_REALM))
KDC_CONF = f"""[logging]
  kdc = STDERR
[kdcdefaults]
  kdc_listen = 127.0.0.1:{KDC_PORT}
  kdc_tcp_listen = 127.0.0.1:{KDC_PORT}
[realms]
""" + "".join(
    f"  {realm} = {{\n    database_name = {FOLDER}/{realm}\n    key_stash_file = {FOLDER}/{realm}.stash\n  }}\n"
    for realm in (REALM, OTHER_REALM)
)


def kadmin(*query: Word, realm: str = REALM) -> None:
    once("secure.realm", [need("kadmin.local"), "-r", realm, "-p", "lab", *query], ENV)


def up_kdc() -> None:
    with lock("secure.realm"):
        write(FOLDER / "krb5.conf", KRB5_CONF)
        write(FOLDER / "kdc.conf", KDC_CONF)
        trust = os.urandom(16).hex()
        for realm in (REALM, OTHER_REALM):
            if not (FOLDER / f"{realm}.stash").exists():
                once("secure.realm", [need("kdb5_util"), "-r", realm, "create", "-s", "-P", os.urandom(16).hex()], ENV)
                kadmin("addprinc", "-pw", trust, f"krbtgt/{REALM}@{OTHER_REALM}", realm=realm)
    start("secure.kdc", [need("krb5kdc"), "-n", "-r", REALM, "-r", OTHER_REALM], KDC_PORT, ENV)


def keytab(name: str, *principals: str, realm: str = REALM, life: str = "1day") -> Path:
    """The keytab NAME, with those principals or just NAME. They are made on first use."""
    path = FOLDER / f"{name}.keytab"
    up_kdc()
    with lock("secure.realm"):
        for principal in () if path.exists() else principals or [name]:
            kadmin("addprinc", "-randkey", "-maxlife", life, principal, realm=realm)
            kadmin("ktadd", "-k", path, principal, realm=realm)
    return path


def log_in(name: str, principal: str = "", *options: str) -> dict[str, str]:
    """The variables of a client with a new ticket from the keytab NAME."""
    cache = FOLDER / f"{name}{''.join(options)}.ticket"
    once("secure.kinit", [need("kinit"), "-k", "-t", keytab(name), "-c", cache, *options, principal or name], ENV)
    return {"KRB5_CONFIG": ENV["KRB5_CONFIG"], "KRB5CCNAME": str(cache)}


def without_clock_skew(folder: Path) -> dict[str, str]:
    """The variables of a client without a ticket, which grants a ticket no five minutes beyond its end."""
    write(folder / "krb5.conf", KRB5_CONF.replace("rdns", "clockskew = 1\n  rdns"))
    return {"KRB5_CONFIG": str(folder / "krb5.conf"), "KRB5CCNAME": str(folder / "none")}


def logins_of(name: str) -> int:
    return len(re.findall(rf"AS_REQ.*ISSUE.* {name}@", (RUN / "secure.kdc.log").read_text()))


def service_keytab() -> Path:
    return keytab("hdfs", "hdfs/localhost", "HTTP/localhost")


def up_kms() -> None:
    folder = FOLDER / "kms"
    rights = {"MANAGEMENT": "hdfs", "GENERATE_EEK": "hdfs", "DECRYPT_EEK": "*", "READ": "*"}
    site(folder / "core-site.xml", {})
    site(
        folder / "kms-acls.xml",
        {**{f"default.key.acl.{right}": who for right, who in rights.items()}, f"key.acl.{DENIED_KEY}.ALL": "hdfs"},
    )
    settings: Settings = {
        "http.host": "127.0.0.1",
        "http.port": KMS_PORT,
        "key.provider.uri": f"jceks://file{folder}/keys.jceks",
        "authentication.type": "kerberos",
        "authentication.kerberos.principal": "HTTP/localhost",
        "authentication.kerberos.keytab": service_keytab(),
        "authentication.kerberos.name.rules": "DEFAULT",
        "proxyuser.alice.users": "carol",
        "proxyuser.alice.hosts": "*",
    }
    site(folder / "kms-site.xml", {f"hadoop.kms.{key}": value for key, value in settings.items()})
    flags = [
        f"-Dkms.config.dir={folder}",
        f"-Dkms.log.dir={folder}",
        f"-Dlog4j.configuration=file:{CONF}/log4j.properties",
    ]
    main = "org.apache.hadoop.crypto.key.kms.server.KMSWebServer"
    command = java(*JAVA_FLAGS, *flags, main, jar_sets=["kms", "hadoop"], conf=[folder], heap="256m")
    start("secure.kms", command, KMS_PORT, ready="Started ServerConnector")


PRINCIPALS = {f"dfs.{role}.kerberos.principal": f"hdfs/_HOST@{REALM}" for role in ("namenode", "datanode")}


def server_settings() -> Settings:
    keys = service_keytab()
    return {
        **{f"dfs.{role}.keytab.file": keys for role in ("namenode", "datanode")},
        "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
        "dfs.web.authentication.kerberos.keytab": keys,
        "dfs.block.access.token.enable": "true",
        "dfs.heartbeat.interval": 1,
        "ignore.secure.ports.for.testing": "true",  # else the DataNode needs HTTPS
    }


class SecureCluster(Cluster):
    """Its superuser is hdfs, and alice may act for carol."""

    protection = "privacy"

    def client_settings(self) -> Settings:
        return {**super().client_settings(), **PRINCIPALS, **PROTECTIONS[self.protection][1]}

    def protect(self, protection: str) -> None:
        """Starts it with one of PROTECTIONS. A change restarts HDFS, which keeps its data."""
        self.protection = protection
        rpc, _, hidden = PROTECTIONS[protection]
        self.core = {
            "hadoop.security.authentication": "kerberos",
            "hadoop.rpc.protection": rpc,
            "hadoop.security.key.provider.path": f"kms://http@localhost:{KMS_PORT}/kms",
            "hadoop.security.crypto.codec.classes.aes.ctr.nopadding": "org.apache.hadoop.crypto.JceAesCtrCryptoCodec",
            "hadoop.security.auth_to_local": f"RULE:[1:$1@$0](.*@{OTHER_REALM})s/@.*// DEFAULT",
            "hadoop.proxyuser.alice.users": "carol",
            "hadoop.proxyuser.alice.hosts": "*",
        }
        self.server = {**server_settings(), **hidden}
        self.env = log_in("hdfs", "hdfs/localhost")
        record = FOLDER / "protection"
        if record.exists() and record.read_text() != protection:
            down("secure.namenode", "secure.datanode0")
        write(record, protection)
        configure()
        together(up_kms, super().up)

    def up(self) -> None:
        self.protect(self.protection)


class SecureHaCluster(HaCluster):
    """Under privacy. Its delegation tokens expire unless they are renewed within TOKEN_SECONDS."""

    def client_settings(self) -> Settings:
        return {**super().client_settings(), **PRINCIPALS, **PROTECTIONS["privacy"][1], "dfs.replication": 1}

    def up(self) -> None:
        self.core = {"hadoop.security.authentication": "kerberos", "hadoop.rpc.protection": "privacy"}
        self.server = {
            **server_settings(),
            "dfs.namenode.shared.edits.dir": f"file://{self.home}/edits",
            "dfs.namenode.delegation.token.renew-interval": TOKEN_SECONDS * 1000,
            "dfs.namenode.fs-limits.min-block-size": 512,
            "dfs.namenode.edits.noeditlogchannelflush": "true",  # 100,000 blocks should not wait for the disk
            "ipc.client.connect.max.retries": 0,
        }
        self.env = log_in("hdfs", "hdfs/localhost")
        super().up()


TOKEN_SECONDS = 20
SECURE_HA = SecureHaCluster("secure-ha", 18700, host="localhost", flags=JAVA_FLAGS[-1:], heaps=("1g", "512m"))
SECURE = SecureCluster("secure", PORT, host="localhost", flags=JAVA_FLAGS)


class SpnegoCluster(Cluster):
    """Its HTTP port asks for Kerberos too, as WebHDFS needs."""

    def client_settings(self) -> Settings:
        return {**super().client_settings(), **PRINCIPALS, **PROTECTIONS["authentication"][1]}

    def up(self) -> None:
        http: Settings = {
            "type": "kerberos",
            "kerberos.principal": f"HTTP/localhost@{REALM}",
            "kerberos.keytab": service_keytab(),
            "kerberos.endpoint.whitelist": "/jmx",
        }
        keys = {f"hadoop.http.authentication.{key}": value for key, value in http.items()}
        self.core = {"hadoop.security.authentication": "kerberos", **keys}
        self.server, self.env = server_settings(), log_in("hdfs", "hdfs/localhost")
        super().up()


SPNEGO = SpnegoCluster("spnego", 20900, host="localhost", flags=JAVA_FLAGS)
