"""Zone abbreviations such as CEST. Several zones share one like CST, so only those of `time_zone` are read."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from ingest_assets.core import sql
from ingest_assets.core.zones import zone_named
from ingest_assets.errors import Refused
from ingest_assets.formats.values.cells import Cell, FileRows, are_few, matches

YEARS = range(1970, 2038)
_CLOCK = r".*:\d\d(?:[.,]\d+)?(?: ?[AaPp]\.?[Mm]\.?)? ?"
_ANY = "(?:[A-Z]{3,5}|ChST)"


@dataclass(frozen=True)
class Abbreviations:
    """Gives SQL. Names are in lower case."""

    zone: str

    @property
    def with_any(self) -> str:
        """A pattern for a text in which an abbreviation follows the clock."""
        return rf"{_CLOCK}{_ANY}\b.*"

    @property
    def with_known(self) -> str:
        return rf"{_CLOCK}(?i:{self._names})\b.*"

    def has(self, name: str) -> str:
        return matches(name, self._names)

    def minutes_east(self, name: str) -> str:
        """NULL for one whose offset has changed over the years, so that the zone's own rules place the time."""
        known = _offsets(self.zone).items()
        branches = (f"when {sql.literal(each)} then {min(minutes)}" for each, minutes in known if len(minutes) == 1)
        return f"case {name} {' '.join(branches)} when '' then 0 end"

    def found_in(self, text: str) -> str:
        """The known abbreviation in a text, or ''."""
        return f"lower(regexp_extract({text}, {self._within}, 2))"

    def as_utc(self, text: str) -> str:
        """The text with UTC for its abbreviation. It stays if it names a zone in full, and is NULL otherwise."""
        return (
            f"case when regexp_matches({text}, '[A-Za-z]/[A-Za-z]') then {text} "
            rf"when regexp_matches({text}, {self._within}) then regexp_replace({text}, {self._within}, '\1UTC\3') end"
        )

    def check(self, rows: FileRows, cell: Cell, at_end: bool = False) -> None:
        """Refuses a column whose abbreviations are all of other zones."""
        text, with_any = cell.written, _CLOCK + _ANY if at_end else self.with_any
        # Cheap tests first, since most columns end in a digit or in UTC.
        may_have = f"{text}[-1] not between '0' and '9' and not suffix({text}, 'UTC')" if at_end else "true"
        if cell.is_numeric or not rows.has(f"case when {may_have} then {matches(cell.trimmed, with_any)} end"):
            return
        is_known = matches("_text", self.with_known)
        is_foreign = f"{matches('_text', with_any)} and not {is_known}"
        total, known, foreign, sample = rows.summary(
            cell,
            f"count(*), count(*) filter ({is_known}), count(*) filter ({is_foreign}), min(_text) filter ({is_foreign})",
        )
        if not known and not are_few(foreign, total):
            raise Refused(
                f"column {cell.name!r} has times like {{cell}}, and {self.zone} has no such abbreviation; "
                'set `time_zone` for this dataset to the zone that has, such as "Europe/Berlin" for CET and CEST',
                cell=repr(sample),
                column=cell.name,
            )

    @property
    def _names(self) -> str:
        return "|".join(_offsets(self.zone))

    @property
    def _within(self) -> str:
        return sql.literal(f"(?i)(^|[^a-z/])({self._names})($|[^a-z])")


@cache
def _offsets(name: str) -> dict[str, set[int]]:
    """The minutes east of UTC that each of the zone's abbreviations has stood for."""
    zone, found = zone_named(name), defaultdict(set, utc={0}, gmt={0}, z={0})
    for moment in (datetime(year, month, 1, 12, tzinfo=zone) for year in YEARS for month in (1, 4, 7, 10)):
        if (abbreviation := moment.tzname() or "").isalpha():
            found[abbreviation.lower()].add((moment.utcoffset() or timedelta()) // timedelta(minutes=1))
    return dict(found)
