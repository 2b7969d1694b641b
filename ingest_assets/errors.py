"""Problems that a user can act on, and the errors that carry them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

HIDDEN = "…"
# `columns`: the file lacks one that its dataset needs. `setting`: an expression doesn't compile for it.
ProblemKind = Literal["columns", "setting", "other"]


@dataclass(frozen=True)
class Problem:
    """What is wrong, apart from the cell that shows it. The ledger stores these, so a new field needs a default.

    As text it leaves the cell out, so a delivered value reaches only the surfaces that ask for it.
    """

    text: str  # the cause and the remedy, with {cell} where the cell belongs
    cell: str = ""
    kind: ProblemKind = "other"
    line: int | None = None
    column: str | None = None

    def __str__(self) -> str:
        return self.text.replace("{cell}", HIDDEN)


Message = str | Problem


def in_full(message: Message) -> str:
    """With its cell: for the terminal and the catalog, which an erasure reaches."""
    return message if isinstance(message, str) else message.text.replace("{cell}", message.cell or HIDDEN)


def framed(before: str, message: Message, after: str = "") -> Message:
    """With more words around it."""
    if isinstance(message, str):
        return before + message + after
    return replace(message, text=before + message.text + after)


class IngestError(Exception):
    """A step could not be done. The command exits with 1."""

    def __init__(self, message: Message, **details: Any) -> None:
        """`details` are the fields of a Problem."""
        self.problem = Problem(message, **details) if isinstance(message, str) else message
        super().__init__(self.problem)


class UsageError(IngestError):
    """Bad arguments, bad settings or an unusable home. The command exits with 2."""


class Refused(IngestError):
    """A file can't be loaded as it is. The message leaves out the path, which the caller adds."""


class StaleDayError(IngestError):
    """A day doesn't match the loaded files and the settings, or was replaced while it was being read."""


def first_line(error: BaseException) -> str:
    """What a library's error says, without the query or the advice that it appends."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def problem_of(error: BaseException) -> Problem:
    """A library's words may quote a value, so they count as the cell, unless the fault is the machine's."""
    if isinstance(error, IngestError):
        return error.problem
    if isinstance(error, OSError | MemoryError) or type(error).__name__ in ("IOException", "OutOfMemoryException"):
        return Problem(first_line(error))
    return Problem(f"{type(error).__name__}: {{cell}}", first_line(error))
