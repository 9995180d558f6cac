"""Hudi itself, on Spark in local mode. The session also has Iceberg, and reads from MinIO."""

import os
import sys
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import SparkContext
from pyspark.sql import DataFrame, SparkSession

from support.table import Table


class Hudi:
    """One release of Hudi. Rows pass in and out as Parquet files, so Spark starts no Python workers."""

    def __init__(self, version: str, spark: SparkSession, scratch: Path) -> None:
        self.version = version
        self.spark = spark
        self._scratch = scratch

    def read(self, table: Table, where: str = "true", options: dict[str, str] | None = None) -> pa.Table:
        frame = self.spark.read.format("hudi").options(**options or {}).load(table.location).where(where)
        with TemporaryDirectory(dir=self._scratch) as folder:
            frame.coalesce(1).write.mode("overwrite").parquet(folder)
            return pq.read_table(folder)

    def write(self, table: Table, rows: pa.Table, options: dict[str, str] | None = None) -> None:
        """Upserts with no options but those given: the rest must come from hoodie.properties."""
        with self._frame(rows) as frame:
            frame.write.format("hudi").options(**options or {}).mode("append").save(table.location)

    @contextmanager
    def slow_write(self, table: Table, rows: pa.Table, options: dict[str, str]) -> Iterator[Future[None]]:
        """Yields an upsert that has taken its instant, and for two seconds runs the query for its row."""
        jvm: Any = self.spark.sparkContext._jvm
        sign = f"test.{uuid.uuid4().hex}"
        dawdle = (
            f"concat(java_method('java.lang.System', 'setProperty', '{sign}', 'running'),"
            " java_method('java.lang.Thread', 'sleep', 2000L)) != ''"
        )
        with self._frame(rows) as frame, ThreadPoolExecutor() as pool:
            writer = frame.where(dawdle).repartition(2).write.format("hudi").options(**options).mode("append")
            write = pool.submit(writer.save, table.location)
            while not (jvm.System.getProperty(sign) or write.done()):
                time.sleep(0.02)
            yield write

    def bucket(self, record_key: str, hash_fields: str, buckets: int) -> int:
        jvm: Any = self.spark.sparkContext._jvm
        return int(jvm.org.apache.hudi.index.bucket.BucketIdentifier.getBucketId(record_key, hash_fields, buckets))

    def archived(self, table: Table) -> dict[str, str]:
        """Returns the action of each completed instant that Hudi finds in the archive."""
        jvm: Any = self.spark.sparkContext._jvm
        context: Any = self.spark.sparkContext._jsc
        client = jvm.org.apache.hudi.common.table.HoodieTableMetaClient.builder().setBasePath(table.location)
        client.setConf(jvm.org.apache.hudi.hadoop.fs.HadoopFSUtils.getStorageConf(context.hadoopConfiguration()))
        instants = client.build().getArchivedTimeline().filterCompletedInstants().getInstants()
        return {i.getTimestamp() if self.version < "1" else i.requestedTime(): i.getAction() for i in instants}

    def forget_tables(self) -> None:
        """Empties the catalog, from which Hudi would take the schema of a new table with a known name."""
        session: Any = self.spark._jsparkSession
        catalog = session.sessionState().catalog()
        names = catalog.externalCatalog().listTables("default")
        for i in range(names.size()):
            catalog.externalCatalog().dropTable("default", names.apply(i), True, False)
        catalog.invalidateAllCachedTables()

    @contextmanager
    def three_level_lists(self) -> Iterator[None]:
        """Lets Hudi write null elements. It is a Hadoop setting, which no write option or table property reaches."""
        context: Any = self.spark.sparkContext._jsc
        context.hadoopConfiguration().set("parquet.avro.write-old-list-structure", "false")
        try:
            yield
        finally:
            context.hadoopConfiguration().unset("parquet.avro.write-old-list-structure")

    @contextmanager
    def _frame(self, rows: pa.Table) -> Iterator[DataFrame]:
        with TemporaryDirectory(dir=self._scratch) as folder:
            pq.write_table(rows, Path(folder, "rows.parquet"))
            yield self.spark.read.parquet(folder)


@contextmanager
def start(version: str, scratch: Path) -> Iterator[Hudi]:
    """Runs a JVM with one of the bundles. Only one can run at a time."""
    bundle = Path(os.environ["HUDI_BUNDLES"], f"hudi-spark3.5-bundle_2.12-{version}.jar").resolve(strict=True)
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.master": "local[2]",
        "spark.driver.extraClassPath": f"{bundle}{os.pathsep}{os.environ['SPARK_JARS']}/*",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone=UTC",
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "spark.hadoop.fs.s3a.aws.credentials.provider": "com.amazonaws.auth.EnvironmentVariableCredentialsProvider",
        "spark.hadoop.fs.s3a.endpoint": os.environ["AWS_ENDPOINT_URL"],
        "spark.hadoop.fs.s3a.path.style.access": "true",
        "spark.local.dir": str(scratch),
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        # Iceberg loads paths through this catalog. Left alone, it would ask for a Hive metastore.
        "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default_iceberg.cache-enabled": "false",
        "spark.sql.catalog.default_iceberg.type": "hadoop",
        "spark.sql.catalog.default_iceberg.warehouse": str(scratch / "iceberg"),
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
        "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
        "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
        "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.Builder().config(map=dict(settings)).getOrCreate()
    gateway: Any = SparkContext._gateway
    try:
        yield Hudi(version, spark, scratch)
    finally:
        spark.stop()
        # PySpark would keep this JVM, and its class path, for the next session.
        gateway.shutdown()
        gateway.proc.kill()
        gateway.proc.wait()
        SparkContext._gateway = SparkContext._jvm = None
