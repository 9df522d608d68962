"""usage: spark_session.py WORK_FOLDER LOG. It answers one JSON request a line, for lab/spark.py."""

import json
import os
import sys
from typing import Any

from pyspark.sql import SparkSession

EXTENSIONS = [
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "io.delta.sql.DeltaSparkSessionExtension",
]
SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.memory": "1500m",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.sql.extensions": ",".join(EXTENSIONS),
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.catalogImplementation": "in-memory",
    "spark.sql.shuffle.partitions": "1",
    "spark.default.parallelism": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.hadoop.dfs.replication": "1",
    "spark.sql.streaming.fileSink.log.compactInterval": "3",
}


def answer(spark: Any, op: str, **given: Any) -> Any:
    if op == "sql":
        return spark.sql(given["text"]).collect()
    if op == "set":
        return spark.conf.set(given["key"], given["value"])
    if op == "read":
        table = spark.read.format(given["kind"]).options(**given["options"]).load(given["url"])
        return table.select(*given["columns"]).collect()
    if op == "write":
        writer = spark.sql(given["text"]).write.format(given["kind"]).options(**given["options"])
        return writer.mode("append").save(given["url"])
    assert op == "stream", op  # each text file under `source` becomes a batch
    lines = spark.readStream.option("maxFilesPerTrigger", 1).text(given["source"])
    writer = lines.selectExpr("value", "length(value) || ' %' AS p").writeStream.partitionBy("p")
    writer = writer.option("checkpointLocation", given["checkpoint"]).trigger(availableNow=True)
    return writer.start(given["url"], "parquet").awaitTermination()


def main() -> None:
    work, log = sys.argv[1:]
    replies = os.fdopen(os.dup(1), "w")
    with open(log, "a") as file:  # the JVM prints to both
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.chdir(work)
    spark = SparkSession.builder.config(map={**SETTINGS, "spark.local.dir": work}).getOrCreate()
    for line in sys.stdin:
        try:
            reply = {"value": answer(spark, **json.loads(line))}
        except Exception as failure:
            reply = {"error": str(failure)}
        print(json.dumps(reply, default=str), file=replies, flush=True)
    spark.stop()


if __name__ == "__main__":
    main()
