"""Enrichment in one local Spark session for all days."""

import os

import psutil
from pyspark.sql import Column, SparkSession, Window
from pyspark.sql import functions as f

from benchmarks.peers import HISTORY_LENGTH, NEWEST_FIRST, Task, spill_folder, tasks

ACTIONS = "customer_id bigint, action_time timestamp_ntz, action_type tinyint, item_id bigint"


def session() -> SparkSession:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    options: dict[str, str | float | bool] = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": f"{psutil.virtual_memory().total // 2**21}m",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.local.dir": spill_folder(),
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.shuffle.partitions": 2 * (os.cpu_count() or 1),
        "spark.sql.parquet.compression.codec": "zstd",
        "spark.hadoop.parquet.compression.codec.zstd.level": 1,
        # Listing a year of local files is quicker than the job that Spark would start for it.
        "spark.sql.sources.parallelPartitionDiscovery.threshold": 1000,
    }
    return SparkSession.builder.master("local[*]").config(map={**options}).getOrCreate()


def padded(column: str, item_type: str) -> Column:
    values = f.coalesce(f.col(f"history.{column}"), f.array().cast(f"array<{item_type}>"))
    return f.concat(values, f.array_repeat(f.lit(0).cast(item_type), HISTORY_LENGTH - f.size(values)))


def enrich(spark: SparkSession, task: Task) -> None:
    impressions = spark.read.parquet(str(task.impressions))
    newest_first = Window.partitionBy("customer_id").orderBy(*map(f.desc, NEWEST_FIRST))
    histories = (
        spark.read.schema(ACTIONS)
        .parquet(*map(str, task.actions))
        .join(f.broadcast(impressions.select("customer_id")), "customer_id", "left_semi")
        .withColumn("position", f.row_number().over(newest_first))
        .where(f.col("position") <= HISTORY_LENGTH)
        .groupBy("customer_id")
        .agg(f.sort_array(f.collect_list(f.struct("position", "item_id", "action_type"))).alias("history"))
    )
    (
        impressions.join(histories, "customer_id", "left")
        .withColumn("actions", padded("item_id", "bigint"))
        .withColumn("action_types", padded("action_type", "tinyint"))
        .drop("history")
        .write.parquet(str(task.target), mode="overwrite")
    )


if __name__ == "__main__":
    with session() as running:
        for each in tasks():
            enrich(running, each)
