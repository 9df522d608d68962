"""YARN on the first HDFS cluster, for running stock DistCp as its users do."""

import shlex

from lab.hdfs import FIRST
from lab.process import loopback_library, site, start, write
from lab.software import CONF, OPENS, RUN, jars, java, need

SERVER = "org.apache.hadoop.yarn.server"


def container_java_home() -> str:
    """An application master listens on every address, so its `java` preloads loopback.c."""
    preload = f"export LD_PRELOAD={shlex.quote(str(loopback_library()))}"
    script = f'#!/bin/sh\ncase "$*" in *MRAppMaster*) {preload};; esac\nexec {shlex.quote(need("java"))} "$@"\n'
    write(RUN / "yarn/jdk/bin/java", script, 0o755)
    return str(RUN / "yarn/jdk")


def up() -> None:
    FIRST.up()
    path = f"{FIRST.conf},{CONF},{jars('hadoop')}/*,{jars('aws')}/*"
    site(
        CONF / "yarn-site.xml",
        {
            "yarn.resourcemanager.hostname": "127.0.0.1",
            "yarn.nodemanager.hostname": "127.0.0.1",
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.nodemanager.resource.memory-mb": 12288,
            "yarn.nodemanager.vmem-check-enabled": "false",
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.nodemanager.log-dirs": RUN / "yarn/logs",
            "yarn.application.classpath": path,
        },
    )
    queues = {"yarn.scheduler.capacity.root.queues": "default", "yarn.scheduler.capacity.root.default.capacity": 100}
    site(CONF / "capacity-scheduler.xml", queues)
    mapred = {"mapreduce.application.classpath": path, "yarn.app.mapreduce.am.admin-command-opts": " ".join(OPENS)}
    site(CONF / "mapred-site.xml", mapred)
    start("yarn.resourcemanager", java(f"{SERVER}.resourcemanager.ResourceManager", conf=[FIRST.conf]), 8032)
    node = java(f"{SERVER}.nodemanager.NodeManager", conf=[FIRST.conf])
    start("yarn.nodemanager", node, 8042, {"JAVA_HOME": container_java_home()})
