"""A Router in front of the two plain clusters."""

from lab.hdfs import FIRST, SECOND, WEB, Cluster
from lab.process import once, site, start, wait_for
from lab.software import JARS, QUICK, LabError, java

JARS["rbf"] = ("3.4.2", "hadoop-hdfs-rbf hadoop-federation-balance")
FEDERATION = "org.apache.hadoop.hdfs.server.federation"
SUBCLUSTERS = {"one": FIRST, "two": SECOND}
SINGLE, SPREAD = "/single", "/spread"  # mounts: of the first subcluster, and of both under HASH_ALL


class Router(Cluster):
    def up(self) -> None:
        for cluster in SUBCLUSTERS.values():
            cluster.up()
        self.configure()
        settings: dict[str, object] = {"dfs.nameservices": ",".join(SUBCLUSTERS)}
        for name, cluster in SUBCLUSTERS.items():
            settings[f"dfs.namenode.rpc-address.{name}"] = f"127.0.0.1:{cluster.port}"
            settings[f"dfs.namenode.http-address.{name}"] = f"127.0.0.1:{cluster.port + WEB}"
        own = {
            "rpc-address": f"127.0.0.1:{self.port}",
            "admin-address": f"127.0.0.1:{self.port + 1}",
            "http.enable": "false",
            "safemode.enable": "false",
            "monitor.localnamenode.enable": "false",
            "monitor.namenode": ",".join(SUBCLUSTERS),
            "default.nameserviceId": "one",
            "heartbeat.interval": 1000,
            "cache.ttl": "1s",
            "file.resolver.client.class": f"{FEDERATION}.resolver.MultipleDestinationMountTableResolver",
            "store.driver.class": f"{FEDERATION}.store.driver.impl.StateStoreFileImpl",
            "store.driver.file.directory": self.home / "state",
        }
        settings |= {f"dfs.federation.router.{key}": value for key, value in own.items()}
        site(self.home / "router/hdfs-site.xml", settings)
        self.tool = java(*QUICK, jar_sets=["hadoop", "rbf"], conf=[self.home / "router", self.conf], heap="512m")
        start(f"{self.name}.router", [*self.tool, f"{FEDERATION}.router.DFSRouter"], self.port + 1)
        if not (self.home / "mounted").exists():
            self.mount(SINGLE, "one")
            self.mount(SPREAD, "one,two", "-order", "HASH_ALL")
            (self.home / "mounted").touch()
        wait_for(self.routes, "the Router does not reach its subclusters")  # its ports open long before it answers

    def mount(self, path: str, subclusters: str, *more: str) -> None:
        admin = "org.apache.hadoop.hdfs.tools.federation.RouterAdmin"
        once(f"{self.name}.admin", [*self.tool, admin, "-add", path, subclusters, path, *more])

    def routes(self) -> bool:
        shell = ["org.apache.hadoop.fs.FsShell", "-fs", self.url, "-mkdir", "-p", f"{SINGLE}/x", f"{SPREAD}/x"]
        try:
            once(f"{self.name}.probe", [*self.tool, *shell])
        except LabError:
            return False
        return True


ROUTER = Router("router", 19380, datanodes=0)
