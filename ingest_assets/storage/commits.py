"""A commit: the settings and the partitions that a finished update left. Readers need nothing else.

The pointer to the newest is in the home's state, since only the settings say where the warehouse is.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.storage.home import STATE, Home
from ingest_assets.storage.partitions import names_in, write_durably

COMMITS = "_commits"
_ID = re.compile(r"\d{8}T\d{12}Z")


class Part(BaseModel):
    """One partition of a commit."""

    folder: str  # relative to the commit's base
    rows: int
    files: dict[str, int]  # sizes, by name


class Commit(BaseModel):
    id: str = ""
    settings: dict[str, Any]
    parts: dict[str, dict[str, Part]]  # by output and key
    stale_days: dict[str, list[date]] = {}  # by output: those that it should have, and lacks
    lacks_inputs: bool = False  # whether any attributes or totals are stale
    incomplete_days: list[date] = []
    closed_until: dict[str, datetime] = {}  # for each label: rankings that were shown later are open
    has_is_order: bool = True
    loaded_until: datetime | None = None  # the oldest watermark of actions
    last_expired_day: date | None = None
    erased_under: str = ""  # fingerprint of the erased customers that it is known to lack
    base: Path = Field(Path(), exclude=True)

    def days(self, output: str) -> dict[date, Part]:
        return {date.fromisoformat(key): part for key, part in self.parts.get(output, {}).items()}

    def folders(self) -> dict[str, list[Path]]:
        return {name: [self.base / part.folder for part in parts.values()] for name, parts in self.parts.items()}


class _Pointer(BaseModel):
    warehouse: Path  # relative to the home, if it lies inside
    commit: str


def pointer_file(root: Path) -> Path:
    return root / STATE / "latest_commit"


def require_id(commit: object) -> str:
    if not (isinstance(commit, str) and _ID.fullmatch(commit)):
        raise UsageError(f"commit: {commit!r} is no commit's id; `latest_commit(home)` gives one")
    return commit


def time_of(commit: str) -> datetime:
    return datetime.strptime(commit, "%Y%m%dT%H%M%S%fZ").replace(tzinfo=UTC)


def ended(commit: str) -> StaleDayError:
    return StaleDayError(
        f"commit {commit} is gone: it was replaced over commit_retention_hours ago, an erasure or expiry has ended it, "
        "or the warehouse was deleted; take `latest_commit(home)` after `ingest-assets run`"
    )


def read_commit(root: Path, commit: str | None = None) -> Commit:
    """That one, or the newest. Raises StaleDayError if it is not there."""
    pointer = _pointer(root)
    wanted, base = pointer.commit if commit is None else require_id(commit), root / pointer.warehouse
    try:
        stored = Commit.model_validate_json((base / COMMITS / f"{wanted}.json").read_bytes())
    except (FileNotFoundError, ValidationError):
        if commit is None and _pointer(root) != pointer:
            return read_commit(root)
        raise ended(wanted) from None
    return stored.model_copy(update={"base": base})


def commit_ids(root: Path) -> list[str]:
    """Newest first."""
    pointer = _pointer(root)
    ids = (name.removesuffix(".json") for name in names_in(root / pointer.warehouse / COMMITS))
    return sorted({pointer.commit, *(each for each in ids if _ID.fullmatch(each) and each < pointer.commit)})[::-1]


def newest_or_none(home: Home) -> Commit | None:
    """For the writer: None also if it lies in a former warehouse."""
    with suppress(StaleDayError):
        if (commit := read_commit(home.root)).base.resolve() == home.warehouse:
            return commit
    return None


def write_commit(home: Home, commit: Commit, after: Commit | None) -> Commit:
    """Ids rise, also if the clock doesn't."""
    made = max(datetime.now(UTC), time_of(after.id) + timedelta.resolution) if after else datetime.now(UTC)
    commit = commit.model_copy(update={"id": f"{made:%Y%m%dT%H%M%S%fZ}", "base": home.warehouse})
    (folder := home.warehouse / COMMITS).mkdir(parents=True, exist_ok=True)
    (folder / f"{commit.id}.json").write_text(commit.model_dump_json(), encoding="utf-8")
    is_inside = home.warehouse.is_relative_to(home.root)
    pointer = _Pointer(
        warehouse=home.warehouse.relative_to(home.root) if is_inside else home.warehouse, commit=commit.id
    )
    write_durably(pointer_file(home.root), pointer.model_dump_json())
    return commit


def _pointer(root: Path) -> _Pointer:
    try:
        return _Pointer.model_validate_json(pointer_file(root).read_bytes())
    except (FileNotFoundError, ValidationError):
        raise StaleDayError(f"{root}: has no commit yet; `ingest-assets run` makes one") from None
