"""What the ledger keeps about files. This is stored state: a new field needs a default."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, Field

from ingest_assets.core.columns import Column
from ingest_assets.core.kinds import ATTRIBUTE_KINDS, Kind
from ingest_assets.core.phrases import counted
from ingest_assets.core.settings import Settings
from ingest_assets.errors import Message, Problem, framed
from ingest_assets.formats.landed import Landed
from ingest_assets.sources.source import Stat


class DayRows(BaseModel, frozen=True):
    """A file's rows on one day."""

    rows: int
    first: datetime
    last: datetime
    digest: str  # of the values that reach histories and rankings, so an edit elsewhere leaves them current
    has_sessions: bool = False
    lacks_actions: list[int] = []  # the codes, of click, cart, order and OTHER, that no row has
    longest_ranking: int = 0
    first_shown: datetime | None = None
    last_shown: datetime | None = None
    field_digests: dict[str, str] = {}  # likewise for each field that the file has, and under "" for all together


class Description(BaseModel, frozen=True):
    """What a README says of a file's table, and where the two disagree."""

    title: str
    text: str
    columns: list[Column]
    disagreements: list[str]


class Typed(BaseModel, frozen=True):
    """The outcome of typing a landed copy. The rows are a cache, in the warehouse under `key`."""

    key: str
    dataset: str  # an event dataset, or a README table
    kind: Kind | Literal["table"]
    rows: int
    dropped: int
    rejects: int
    days: dict[date, DayRows] = Field(default_factory=dict)
    description: Description | None = None
    warnings: list[str] = Field(default_factory=list)
    anonymous: int = 0  # rows with no customer, which are among the rejects
    filtered: int = 0  # rows that `where` left out, which are not among `rows` or `dropped`
    reshaped: Landed | None = None  # the layout of the reshaped rows, which are beside the typed ones
    text_ids: list[str] = Field(default_factory=list)  # customer, item: those whose keys are beside the typed rows
    unread_times: Problem | None = None  # why shown_at is NULL
    lacks_is_order: bool = False
    odd_event_types: list[str] = Field(default_factory=list)  # all that it has, if none is a built-in action
    export_day: date | None = None  # for attributes, the day that its path gives
    newest: datetime | None = None  # for attributes, which have no days: the latest valid_from
    has_a_row_an_item: bool = False  # for impressions, rather than a list of items a row
    unused_columns: list[str] = Field(default_factory=list)
    customer_column: str | None = None  # by which to erase once the settings no longer say

    @property
    def bad_cells(self) -> int:
        return self.rejects - self.dropped - (self.anonymous if self.is_actions else 0)

    def warnings_under(self, settings: Settings) -> list[str]:
        """`action_types` can make actions of its rows without their being typed again."""
        if not self.odd_event_types or settings.action_types.keys() & self.odd_event_types:
            return self.warnings
        mapping = 'map them with `event_types` in its [datasets.NAME] section, as in { seen = "click" }'
        return [f"none of its event types is an action, so it adds to no history; {mapping}", *self.warnings]

    @property
    def is_actions(self) -> bool:
        return self.kind in ("events", "clicks", "carts", "orders")

    @property
    def view(self) -> str | None:
        if role := ATTRIBUTE_KINDS.get(self.kind):
            return f"{role}_attributes"
        return {"table": self.dataset, "impressions": "impressions", "erasures": None}.get(self.kind, "clean_events")


class Original(BaseModel, frozen=True):
    """A landed copy that is kept beside the one in use, which lacks some of its rows."""

    copy_name: str
    landed: Landed


