"""What a check is, and what it finds."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from ingest_assets.errors import Message
from ingest_assets.planning.plan import Plan


@dataclass(frozen=True)
class Finding:
    message: Message
    files: Collection[str] = ()
    days: Collection[date] = ()
    rows: int = 0


class BlockingCheck(NamedTuple):
    """The output's unit runs it on the staged rows, and reports a failure in `Staged.violation`."""

    name: str
    description: str


class WarningCheck(NamedTuple):
    """It judges the whole home as it stands, and passes if it has no findings."""

    name: str
    description: str
    find: Callable[[Plan], list[Finding]]


def warning_check(find: Callable[[Plan], list[Finding]]) -> WarningCheck:
    """Makes a check with the function's name, which its docstring describes."""
    return WarningCheck(find.__name__, find.__doc__ or "", find)
