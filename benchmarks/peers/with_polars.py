"""Enrichment as one lazy Polars query a day."""

import polars as pl

from benchmarks.peers import HISTORY_LENGTH, NEWEST_FIRST, Task, tasks


def padded(column: str, item_type: type[pl.DataType]) -> pl.Expr:
    zeros = pl.lit([0] * HISTORY_LENGTH, pl.List(item_type))
    return pl.col(column).list.concat(zeros).list.head(HISTORY_LENGTH).fill_null(zeros)


def enrich(task: Task) -> None:
    impressions = pl.scan_parquet(task.impressions)
    histories = (
        pl.scan_parquet(task.actions)
        .join(impressions.select("customer_id").unique(), on="customer_id", how="semi")
        .sort("customer_id", *NEWEST_FIRST, descending=True)
        .group_by("customer_id")
        .agg(
            actions=pl.col("item_id").head(HISTORY_LENGTH),
            action_types=pl.col("action_type").head(HISTORY_LENGTH),
        )
    )
    (
        impressions.join(histories, on="customer_id", how="left")
        .with_columns(padded("actions", pl.Int64), padded("action_types", pl.Int8))
        .sink_parquet(task.target / "part.parquet", compression="zstd", compression_level=1)
    )


if __name__ == "__main__":
    for each in tasks():
        enrich(each)
