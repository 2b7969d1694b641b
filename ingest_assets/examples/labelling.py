"""Labelling a day's items from later actions, and checking a sample of them another way."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.columns import Column
from ingest_assets.core.phrases import counted
from ingest_assets.core.sql import Connection
from ingest_assets.examples.columns import ROWS_IN_A_GROUP
from ingest_assets.history.action_rows import counts_from_sql, day_start_sql
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import DAY_FILE, Staged

SAMPLED_CUSTOMERS = 24
_ACTION = [Column(name, "BIGINT", "") for name in ("customer_id", "item_id", "_line")]
_ACTION += [Column(name, "VARCHAR", "") for name in ("event_type", "_source")]
_ACTION += [Column(name, "TIMESTAMP", "") for name in ("action_time", "acted_at")]


@dataclass(frozen=True)
class LabelSource:
    home: Home
    dt: date
    rankings: Mapping[date, list[Path]]  # its own, and those that may take an action's credit
    events: list[Path]
    closed_until: Mapping[str, datetime]

    def define(self, connection: Connection, wanted: str = "true") -> None:
        """`shown_items` and `later_actions`, of the customers and items that meet a condition."""
        settings = self.home.settings
        rankings = sql.by_day(sql.exact(file) for files in self.rankings.values() for file in files)
        items = f"""
            select dt, ranking_id, customer_id, generate_subscripts(impressions, 1)::integer as position,
                unnest(impressions).item_id as item_id, coalesce(shown_at, {day_start_sql(settings, "dt")}) as shown_at
            from ({rankings})"""
        actions = f"""
            select user_id as customer_id, product_id as item_id, _line, event_type, _source, event_time as action_time,
                {counts_from_sql(settings)} - interval 1 microsecond as acted_at
            from {sql.parquet(self.events)}"""
        sql.define(
            connection,
            shown_items=f"from ({items}) where {wanted}",
            later_actions=f"from ({actions if self.events else sql.no_rows(_ACTION)}) where {wanted}",
        )

    def parameters(self, name: str) -> dict[str, object]:
        """Of the steps that judge one label."""
        settings = self.home.settings
        label, codes = settings.labels[name], settings.codes_of(settings.labels[name].of)
        types = settings.event_types_of(codes)
        return {"types": types, "seconds": label.seconds, "is_last": label.credit == "last"}


def label_day(source: LabelSource, connection: Connection) -> Staged:
    labels, file = source.home.settings.labels, source.home.stage() / DAY_FILE
    source.define(connection)
    count = sql.keep(connection, "day_items", "examples/list_items", day=source.dt)
    connection.execute(
        "create temp table their_actions as from later_actions semi join day_items using (customer_id, item_id)"
    )
    joined, values = "day_items", ""
    for index, (name, label) in enumerate(labels.items()):
        step = "examples/label_items"
        sql.keep(connection, f"label_{index}", step, **source.parameters(name), closed_until=source.closed_until[name])
        joined += f" inner join label_{index} using (number)"
        values += f", label_{index}.value as {sql.identifier(label.column(name).name)}"
    query = f"select ranking_id, customer_id, position, item_id{values} from {joined} order by number"
    rows = sql.write(connection, query, file, f"row_group_size {ROWS_IN_A_GROUP}")
    figures = {name: _figures(connection, file, label.column(name).name) for name, label in labels.items()}
    violation = "" if rows == count else f"{rows:,} rows, but {count:,} items were shown"
    return Staged(file.parent, rows, {"labels": figures}, violation or _check(source, file, connection))


def _figures(connection: Connection, file: Path, column: str) -> dict[str, object]:
    labels = (
        f"select list({sql.identifier(column)}) as labels from {sql.parquet([file])} group by customer_id, ranking_id"
    )
    sql.define(connection, ranking_labels=labels)
    return sql.records(connection, sql.statement("events/count_labels"))[0]


def _check(source: LabelSource, file: Path, connection: Connection) -> str:
    """The sample leans to customers with a positive, of whom a random one might hold none."""
    labels = source.home.settings.labels
    positive = " or ".join(f"bool_or({sql.identifier(label.column(name).name)})" for name, label in labels.items())
    customers = f"select customer_id, coalesce({positive}, false) as has_one from {sql.parquet([file])} group by 1"
    picked = f"row_number() over (partition by has_one order by hash(customer_id)) <= {SAMPLED_CUSTOMERS // 2}"
    if not (sample := [customer for customer, _ in sql.rows(connection, f"from ({customers}) qualify {picked}")]):
        return ""
    source.define(connection, f"customer_id in {sample}")
    differing = 0
    for name, label in labels.items():
        sql.keep(connection, "credited", "examples/credit_actions", **source.parameters(name), day=source.dt)
        written = f"select *, {sql.identifier(label.column(name).name)} as value from {sql.parquet([file])}"
        sql.define(connection, written_labels=f"{written} where customer_id in {sample}")
        step = sql.statement("examples/compare_labels")
        differing += sql.rows(connection, step, day=source.dt, closed_until=source.closed_until[name])[0][0]
    return f"{counted(differing, 'sampled label')} differ from plain SQL's" if differing else ""
