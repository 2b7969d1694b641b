"""Stand-ins for the dates and numbers of rows that were erased, so that the other rows are still read as before.

One erased 25/03/2024 may be all that shows a file to put the day first. A stand-in keeps that, and no digit of it.
"""

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.formats.landed import Landed, Spellings

MOST_ROWS, MOST_SPELLINGS = 100_000, 20
_DATE = r"'^\s*(\d\d?)([./ -])(\d\d?)[./ -](\d{4}|\d\d)\b'"
_NUMBER = r"'\s*[-+]?\pS?\s?[\d .,'']{0,20}\d[.,]\d{1,12}\s?\pS?\s*'"


def samples_of(connection: Connection, rows: str, landed: Landed, customer_position: int | None) -> Spellings:
    """How often each spelling occurs in each text column of these rows."""
    texts = [at for at, type in enumerate(landed.types) if type == "VARCHAR" and at != customer_position]
    if not texts:
        return {}
    cells = f"select unnest({texts}) as place, unnest([{', '.join(f'c{at}' for at in texts)}]) as text"
    parts = f"regexp_extract(text, {_DATE}, ['a', 'mark', 'b', 'c']) as part"
    date = f"concat_ws(part.mark, {', '.join(map(_date_part, ('part.a', 'part.b', 'part.c')))})"
    number = r"regexp_replace(regexp_replace(text, '\d', '1', 'g'), '^(\D*)1([.,])', '\1' || lead || '\2')"
    query = f"""
        select place, spelling, count(*) as times
        from (
            select place, if(regexp_matches(text, '^\\D*0[.,]'), '0', '1') as lead,
                case when part.a <> '' then {date} when regexp_full_match(text, {_NUMBER}) then {number} end as spelling
            from (select *, {parts} from ({cells} from ({rows} limit {MOST_ROWS})) where strlen(text) < 48)
        )
        where spelling is not null group by place, spelling
        qualify row_number() over (partition by place order by times desc, spelling) <= {MOST_SPELLINGS}
        order by all
    """
    found: Spellings = {}
    for place, spelling, times in sql.rows(connection, query):
        found.setdefault(landed.columns[place], {})[spelling] = times
    return found


def with_samples(rows: str, landed: Landed) -> str:
    """A query for these landed rows and the stand-ins, from which to settle how each column is spelled."""
    for name, spellings in landed.removed.spellings.items():
        if name in landed.columns and landed.types[at := landed.columns.index(name)] == "VARCHAR":
            values = ", ".join(f"({sql.literal(text)}, {min(times, MOST_ROWS)})" for text, times in spellings.items())
            cells = f"text as c{at}" + f", text as c{at}_odd" * (at in landed.packed)
            rows += f" union all by name select {cells} from (values {values}) as samples (text, times), range(times)"
    return rows


def _date_part(digits: str) -> str:
    beyond = " ".join(f"when {digits}::integer > {most} then '{shown}'" for most, shown in ((31, 99), (12, 13)))
    return f"case when strlen({digits}) = 4 then '2001' {beyond} else '01' end"
