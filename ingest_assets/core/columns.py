"""A column of a view, and the rule by which column names are compared."""

import unicodedata
from functools import lru_cache
from typing import NamedTuple


class Column(NamedTuple):
    name: str
    type: str  # DuckDB's name for it
    description: str


DT = Column("dt", "DATE", "The day, in day_time_zone.")
CUSTOMER = Column("customer_id", "BIGINT", "The customer.")
PATH = Column("path", "VARCHAR", "The file, relative to the inbox.")
LINE = Column("line", "BIGINT", "The line on which the row starts, from 1.")


@lru_cache(maxsize=1 << 14)
def name_key(name: str) -> str:
    """A column name without its case, spaces, punctuation or choice of Unicode form."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    kept = "".join(character for character in folded if unicodedata.category(character)[0] in "LMN")
    return kept or folded.strip()