class Version(BaseModel):
    """One accepted content of a path."""

    md5: str
    copy_name: str  # of the landed copy
    landed: Landed
    reading: str  # fingerprint of the options that need the file itself
    part: str = ""  # for a file of a Delta table, its path within the table
    lost_rows: int = 0  # for a warehouse table's day that is now empty, the rows that it had

    arrival: int  # the scan that accepted it
    found: int  # the scan whose watermarks say which rows are late
    retracted: bool = False
    withheld: bool = False  # a new part of a rewritten folder or Delta table, until all the others load

    context: str = ""  # fingerprint of the settings and READMEs with which it was last typed
    readmes: list[str] = Field(default_factory=list)
    typed: Typed | None = None  # None while those settings refuse it
    also_typed: list[Typed] = Field(default_factory=list)  # for the other datasets whose sections match it
    problem: Problem | None = None  # why a dataset refuses it, or why it is not read as the settings say
    failure: str = ""  # the fault of the machine that keeps `typed` out of date

    erased_under: str = ""  # fingerprint of the erased customers that its copy is known to lack
    expired_before: date | None = None  # likewise, the first day that it may have
    original: Original | None = None  # set while rows are hidden, until a request confirms that they must go

    @property
    def all_typed(self) -> list[Typed]:
        return [self.typed, *self.also_typed] if self.typed else []

    @property
    def fullest(self) -> Original:
        """Its copy, with any hidden rows."""
        return self.original or Original(copy_name=self.copy_name, landed=self.landed)

    @property
    def hidden_rows(self) -> int:
        return self.landed.removed.rows - self.original.landed.removed.rows if self.original else 0

    @property
    def warnings(self) -> list[str]:
        emptied = f"had {counted(self.lost_rows, 'row')} and now has none; check that the database meant to drop them"
        return [*self.landed.warnings, *([emptied] if self.lost_rows else [])]

    @property
    def is_in(self) -> bool:
        return bool(self.typed) and not (self.retracted or self.withheld)


class FileRecord(BaseModel):
    """A path. The status is that of its newest content, which need not be the loaded one."""

    path: str
    found: int  # the scan that first saw the path, or the one whose place it took
    in_inbox: bool = True
    since: int = 0  # the scan that last saw it come or go
    stat: Stat | None = None  # None until it has been read
    md5: str | None = None
    context: str = ""
    status: Literal["accepted", "waiting", "refused", "retracted"] = "waiting"
    message: str = "not read yet"
    problem: Problem | None = None  # why it is refused or waiting
    is_purged: bool = False
    processed_at: datetime | None = None
    success_marker: int | None = None  # mtime of the _SUCCESS last seen beside it
    versions: list[Version] = Field(default_factory=list)  # oldest first; several for on_change = "append"
    origin: str = ""  # for a warehouse table's day, a fingerprint of the database and table that it was read from
    logged_path: str = ""  # for a Delta table's file, with the log's partition values as folders, if its own differ
    is_detached: bool = False  # retracted for as long as the settings don't name that origin

    def precedence(self, version: Version) -> tuple[int, int, str]:
        """Of duplicates, the least stands for all. They share one arrival, so that is the path found first."""
        return version.arrival, self.found, self.path


class Copy(BaseModel):
    """A file in landed/. Only one that is `incoming` or `superseded` is ever deleted."""

    name: str
    # Incoming from before it is written until a version holds it, and superseded once none does any more.
    state: Literal["incoming", "held", "superseded"]
    checksum: str = ""
    stat: Stat | None = None  # when it last had that checksum
    has_receipt: bool = False  # whether its receipt says what the ledger does


class Lineage(BaseModel):
    """Of a Delta table's files, by their paths within it."""

    compactions: list[tuple[list[str], list[str]]] = []  # the files written, and those whose rows they hold
    origins: dict[str, list[str]] = {}  # the files whose rows each may hold; for one that is not here, any


class DeltaState(BaseModel):
    """What a table's log said at one version."""

    version: int
    partitions: dict[str, dict[str, str | None]]  # only where a file's folders say otherwise
    vectors: dict[str, str]
    types: dict[str, str]
    lineage: Lineage


class Document(BaseModel):
    """A README's text, the files of an archive or Delta table, or what a doubtful file holds, as last read."""

    path: str
    stat: Stat
    text: str = ""
    undecoded: str = ""  # a README's bytes as Latin-1, if they are no UTF-8, for a table that sets `encoding`
    members: list[str] = Field(default_factory=list)
    format: str = ""  # if its first bytes show one
    columns: list[str] = Field(default_factory=list)
    delta: DeltaState | None = None
    error: str = ""


class TableName(BaseModel):
    folder: str
    label: str
    name: str
    warning: str = ""


class Attempt(BaseModel):
    """One try at a file, as the audit table also holds it."""

    id: str
    path: str
    md5: str | None
    size: int | None
    table_name: str | None
    status: str
    rows_appended: int
    rows_skipped: int
    message: str
    processed_at: datetime
    problem: Problem | None = None  # in place of a message
    is_notable: bool = False  # whether the run must say so, though all went well

    @property
    def line(self) -> Message:
        said = self.problem or self.message
        start = f"{self.path}: {self.status}{': ' if said else ''}"
        return framed(start, said)
