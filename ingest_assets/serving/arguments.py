"""Reading who is asked for, and when."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

import numpy as np

from ingest_assets.core.clock import EARLIEST, LATEST, day_of
from ingest_assets.core.ids import stored_id
from ingest_assets.core.settings import Settings
from ingest_assets.errors import UsageError
from ingest_assets.inputs.row_lists import Ints


def stored_customers(settings: Settings, customers: object) -> Ints:
    """Of one source id, or of several."""
    given = customers if isinstance(customers, Iterable) and not isinstance(customers, str | bytes) else [customers]
    kind, ids = settings.customer_ids, []
    for customer in given:
        if isinstance(customer, bytes) or (stored := stored_id(customer, kind)) is None:
            raise UsageError(f"customers: {customer!r} is no {kind} id, which customer_ids says it must be")
        ids.append(stored)
    return np.array(ids, np.int64)


def day_and_time(settings: Settings, at: object) -> tuple[date, datetime | None]:
    """The day of a ranking at that moment, and its `shown_at`."""
    moment = _moment(at)
    if isinstance(moment, datetime):
        shown_at = min(max(moment.replace(tzinfo=None), EARLIEST), LATEST)
        if offset := moment.utcoffset():
            shown_at -= offset
        day = day_of(settings, shown_at)
    else:
        shown_at, day = None, min(max(moment, EARLIEST.date()), LATEST.date())
    return day, shown_at


def _moment(at: object) -> date:
    if isinstance(at, date | np.datetime64 | str):
        # Through text, since NumPy's and pandas's times, and their "not a time", then need no cases of their own.
        for kind in (date, datetime):
            with suppress(ValueError):
                return kind.fromisoformat(str(at))
    raise UsageError(f"at: {at!r} is no day or time; give a date, a datetime, or text like '2025-03-31T18:00:00'")
