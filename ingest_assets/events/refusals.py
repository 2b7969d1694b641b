"""When an event file has too few usable rows to load, and advice that fits the commonest cause."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ingest_assets.core import sql
from ingest_assets.core.kinds import Role
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.storage.partitions import REJECTS

NO_CUSTOMER = "no customer"
# Ids that don't read are taken for stray cells while they are fewer than this, or than one row in a hundred.
_FEW_IDS = 10


class Cause(NamedTuple):
    """The rejects of one column with one reason, and the first of them."""

    column: str  # empty for a whole row
    reason: str
    dropped: bool
    rows: int
    line: int
    value: str | None

    @property
    def example(self) -> str:
        cell = f", {self.column}" if self.column else ""
        return f"line {self.line}{cell}"


def causes(connection: Connection, staged: Path) -> list[Cause]:
    """Commonest first."""
    if not (staged / REJECTS).exists():
        return []
    query = f"""
        select coalesce(column_name, ''), regexp_replace(reason, ' on line [0-9]+$', ''), dropped,
            count(*), min(line), arg_min(value, line)
        from {sql.parquet([staged / REJECTS])} group by all order by 4 desc, 5, 1
    """
    return [Cause(*row) for row in sql.rows(connection, query)]


def refusal(unusable: int, rows: int, causes: list[Cause], ids: Mapping[str, Role], times: Collection[str]) -> Refused:
    """`ids` are the file's id columns that are read as integers, and `times` its time columns."""
    cause = next(
        (c for c in causes if c.reason != NO_CUSTOMER and (c.dropped or c.column in ids or c.reason == "no item")),
        causes[0],
    )
    # A whole row or a customer's id is left to `rejects`.
    cell = "" if not cause.column or ids.get(cause.column) == "customer" else repr((cause.value or "")[:40])
    if cause.reason in (NO_CUSTOMER, "no item"):
        advice = "check `columns`, or leave such rows out with `where`"
    elif cause.column in ids and ("float" in cause.reason or "rounded" in cause.reason):
        advice = "their last digits are lost, so export them again as whole integers"
    elif " fields: " in cause.reason:
        advice = "check `delimiter`, `quote`, `escape` and `header`, or export them again"
    elif cause.column in ids:
        advice = f'set `{ids[cause.column]}_ids` = "text" if these are the ids, or export them as whole integers'
    elif "item_id" in cause.reason:
        advice = 'set `item_ids` = "text" if these are the ids, or correct the export'
    elif cause.column in times:
        advice = "set `time_format`, or check `columns`"
    else:
        advice = "export them again, or correct the dataset's settings"
    return Refused(
        f"{unusable:,} of {rows:,} rows have no usable time, customer or item "
        f"({cause.example}{cell and ' {cell}'}: {cause.reason}); {advice}; `ingest-assets suggest` proposes settings",
        cell=cell,
        line=cause.line,
        column=cause.column or None,
    )


def text_id_advice(rows: int, causes: list[Cause], ids: Mapping[str, Role]) -> list[str]:
    return [
        f'{cause.column} often holds no integer; set `{ids[cause.column]}_ids` = "text" if those are ids too'
        for cause in causes
        if cause.column in ids and cause.reason == "not an integer" and cause.rows >= max(_FEW_IDS, rows / 100)
    ]
