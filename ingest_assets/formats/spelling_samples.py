"""Stand-ins for the dates and numbers of rows that were erased, so that the other rows are still read as before.

One erased 25/03/2024 may be all that shows a file to put the day first. A stand-in keeps that, and no digit of it.
"""

from contextlib import suppress

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats.landed import Landed, Spellings
from ingest_assets.formats.values import numbers, spellings
from ingest_assets.formats.values.cells import JUNK_RATIO, Cell, FileRows, matches

MOST_ROWS = 100_000
_DATE = r"'^\s*(\pL+,? )?(\d{1,4}[-./ ]+(\d\d?|\pL{3,9})|\pL{3,9}\.? \d\d?)[-./, ]+\d{1,4}(\D|$)'"
_IS_DATE = f"if(strlen(text) < 48, regexp_matches(text, {_DATE}), false)"
_DATES_BY_ORDER = {"day first": "13/01/2001", "month first": "01/13/2001", None: "2001-01-01"}


def spelled_columns(landed: Landed, customer_position: int | None) -> list[int]:
    return [at for at, type in enumerate(landed.types) if type == "VARCHAR" and at != customer_position]


def samples_of(connection: Connection, landed: Landed, options: Dataset, texts: list[int]) -> Spellings:
    """The stand-ins of these columns, from the views `former_rows`, `gone_rows` and `kept_rows`."""
    spelled: Spellings = {}
    if not sql.rows(connection, "select 1 from kept_rows limit 1"):
        return spelled
    cells = f"select unnest({texts}) as place, unnest([{', '.join(f'c{at}' for at in texts)}]) as text"
    dated = f"select distinct place from ({cells} from (from gone_rows limit {MOST_ROWS})) where {_IS_DATE}"
    for (place,) in sorted(sql.rows(connection, dated)):
        if samples := _date_samples(connection, landed, options, Cell(f"c{place}", "VARCHAR", "")):
            spelled[landed.columns[place]] = samples
    for place, number, times in _number_samples(connection, landed, options, f"{cells} from gone_rows"):
        spelled.setdefault(landed.columns[place], {})[number] = times
    return spelled


def _number_samples(connection: Connection, landed: Landed, options: Dataset, cells: str) -> list[tuple[int, str, int]]:
    """For each column, a stand-in for each kind of number that went, and how many did."""
    is_filled = FileRows(connection, "gone_rows", tuple(options.null_values)).is_filled("_text")
    is_day = matches("_text", rf"{spellings.COMPACT_DATE}\.0")
    example = " ".join(f"when '{kind}' then '{number}'" for kind, number in numbers.KINDS.items())
    # Only a fraction shows that a spreadsheet's day numbers are times.
    query = f"""
        select place, if(regexp_matches(_text, '[.,]0+$'), example[:2] || replace(example[3:], '1', '0'), example),
            count(*)
        from (
            select *, case {numbers.kind("_text")} {example} end as example
            from (select place, {Cell("text", "VARCHAR", "").trimmed} as _text from ({cells}))
        )
        where example is not null and {is_filled} and not {is_day} group by all order by all
    """
    counts, whole = sql.rows(connection, query), numbers.KINDS["whole"]
    if not (with_wholes := [place for place, number, _ in counts if number == whole]):
        return counts
    # Whole numbers only outweigh doubtful ones. Among ids they would slow typing for nothing.
    doubts = ", ".join(f"bool_or(contains(c{at}, ',') or c{at} like '%.___%')" for at in with_wholes)
    [spelled] = sql.rows(connection, f"select {doubts} from ({with_samples('select * from former_rows', landed)})")
    is_doubtful = dict(zip(with_wholes, spelled, strict=True))
    return [(place, number, times) for place, number, times in counts if number != whole or is_doubtful[place]]


def with_samples(rows: str, landed: Landed) -> str:
    """A query for these landed rows and the stand-ins, from which to settle how each column is spelled."""
    for name, samples in landed.removed.spellings.items():
        if name in landed.columns and landed.types[at := landed.columns.index(name)] == "VARCHAR":
            values = ", ".join(f"({sql.literal(text)}, {times})" for text, times in samples.items())
            cells = f"text as c{at}" + f", text as c{at}_odd" * (at in landed.packed)
            rows += f" union all by name select {cells} from (values {values}) as samples (text, times), range(times)"
    return rows


def _date_samples(connection: Connection, landed: Landed, options: Dataset, cell: Cell) -> dict[str, int]:
    """Dates with which the kept rows settle on the order that all the rows did, if they need any."""

    def rows(view: str) -> FileRows:
        sql.define(connection, sampled_rows=with_samples(f"select * from {view}", landed))
        return FileRows(connection, "sampled_rows", tuple(options.null_values))

    if not rows("kept_rows").has(f"{cell.column} not like '____-__-__%' and {cell.column} <> ''"):
        return {}
    try:
        order = spellings.settle(rows("former_rows"), cell)
    except Refused:
        return {}
    with suppress(Refused):
        if spellings.settle(rows("kept_rows"), cell) == order:
            return {}
    # With no order, a few odd cells were junk among the others, and must stay few.
    [(kept,)] = sql.rows(connection, "select count(*) from kept_rows")
    return {_DATES_BY_ORDER[order]: 1 if order else min(JUNK_RATIO * kept, MOST_ROWS)}
