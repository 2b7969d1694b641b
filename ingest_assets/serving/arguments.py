"""Reading who is asked for, and when."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

import numpy as np

from ingest_assets.core.clock import EARLIEST, LATEST, clamped, day_of
from ingest_assets.core.ids import id_key, source_id
from ingest_assets.core.settings import Settings
from ingest_assets.errors import UsageError
from ingest_assets.inputs.row_lists import Ints

LONGEST_ID = 1000


def as_id(key: str, given: object, kind: str) -> str:
    """A source id as it is spelled."""
    text = None if isinstance(given, bytes | list | dict | tuple) else source_id(given, kind)
    with suppress(UnicodeError):
        if text is not None and len(text.encode()) <= LONGEST_ID:
            return text
    raise UsageError(f"{key}: {repr(given)[:60]} is no {kind} id, which the settings say that it must be")


def stored_ids(key: str, given: object, kind: str) -> Ints:
    """Of one source id, or of several."""
    ids = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    if kind == "integer" and set(map(type, ids)) == {int}:
        with suppress(OverflowError):
            return np.array(ids, np.int64)
    texts = (as_id(key, each, kind) for each in ids)
    return np.array(list(map(id_key if kind == "text" else int, texts)), np.int64)


def day_and_time(settings: Settings, at: object) -> tuple[date, datetime | None]:
    """The day of a ranking at that moment, and its `shown_at`."""
    if isinstance(moment := as_moment("at", at), datetime):
        return day_of(settings, moment), moment
    return min(max(moment, EARLIEST.date()), LATEST.date()), None


def as_moment(key: str, given: object) -> date:
    """A date, or a datetime in UTC with no zone."""
    if isinstance(given, date | np.datetime64 | str):
        # Through text, since NumPy's and pandas's times, and their "not a time", then need no cases of their own.
        text = str(given)
        with suppress(ValueError):
            return date.fromisoformat(text)
        with suppress(ValueError):
            time = datetime.fromisoformat(text)
            return clamped(time.replace(tzinfo=None)) - (time.utcoffset() or timedelta())
    raise UsageError(
        f"{key}: {repr(given)[:60]} is no day or time; give a date, a datetime, or text like '2025-03-31T18:00:00'"
    )
