"""A MIT KDC, and a NameNode that demands Kerberos. The realm is private: nothing under /etc is read or written."""

import os

from lab.hdfs import Cluster
from lab.process import once, start, write
from lab.software import QUICK, RUN, Word, need

REALM, PORT, KDC_PORT = "LAB.TEST", 18800, 18888
FOLDER = RUN / "secure"
KEYTAB = FOLDER / "hdfs.keytab"
ENV = {"KRB5_CONFIG": str(FOLDER / "krb5.conf"), "KRB5_KDC_PROFILE": str(FOLDER / "kdc.conf")}

KRB5_CONF = f"""[libdefaults]
  default_realm = {REALM}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1
[realms]
  {REALM} = {{
    kdc = 127.0.0.1:{KDC_PORT}
  }}
"""
KDC_CONF = f"""[kdcdefaults]
  kdc_listen = 127.0.0.1:{KDC_PORT}
  kdc_tcp_listen = 127.0.0.1:{KDC_PORT}
[realms]
  {REALM} = {{
    database_name = {FOLDER}/principals
    key_stash_file = {FOLDER}/stash
  }}
[logging]
  kdc = STDERR
"""


def up_kdc() -> None:
    write(FOLDER / "krb5.conf", KRB5_CONF)
    write(FOLDER / "kdc.conf", KDC_CONF)
    if not (FOLDER / "stash").exists():
        once("secure.realm", [need("kdb5_util"), "create", "-s", "-P", os.urandom(16).hex()], ENV)
        queries: list[list[Word]] = [["addprinc", "-randkey"], ["ktadd", "-k", KEYTAB]]
        for principal in ("hdfs/localhost", "HTTP/localhost"):
            for query in queries:
                once("secure.realm", [need("kadmin.local"), "-p", "lab", *query, principal], ENV)
    start("secure.kdc", [need("krb5kdc"), "-n"], KDC_PORT, ENV)


class SecureCluster(Cluster):
    def up(self) -> None:
        up_kdc()
        super().up()


SECURE = SecureCluster(
    "secure",
    PORT,
    datanodes=0,
    core={"hadoop.security.authentication": "kerberos"},
    server={
        "dfs.namenode.kerberos.principal": f"hdfs/localhost@{REALM}",
        "dfs.namenode.keytab.file": KEYTAB,
        "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
        "dfs.web.authentication.kerberos.keytab": KEYTAB,
        "dfs.block.access.token.enable": "true",
    },
    flags=[*QUICK, f"-Djava.security.krb5.conf={FOLDER}/krb5.conf"],
    env=ENV,
)
