"""Stand-ins for the dates and numbers of rows that were erased, so that the other rows are still read as before.

One erased 25/03/2024 may be all that shows a file to put the day first. A stand-in keeps that, and no digit of it.
"""

from contextlib import suppress

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats.landed import Landed, Spellings
from ingest_assets.formats.values import spellings
from ingest_assets.formats.values.cells import JUNK_RATIO, Cell, FileRows

MOST_ROWS, MOST_SPELLINGS = 100_000, 20
_DATE = r"'^\s*(\pL+,? )?(\d{1,4}[-./ ]+(\d\d?|\pL{3,9})|\pL{3,9}\.? \d\d?)[-./, ]+\d{1,4}(\D|$)'"
_NUMBER = r"'\s*[-+]?\pS?\s?[\d .,'']{0,20}\d[.,]\d{1,12}\s?\pS?\s*'"
_DATES_BY_ORDER = {"day first": "13/01/2001", "month first": "01/13/2001", None: "2001-01-01"}


def spelled_columns(landed: Landed, customer_position: int | None) -> list[int]:
    return [at for at, type in enumerate(landed.types) if type == "VARCHAR" and at != customer_position]


def samples_of(connection: Connection, landed: Landed, options: Dataset, customer_position: int | None) -> Spellings:
    """The stand-ins of each text column, from the views `former_rows`, `gone_rows` and `kept_rows`."""
    texts = spelled_columns(landed, customer_position)
    cells = f"select unnest({texts}) as place, unnest([{', '.join(f'c{at}' for at in texts)}]) as text"
    number = r"regexp_replace(regexp_replace(text, '\d', '1', 'g'), '^(\D*)1([.,])', '\1' || lead || '\2')"
    query = f"""
        select place, spelling, count(*) as times
        from (
            select place, if(regexp_matches(text, '^\\D*0[.,]'), '0', '1') as lead,
                case when regexp_matches(text, {_DATE}) then 'date'
                    when regexp_full_match(text, {_NUMBER}) then {number} end as spelling
            from ({cells} from (from gone_rows limit {MOST_ROWS})) where strlen(text) < 48
        )
        where spelling is not null group by place, spelling
        qualify row_number() over (partition by place order by times desc, spelling) <= {MOST_SPELLINGS}
        order by all
    """
    found: Spellings = {}
    for place, spelling, times in sql.rows(connection, query):
        cell = Cell(f"c{place}", "VARCHAR", "")
        if samples := _date_samples(connection, landed, options, cell) if spelling == "date" else {spelling: times}:
            found.setdefault(landed.columns[place], {}).update(samples)
    return found


def with_samples(rows: str, landed: Landed) -> str:
    """A query for these landed rows and the stand-ins, from which to settle how each column is spelled."""
    for name, samples in landed.removed.spellings.items():
        if name in landed.columns and landed.types[at := landed.columns.index(name)] == "VARCHAR":
            values = ", ".join(f"({sql.literal(text)}, {min(times, MOST_ROWS)})" for text, times in samples.items())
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
    return {_DATES_BY_ORDER[order]: 1 if order else JUNK_RATIO * kept}
