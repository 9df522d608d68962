"""usage: python -m lab up NAME...   download if need be, and start: hdfs hdfs2 ha hdfs-old secure s3 s3-tls yarn hbase
                                  hbase-secure hive3 hive4 hive4b hive-authentication hive-integrity hive-privacy
                                  yarn-secure secure-ha seaweed azurite fake-gcs glue
                                  hbase-old hbase-tls hbase-distributed hive2 hive-tls hive-http hive-https
       python -m lab download        get every server now, and not at its first use
       python -m lab down [NAME...]  kill services, or single processes such as ha.datanode2; all by default
       python -m lab wipe            kill all, and remove their data and logs
       python -m lab env             print the variables that point a client at hdfs and s3
DROVER_LAB_HOME (default ~/.cache/drover-lab) holds the downloads, and under servers/ the data and logs.
DROVER_LAB_SERVERS names another folder there, for a second lab in a network namespace of its own."""

import shlex
import shutil
import sys
from collections.abc import Callable

from lab import (
    azurite,
    fake_gcs,
    glue,
    hbase,
    hbase_kinds,
    hdfs,
    hive,
    hive_kinds,
    router,
    s3,
    secure,
    secure_hive,
    yarn,
)
from lab.process import down
from lab.software import JARS, RUN, conda, jars

CLUSTERS = (
    hdfs.FIRST,
    hdfs.SECOND,
    hdfs.HA,
    hdfs.OLD,
    secure.SECURE,
    secure.SECURE_HA,
    hbase.HBASE,
    hbase.SECURE_HBASE,
)
SERVICES: dict[str, Callable[[], None]] = {
    "s3": s3.up,
    "s3-tls": s3.up_tls,
    "seaweed": s3.up_seaweed,
    "azurite": azurite.up,
    "fake-gcs": fake_gcs.up,
    "glue": glue.up,
    "yarn": yarn.up,
    "yarn-secure": yarn.SECURE.up,
}
SERVICES.update({cluster.name: cluster.up for cluster in (*CLUSTERS, hdfs.OLDEST, router.ROUTER)})
SERVICES.update({each.name: each.up for each in (*hive.ALL, *secure_hive.HIVES.values())})
SERVICES.update({each.name: each.up for each in hbase_kinds.ALL})
SERVICES.update({each.name: each.up for each in hive_kinds.ALL})


def download() -> None:
    for name in ("minio", "jdk8"):
        conda(name)
    for name in JARS.keys() - {"hbase1", "hadoop26"}:  # only long tests need those
        jars(name)
    for release in (hive.THREE, hive.FOUR):
        release.download()
    azurite.download()
    fake_gcs.download()
    glue.download()


def main(command: str = "help", *names: str) -> None:
    if command == "up" and all(name in SERVICES for name in names):
        for name in names:
            SERVICES[name]()
    elif command == "download":
        download()
    elif command == "down":
        down(*names)
    elif command == "wipe":
        down()
        shutil.rmtree(RUN, ignore_errors=True)
    elif command == "env":
        variables = {"HADOOP_CONF_DIR": str(hdfs.FIRST.conf), **s3.CLIENT_VARIABLES}
        print("export", *(f"{key}={shlex.quote(value)}" for key, value in variables.items()))
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
