"""Which rows of a landed copy must go. A record that `unnest` makes several rows of may lose just some of them."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.columns import name_key
from ingest_assets.core.headers import position_of, positions_found
from ingest_assets.core.kinds import ATTRIBUTE_KINDS, CUSTOMER_COLUMNS, KINDS
from ingest_assets.core.sql import Connection
from ingest_assets.erasure.matching import Matcher
from ingest_assets.erasure.subjects import Subject
from ingest_assets.errors import Refused
from ingest_assets.events.event_job import EventJob
from ingest_assets.formats.expressions import enclosed
from ingest_assets.formats.landed import DECLARED_FOOTER, Landed, Removed, Spellings, landed_rows
from ingest_assets.formats.reshaping import ELEMENT, NO_ELEMENTS, RESHAPED, Reshaper
from ingest_assets.formats.spelling_samples import samples_of, spelled_columns, with_samples
from ingest_assets.formats.values import Cell, ValueReader

_WANTED = "\x1fwanted"


@dataclass(frozen=True)
class Request:
    matcher: Matcher | None
    expire_before: date | None


@dataclass(frozen=True)
class Marked:
    """The rows are in the temporary tables `dropped_records`, `dropped_elements` and `blanked_records`."""

    removed: Removed
    has_elements: bool = False


def numbered_rows(copy: Path, landed: Landed) -> str:
    """The landed rows, with a `_line` that no two share. The line itself is `_written_line`."""
    number = "_row" if landed.has_marks else "_line"
    rows = landed_rows([copy], landed, internals=True)
    return f"select * replace ({number} as _line), _line as _written_line from ({rows})"


class Finder:
    def __init__(self, subject: Subject, request: Request, connection: Connection, scratch: Path) -> None:
        self.subject, self.request, self.connection, self.scratch = subject, request, connection, scratch
        self.layout = subject.landed  # of the view `shaped`
        self.absent: list[str] = []  # those of its columns that no record has

    def find(self) -> Marked:
        """Raises Refused if the settings can't say which rows are meant."""
        sql.define(self.connection, records=numbered_rows(self.subject.copy, self.subject.landed))
        self._shape()
        position = self.subject.customer_position(self.layout.columns)
        is_erased, blanked = self._erased(position)
        day = self._day()
        if not (is_erased or blanked or day):
            return Marked(Removed())
        texts = spelled_columns(self.layout, position)
        self._mark(is_erased or "false", day or "null::date", texts)
        nothing = "select 0 as _line where false"
        self.connection.execute(
            f"create temp table blanked_records as from ({blanked or nothing}) anti join dropped_records using (_line)"
        )
        counts = """
            select count(*) filter (where is_erased), count(*) filter (where not is_erased),
                (select count(*) from blanked_records), max(day) filter (where is_wanted and not is_erased),
                (select count(*) > 0 from dropped_elements), bool_or(has_digits)
            from marked"""
        [(erased, expired, broken, last_day, has_elements, has_digits)] = sql.rows(self.connection, counts)
        # Compiling the patterns for dates and numbers takes longer than rewriting a small file.
        samples = self._samples(texts) if has_digits else {}
        removed = Removed(
            erased=erased,
            expired=expired,
            blanked=broken,
            last_day=last_day,
            spellings=samples,
            fields=self._fields_in_use(),
        )
        return Marked(removed, has_elements)

    def _samples(self, texts: list[int]) -> Spellings:
        usable = f"select * from shaped where (_fault is null{' or _short' * self.subject.is_table}) and is_wanted"
        gone, kept = (f"from ({usable}) {how} join marked using (_line, _row)" for how in ("semi", "anti"))
        sql.define(self.connection, former_rows=usable, gone_rows=gone, kept_rows=kept)
        return samples_of(self.connection, self.layout, self.subject.options, texts)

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
                needed = {name_key(options.delivered_name(name)) for name in CUSTOMER_COLUMNS}
                rows = self._reshaped({name: text for name, text in computed.items() if name_key(name) in needed})
        sql.define(self.connection, shaped=rows)

    def _reshaped(self, computed: dict[str, str]) -> str:
        subject, job = self.subject, self.subject.job
        options = subject.options.model_copy(update={"where": None, "computed": computed})
        section = job.home.settings.section_key(job.dataset) if job else ""
        is_json = isinstance(job, EventJob) and job.is_json
        nulls = subject.job.later_columns if isinstance(subject.job, EventJob) else {}
        reshaper = Reshaper(self.connection, options, section, is_json, numbers_elements=True, nulls=nulls)
        self.layout = reshaper.write_rows("from records", subject.landed, subject.from_folders, self.scratch).landed
        is_wanted = f"coalesce(c{self.layout.columns.index(_WANTED)}, false)" if _WANTED in computed else "true"
        rows = f"select *, {is_wanted} as is_wanted from ({landed_rows([self.scratch / RESHAPED], self.layout, True)})"
        return (
            self._with_required_columns(rows, job) if isinstance(job, EventJob) and reshaper.may_lack_columns else rows
        )

    def _with_required_columns(self, rows: str, job: EventJob) -> str:
        """As for typing, a file of JSON with no usable row needs none of them."""
        names, types = self.layout.columns, self.layout.types
        required = (job.options.delivered_name(name) for group in KINDS[job.kind].required for name in group)
        lacking = [name for name in required if position_of(name, names) is None]
        if not lacking or sql.rows(self.connection, f"from ({rows}) where _fault is null and is_wanted limit 1"):
            return rows
        added = {"columns": [*names, *lacking], "types": [*types, *["VARCHAR"] * len(lacking)]}
        self.layout, self.absent = self.layout.model_copy(update=added), lacking
        cells = ", ".join(f"null::varchar as c{at}" for at in range(len(names), len(self.layout.columns)))
        return f"select *, {cells} from ({rows})"

    def _erased(self, position: int | None) -> tuple[str | None, str | None]:
        """A condition on `shaped` for the erased customers' rows, and a query for the broken records with their ids."""
        subject, matcher, layout = self.subject, self.request.matcher, self.layout
        width, options = len(subject.landed.columns), subject.options
        if not matcher or (position is None and not subject.has_customers):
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
        if not before or self.subject.is_table or self.subject.options.kind in ATTRIBUTE_KINDS:
            return None
        if not isinstance(job, EventJob):
            raise Refused(self._why_unplaced())
        usable = "select * from shaped where _fault is null and is_wanted"
        sql.define(self.connection, spelled_rows=with_samples(usable, self.layout))
        reader = ValueReader(self.connection, "spelled_rows", job.options, job.home.settings.day_time_zone)
        # The footer stays while any row does, or a row of data would take its place.
        is_data = f"_fault is distinct from {sql.literal(DECLARED_FOOTER)}"
        day = f"(case when {is_data} then {replace(job, landed=self.layout).day(reader)} end)"
        return day if sql.rows(self.connection, f"select 1 from shaped where {day} < '{before}' limit 1") else None

    def _mark(self, is_erased: str, day: str, texts: list[int]) -> None:
        before = self.request.expire_before
        is_expired = "false"
        if before and day != "null::date":
            is_expired = "true" if self._expires_whole(day) else f"day < '{before}'"
        has_digits = " or ".join(f"regexp_matches(c{at}, '[0-9]')" for at in texts) or "false"
        self.connection.execute(f"""
            create temp table marked as
            select _line, _row, is_wanted, is_erased, day, {has_digits} as has_digits
            from (select *, {is_erased} as is_erased, {day} as day from shaped) where is_erased or {is_expired}
        """)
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

    def _expires_whole(self, day: str) -> bool:
        """Rows without a day go with the last of the others, unless so many lack one that a setting is at fault."""
        if sql.rows(self.connection, f"select 1 from shaped where {day} >= '{self.request.expire_before}' limit 1"):
            return False
        is_undated = f"{day} is null and is_wanted and _fault is distinct from {sql.literal(NO_ELEMENTS)}"
        [(undated, rows)] = sql.rows(self.connection, f"select count(*) filter ({is_undated}), count(*) from shaped")
        return bool(2 * undated <= rows + self.layout.removed.erased + self.layout.removed.expired)

    def _fields_in_use(self) -> list[str]:
        """The columns that the file needs and only elements give it, which those that stay may all lack."""
        subject, job = self.subject, self.subject.job
        if not (subject.options.unnest and isinstance(job, EventJob)):
            return []
        names = {self.layout.columns[at] for at in positions_found(job.kind, job.options, self.layout.columns).values()}
        return sorted(names - {*subject.landed.columns, *subject.from_folders, *job.options.computed, *self.absent})

    def _why_unplaced(self) -> str:
        if isinstance(job := self.subject.job, EventJob):
            _ = replace(job, landed=self.layout).positions  # raises Refused, naming the column
        if name := self.subject.options.customer_column:
            return f"`customer_column` names {name}, which the file doesn't have"
        return "the settings don't say where its customers and times are"
