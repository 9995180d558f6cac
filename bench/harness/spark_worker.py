"""Keeps Hudi running on Spark. Each input line asks for a write, and is answered with its seconds."""

import json
import os
import signal
import sys
import tempfile
import time
from typing import Any

from pyspark import SparkContext
from pyspark.sql import SparkSession

OPTIONS = {
    "hoodie.table.name": "bench",
    "hoodie.datasource.write.recordkey.field": "key",
    "hoodie.datasource.write.partitionpath.field": "partition",
    "hoodie.datasource.write.hive_style_partitioning": "true",
    "hoodie.table.ordering.fields": "ts",
    "hoodie.parquet.compression.codec": "snappy",
    "hoodie.bucket.index.num.buckets": "12",
    # Hudi is spared the upkeep that no other contender does, and a server that one machine does not need.
    "hoodie.metadata.enable": "false",
    "hoodie.clean.automatic": "false",
    "hoodie.embed.timeline.server": "false",
    "hoodie.write.markers.type": "DIRECT",
}


def start(bundle: str) -> SparkSession:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    cores, scratch = len(os.sched_getaffinity(0)), tempfile.gettempdir()
    heap = min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2, 10 << 30)
    settings = {
        "spark.master": f"local[{cores}]",
        "spark.driver.memory": f"{heap >> 20}m",
        "spark.driver.extraClassPath": bundle,
        # The collector with the best throughput, which also does nothing while others are timed.
        "spark.driver.extraJavaOptions": f"-XX:+UseParallelGC -Djava.io.tmpdir={scratch}",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
        "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
        "spark.sql.shuffle.partitions": str(2 * cores),
        "spark.sql.warehouse.dir": os.path.join(scratch, "warehouse"),
        "spark.local.dir": scratch,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.Builder().config(map=dict(settings)).getOrCreate()


def write(spark: SparkSession, index: str, operation: str, table: str, source: str) -> float:
    options = OPTIONS | {"hoodie.index.type": index.upper(), "hoodie.datasource.write.operation": operation}
    began = time.perf_counter()
    spark.read.parquet(source).write.format("hudi").options(**options).mode("append").save(table)
    return time.perf_counter() - began


def main(bundle: str) -> None:
    # The JVM inherits standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    spark = start(bundle)
    try:
        for line in sys.stdin:
            print(write(spark, *json.loads(line)), file=answers, flush=True)
    finally:
        # Left alone, the JVM would outlive this process, and run on into the next section.
        gateway: Any = SparkContext._gateway
        gateway.proc.kill()
        gateway.proc.wait()


if __name__ == "__main__":
    main(sys.argv[1])
