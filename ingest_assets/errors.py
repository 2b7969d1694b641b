"""Errors that a user can act on. Each message is one line that gives the cause and the remedy."""


class IngestError(Exception):
    """A step could not be done. The command exits with 1."""


class UsageError(IngestError):
    """Bad arguments, bad settings or an unusable home. The command exits with 2."""


class Refused(IngestError):
    """A file can't be loaded as it is. The message leaves out the path, which the caller adds."""


class StaleDayError(IngestError):
    """A day doesn't match the loaded files and the settings, or was replaced while it was being read."""


def first_line(error: BaseException) -> str:
    """What a library's error says, without the query or the advice that it appends."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
