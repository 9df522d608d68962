"""Spark 3.5 with Iceberg, Delta and Hudi, in one local session. Only long tests and benchmarks download it."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from lab.judge import Jvm
from lab.process import NO_CLOUDS
from lab.software import HERE, HOME, RUN, lock, need

PYSPARK = "pyspark==3.5.6"
FORMATS = [
    "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.10.0",
    "io.delta:delta-spark_2.12:3.3.2",
    "io.delta:delta-storage:3.3.2",
    "org.apache.hudi:hudi-spark3.5-bundle_2.12:1.0.2",
]


def install() -> Path:
    """The folder for PYTHONPATH. The formats' jars lie among Spark's own."""
    folder, partial = HOME / "spark", HOME / "spark.part"
    with lock("download-spark"):
        if not folder.exists():
            pip = [sys.executable, "-m", "pip", "install", "-q", "--disable-pip-version-check", "--no-compile"]
            subprocess.run([*pip, "--upgrade", "--target", str(partial), PYSPARK], check=True)
            for artifact in FORMATS:
                options = [f"-Dartifact={artifact}", f"-DoutputDirectory={partial}/pyspark/jars"]
                with lock("maven"):
                    subprocess.run([need("mvn"), "-q", "-B", "dependency:copy", *options], cwd=partial, check=True)
            partial.rename(folder)
    return folder


class Spark(Jvm):
    """spark_session.py has the operations. Its log is spark.log, beside those of the servers."""

    def __init__(self, work: Path) -> None:
        RUN.mkdir(parents=True, exist_ok=True)
        variables = {**NO_CLOUDS, "PYTHONPATH": str(install()), "SPARK_LOCAL_IP": "127.0.0.1"}
        super().__init__([sys.executable, "-P", HERE / "spark_session.py", work, RUN / "spark.log"], variables)

    def sql(self, *statements: str) -> list[tuple[Any, ...]]:
        """The rows of the last statement."""
        return [tuple(row) for row in [self.ask(op="sql", text=text) for text in statements][-1]]

    def catalog(self, name: str, warehouse: str) -> None:
        """Adds a Hadoop catalog of Iceberg's, whose table DB.NAME lies in WAREHOUSE/DB/NAME."""
        self.ask(op="set", key=f"spark.sql.catalog.{name}", value="org.apache.iceberg.spark.SparkCatalog")
        for key, value in {"type": "hadoop", "warehouse": warehouse, "cache-enabled": "false"}.items():
            self.ask(op="set", key=f"spark.sql.catalog.{name}.{key}", value=value)

    def read(
        self, kind: str, url: str, *columns: str, options: dict[str, object] | None = None
    ) -> list[tuple[Any, ...]]:
        """The rows of a table that is in no catalog, in order."""
        return sorted(map(tuple, self.ask(op="read", kind=kind, url=url, columns=columns, options=options or {})))
