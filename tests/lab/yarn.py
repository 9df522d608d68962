"""YARN on the first HDFS cluster, and with Kerberos on the secure one. Each has a HADOOP_HOME that submits to it."""

import json
import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from lab import secure
from lab.hdfs import FIRST, Cluster
from lab.judge import Judge
from lab.process import Settings, loopback_library, site, start, together, wait_for, write
from lab.software import CONF, JARS, OPENS, QUICK, RUN, jars, java, need

SERVER = "org.apache.hadoop.yarn.server"
JARS["streaming"] = (JARS["hadoop"][0], "hadoop-streaming")
NAME_SERVICE = "nameservice1"  # by which the secure YARN also knows its HDFS
WEB = 8  # added to the ResourceManager's port; the NodeManager's ports start at 10


@dataclass
class Yarn:
    """One ResourceManager and one NodeManager, with the queues default and backup."""

    name: str
    port: int
    cluster: Cluster

    @property
    def home(self) -> Path:
        return RUN / self.name

    @property
    def conf(self) -> Path:
        return self.home / "etc/hadoop"

    @property
    def env(self) -> dict[str, str]:
        """A client's variables."""
        return {
            "HADOOP_HOME": str(self.home),
            "HADOOP_CONF_DIR": str(self.cluster.conf),
            "YARN_CONF_DIR": str(self.conf),
        }

    @property
    def flags(self) -> list[str]:
        """For every JVM."""
        return [flag for flag in self.cluster.flags if flag.startswith("-D")]

    def security(self) -> Settings:
        return {}

    def container_java_home(self) -> str:
        """An application master listens on every address, so its `java` preloads loopback.c."""
        preload = f"export LD_PRELOAD={shlex.quote(str(loopback_library()))}"
        command = shlex.join([need("java"), *self.flags])
        write(
            self.home / "jdk/bin/java",
            f'#!/bin/sh\ncase "$*" in *MRAppMaster*) {preload};; esac\nexec {command} "$@"\n',
            0o755,
        )
        return str(self.home / "jdk")

    def write_launcher(self) -> None:
        """Maven has Hadoop's jars but not its scripts."""
        runtime, *rest = map(str, java(*self.flags, conf=[self.conf, self.cluster.conf]))
        jar = shlex.quote(str(next(jars("streaming").glob("hadoop-streaming*"))))
        script = f"""#!/bin/sh
verb=$1; shift
case $verb in
    streaming) set -- org.apache.hadoop.util.RunJar {jar} "$@";;
    job) set -- org.apache.hadoop.mapred.JobClient "$@";;
esac
exec {shlex.quote(runtime)} $HADOOP_CLIENT_OPTS {shlex.join(rest)} "$@"
"""
        write(self.home / "bin/mapred", script, 0o755)

    def configure(self) -> None:
        path = f"{self.conf},{self.cluster.conf},{CONF},{jars('hadoop')}/*,{jars('aws')}/*"
        manager = {"": 0, "scheduler.": 1, "resource-tracker.": 2, "admin.": 3, "webapp.": WEB}
        node = {"": 10, "localizer.": 11, "webapp.": 12}
        host = self.cluster.host
        settings = {
            **{f"yarn.resourcemanager.{key}address": f"{host}:{self.port + n}" for key, n in manager.items()},
            **{f"yarn.nodemanager.{key}address": f"{host}:{self.port + n}" for key, n in node.items()},
            "yarn.nodemanager.hostname": host,
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.nodemanager.resource.memory-mb": 12288,
            "yarn.nodemanager.vmem-check-enabled": "false",
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.nodemanager.local-dirs": self.home / "local",
            "yarn.nodemanager.log-dirs": self.home / "logs",
            "yarn.application.classpath": path,
        }
        site(self.conf / "yarn-site.xml", {**settings, **self.security()})
        queues = {"root.queues": "default,backup", "maximum-am-resource-percent": 0.5}
        for queue in ("default", "backup"):
            queues |= {f"root.{queue}.capacity": 50, f"root.{queue}.user-limit-factor": 2}
        site(self.conf / "capacity-scheduler.xml", {f"yarn.scheduler.capacity.{k}": v for k, v in queues.items()})
        mapred = {"mapreduce.application.classpath": path, "yarn.app.mapreduce.am.admin-command-opts": " ".join(OPENS)}
        site(self.conf / "mapred-site.xml", {**mapred, "mapreduce.shuffle.port": self.port + 13})
        self.write_launcher()

    def up(self) -> None:
        self.cluster.up()
        self.configure()
        server = partial(java, *QUICK, *self.flags, conf=[self.conf, self.cluster.conf], heap="512m")
        manager, node = server(f"{SERVER}.resourcemanager.ResourceManager"), server(f"{SERVER}.nodemanager.NodeManager")
        together(
            lambda: start(f"{self.name}.resourcemanager", manager, self.port),
            lambda: start(f"{self.name}.nodemanager", node, self.port + 12, {"JAVA_HOME": self.container_java_home()}),
        )
        wait_for(lambda: self.ask("metrics")["clusterMetrics"]["activeNodes"], "the NodeManager does not register")

    def ask(self, resource: str) -> Any:
        """The ResourceManager's REST API."""
        url = f"http://127.0.0.1:{self.port + WEB}/ws/v1/cluster/{resource}"
        with build_opener(ProxyHandler({})).open(url, timeout=60) as reply:
            return json.load(reply)

    def outcome(self, application: str) -> Any:
        """Its report, once it has ended."""
        ended = ("FINISHED", "FAILED", "KILLED")
        wait_for(lambda: self.ask(f"apps/{application}")["app"]["state"] in ended, f"{application} does not end")
        return self.ask(f"apps/{application}")["app"]


def name_service(*ports: int) -> Settings:
    """NAME_SERVICE, with NameNodes on those ports."""
    provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    return {
        "dfs.nameservices": NAME_SERVICE,
        f"dfs.ha.namenodes.{NAME_SERVICE}": ",".join(f"nn{port}" for port in ports),
        f"dfs.client.failover.proxy.provider.{NAME_SERVICE}": provider,
        **{f"dfs.namenode.rpc-address.{NAME_SERVICE}.nn{port}": f"localhost:{port}" for port in ports},
    }


class SecureYarn(Yarn):
    def up_for_jobs(self, superuser: Judge) -> None:
        """Also makes the directories that any user's job needs."""
        self.up()
        superuser.tool(self.cluster.url, "dfs", "-mkdir", "-p", "/tmp/hadoop-yarn/staging/history/done_intermediate")
        superuser.tool(self.cluster.url, "dfs", "-chmod", "-R", "1777", "/tmp")

    def security(self) -> Settings:
        settings: dict[str, object] = {"mapreduce.jobhistory.principal": f"hdfs/localhost@{secure.REALM}"}
        for role in ("resourcemanager", "nodemanager"):
            settings[f"yarn.{role}.principal"] = f"hdfs/_HOST@{secure.REALM}"
            settings[f"yarn.{role}.keytab"] = secure.service_keytab()
        return {**settings, **name_service(self.cluster.port)}


PLAIN = Yarn("yarn", 18100, FIRST)
SECURE = SecureYarn("yarn-secure", 18120, secure.SECURE)
up = PLAIN.up
