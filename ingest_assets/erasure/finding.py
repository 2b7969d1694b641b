"""Which rows of a landed copy must go. A record that `unnest` makes several rows of may lose just some of them."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.kinds import CUSTOMER_COLUMNS
from ingest_assets.core.sql import Connection
from ingest_assets.erasure.matching import Matcher
from ingest_assets.erasure.subjects import Subject
from ingest_assets.errors import Refused
from ingest_assets.events.event_job import EventJob
from ingest_assets.formats.expressions import enclosed
from ingest_assets.formats.landed import Landed, Removed, landed_rows
from ingest_assets.formats.reshaping import ELEMENT, NO_ELEMENTS, RESHAPED, Reshaper
from ingest_assets.formats.spelling_samples import samples_of, with_samples
from ingest_assets.formats.values import Cell, ValueReader

_WANTED = "\x1fwanted"


@dataclass(frozen=True)
class Request:
    matcher: Matcher | None
    expire_before: date | None


@dataclass(frozen=True)
class Found:
    """The rows are in the temporary tables `dropped_records`, `dropped_elements` and `blanked_records`."""

    removed: Removed
    last_expired_day: date | None = None
    has_elements: bool = False


def numbered_rows(copy: Path, landed: Landed) -> str:
    """The landed rows, with a `_line` that no two share. The line itself is `_written_line`."""
    number = "_row" if landed.first_line is None else "_line"
    rows = landed_rows([copy], landed, internals=True)
    return f"select * replace ({number} as _line), _line as _written_line from ({rows})"


class Finder:
    def __init__(self, subject: Subject, request: Request, connection: Connection, scratch: Path) -> None:
        self.subject, self.request, self.connection, self.scratch = subject, request, connection, scratch
        self.layout = subject.landed  # of the view `shaped`

    def find(self) -> Found:
        """Raises Refused if the settings can't say which rows are meant."""
        sql.define(self.connection, records=numbered_rows(self.subject.copy, self.subject.landed))
        self._shape()
        position = self.subject.customer_position(self.layout.columns)
        is_erased, blanked = self._erased(position)
        day = self._day()
        if not (is_erased or blanked or day):
            return Found(Removed())
        self._mark(is_erased or "false", day or "null::date")
        nothing = "select 0 as _line where false"
        self.connection.execute(
            f"create temp table blanked_records as from ({blanked or nothing}) anti join dropped_records using (_line)"
        )
        counts = """
            select count(*) filter (where is_erased), count(*) filter (where not is_erased),
                (select count(*) from blanked_records), max(day) filter (where is_wanted and not is_erased),
                (select count(*) > 0 from dropped_elements)
            from marked"""
        [(erased, expired, broken, last_day, has_elements)] = sql.rows(self.connection, counts)
        gone = "select shaped.* from shaped semi join marked using (_line, _row) where _fault is null and is_wanted"
        samples = samples_of(self.connection, gone, self.layout, position) if erased or expired else {}
        return Found(Removed(erased=erased, expired=expired, blanked=broken, spellings=samples), last_day, has_elements)

    def _shape(self) -> None:
        """Defines `shaped`: the rows as typing sees them, and those that `where` leaves out too."""
        subject, options = self.subject, self.subject.options
        rows = "select *, true as is_wanted from records"
        if options.reshapes or subject.from_folders:
            computed = options.computed | ({_WANTED: f"{enclosed(options.where)}::boolean"} if options.where else {})
            try:
                rows = self._reshaped(computed)
            except Refused:
                # A slip in an expression that has nothing to do with customers must not keep them in.
                if self.request.expire_before:
                    raise
                rows = self._reshaped({name: text for name, text in computed.items() if name in CUSTOMER_COLUMNS})
        sql.define(self.connection, shaped=rows)

    def _reshaped(self, computed: dict[str, str]) -> str:
        subject, job = self.subject, self.subject.job
        options = subject.options.model_copy(update={"where": None, "computed": computed})
        section = job.home.settings.section_key(job.dataset) if job else ""
        is_json = isinstance(job, EventJob) and job.is_json
        reshaper = Reshaper(self.connection, options, section, may_lack_columns=is_json, numbers_elements=True)
        self.layout = reshaper.write_rows("from records", subject.landed, subject.from_folders, self.scratch).landed
        is_wanted = f"coalesce(c{self.layout.columns.index(_WANTED)}, false)" if _WANTED in computed else "true"
        return f"select *, {is_wanted} as is_wanted from ({landed_rows([self.scratch / RESHAPED], self.layout, True)})"

    def _erased(self, position: int | None) -> tuple[str | None, str | None]:
        """A condition on `shaped` for the erased customers' rows, and a query for the broken records with their ids."""
        subject, matcher, layout = self.subject, self.request.matcher, self.layout
        width, options = len(subject.landed.columns), subject.options
        if not matcher or (position is None and subject.is_table):
            return None, None
        if position is None:
            if matcher.rows_holding_an_id(self.connection, "records", width, options):
                raise Refused(self._why_unplaced())
            return None, None

        cell = Cell(f"c{position}", layout.types[position], "", position in layout.packed)
        is_erased = matcher.erased_in(self.connection, "shaped", cell, options, "customers")
        # A table keeps its short rows.
        broken = f"select _line from records where _fault is not null{' and not _short' * subject.is_table}"
        is_erased = is_erased and f"{is_erased} and _line not in ({broken})"
        if layout is not subject.landed and not subject.is_table:
            is_unread = f"_fault <> {sql.literal(NO_ELEMENTS)} and {cell.column} is null"
            broken += f" union select _line from shaped group by _line having bool_and(coalesce({is_unread}, false))"
        sql.define(self.connection, broken_records=f"select * from records where _line in ({broken})")
        if not sql.rows(self.connection, f"{broken} limit 1"):
            return is_erased, None
        return is_erased, matcher.rows_holding_an_id(self.connection, "broken_records", width, options)

    def _day(self) -> str | None:
        """SQL for the day of a row of `shaped`, if any row is to expire."""
        job, before = self.subject.job, self.request.expire_before
        if not before or self.subject.is_table:
            return None
        if not isinstance(job, EventJob):
            raise Refused(self._why_unplaced())
        usable = "select * from shaped where _fault is null and is_wanted"
        sql.define(self.connection, spelled_rows=with_samples(usable, self.layout))
        reader = ValueReader(self.connection, "spelled_rows", job.options, job.home.settings.day_time_zone)
        day = replace(job, landed=self.layout).day(reader)
        return day if sql.rows(self.connection, f"select 1 from shaped where {day} < '{before}' limit 1") else None

    def _mark(self, is_erased: str, day: str) -> None:
        before = self.request.expire_before
        is_expired = "false"
        if before and day != "null::date":
            # Rows that have no day go with the last of the others.
            stays = sql.rows(self.connection, f"select 1 from shaped where {day} >= '{before}' limit 1")
            is_expired = f"day < '{before}'" if stays else "true"
        judged = f"select _line, _row, is_wanted, {is_erased} as is_erased, {day} as day from shaped"
        self.connection.execute(f"create temp table marked as from ({judged}) where is_erased or {is_expired}")
        step = "select _line, 1 as element, true as is_whole, false as is_split from marked"
        if self.subject.options.unnest:
            element = f"c{self.layout.columns.index(ELEMENT)}"
            sql.define(self.connection, element_rows=f"select _line, _row, {element} as element from shaped")
            step = sql.statement("erasure/find_elements")
        self.connection.execute(f"create temp table elements as {step}")
        if sql.rows(self.connection, "select 1 from elements where is_split limit 1"):
            raise Refused("a list within a list has both rows that must go and rows that must stay; export it flatter")
        sql.define(
            self.connection,
            dropped_records="select _line from elements where is_whole",
            dropped_elements="select _line, list(element) as gone from elements where not is_whole group by _line",
        )

    def _why_unplaced(self) -> str:
        if isinstance(job := self.subject.job, EventJob):
            _ = replace(job, landed=self.layout).positions  # raises Refused, naming the column
        return "the settings don't say where its customers and times are"
