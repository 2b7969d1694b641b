"""`Histories`: the segments that training would read, and the same kernel, for a few customers at a time."""

import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingest_assets.core.ids import stored_id
from ingest_assets.core.settings import Settings
from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.fields import MISSING, history_fields
from ingest_assets.history.kernel import Ints, Runs, Slots
from ingest_assets.history.lookback import EARLIEST, LATEST, cutoff_of, day_of
from ingest_assets.history.reach import Calendar, Reach, microseconds, segments_for
from ingest_assets.history.rollups import ROLLUPS
from ingest_assets.history.segments import MonthSegment, Segment
from ingest_assets.landing.ledger import ledger_file
from ingest_assets.outputs import open_home, plan_of
from ingest_assets.planning.guards import require_current, require_typed
from ingest_assets.planning.output import Output
from ingest_assets.serving.lookups import Lookup
from ingest_assets.sources.source import Stat, stat_of
from ingest_assets.storage.publishing import read_manifest
from ingest_assets.training.arguments import HomeLike, as_day, opened
from ingest_assets.training.arrays import Batch
from ingest_assets.training.vocabulary import Vocabulary, encode_padded, require_id_kind

# More than a year needs: two part months of days, the months between, and a partial day.
MOST_OPEN_SEGMENTS = 128


class Histories:
    """Reads histories from a home. It is thread-safe, and sees each finished run without being opened again."""

    def __init__(self, home: HomeLike, vocabulary: Vocabulary | None = None) -> None:
        self._home, self._vocabulary = opened(home), vocabulary
        require_id_kind(vocabulary, self._home.settings.item_ids)
        self._lock = threading.Lock()
        self._seen: object = None
        self._lookups: dict[tuple[Segment, str], Lookup] = {}  # the least recently used first

    def get(self, customers: Iterable[object] | str | int, at: date | str) -> Batch:
        """`actions`, `action_types`, `action_count` and the history fields of each customer, padded as in `batches`.

        They are what training holds for a ranking at `at`: a date, or a datetime, which is in UTC unless it has a zone.
        Customers are source ids, and an unknown one gets zeros. Raises StaleDayError if a day that is needed is stale.
        """
        with self._lock:
            try:
                settings = self._refresh()
                day, cutoff = _day_and_cutoff(settings, at)
                lookups = self._lookups_for(day, cutoff)
            except StaleDayError:
                self._seen = None
                raise
        given = customers if isinstance(customers, Iterable) and not isinstance(customers, str) else [customers]
        ids = np.array([_stored_customer(settings, customer) for customer in given], np.int64)
        return self._arrays(settings, _fill(settings, ids, lookups, cutoff), len(ids))

    def _refresh(self) -> Settings:
        """Plans anew if anything has been written. Every writer makes and removes a folder in the warehouse."""
        home = self._home
        paths = home.root / "ingest.toml", ledger_file(home), home.warehouse
        if (seen := (home.today(), [_stat_or_none(path) for path in paths])) != self._seen:
            self._home = open_home(home.root)
            require_id_kind(self._vocabulary, self._home.settings.item_ids)
            self._plan = plan_of(self._home)
            require_typed(self._plan)
            self._calendar, self._by_reach, self._seen = Calendar.of(self._plan), dict[Reach, list[Lookup]](), seen
        return self._home.settings

    def _lookups_for(self, day: date, cutoff: int) -> list[Lookup]:
        [reach], _ = self._calendar.reaches(day, np.array([cutoff]))
        if reach not in self._by_reach:
            require_current(self._plan, ACTIONS, self._calendar.days[reach.first : reach.stop + reach.is_partial])
            # Kept for the few newest reaches only, or they would keep every segment open.
            self._by_reach = dict(list(self._by_reach.items())[-3:])
            self._by_reach[reach] = [self._lookup(segment) for segment, _ in segments_for(self._plan, [reach])]
        return self._by_reach[reach]

    def _lookup(self, segment: Segment) -> Lookup:
        output: Output[Any] = ROLLUPS if isinstance(segment, MonthSegment) else ACTIONS
        planned = self._plan[output].current(output.key_of(segment.folder.name))
        assert planned
        key = segment, planned.fingerprint
        if not (lookup := self._lookups.pop(key, None)):
            with suppress(FileNotFoundError):
                lookup = Lookup(segment)
            if not lookup or read_manifest(segment.folder) != planned:
                raise StaleDayError(f"{segment.folder.name}: a run is replacing it; ask again when that has ended")
        self._lookups = {**dict(list(self._lookups.items())[1 - MOST_OPEN_SEGMENTS :]), key: lookup}
        return lookup

    def _arrays(self, settings: Settings, slots: Slots, count: int) -> Batch:
        shape = count, settings.past_actions_count
        items, types = slots.items.reshape(shape), slots.types.reshape(shape)
        counts = np.empty(count, np.int32)
        counts[slots.origins // shape[1]] = slots.filled
        arrays = {
            "actions": encode_padded(self._vocabulary, items, types) if self._vocabulary else items,
            "action_types": types,
            "action_count": counts,
        }
        for field, values in zip(history_fields(settings), slots.fields, strict=True):
            present = values if field.is_float else np.where(values == MISSING, 0, values)
            arrays[field.column.name] = present.astype(np.bool_ if field.type == "BOOLEAN" else field.dtype).reshape(
                shape
            )
        return arrays


def _fill(settings: Settings, customers: Ints, lookups: list[Lookup], cutoff: int) -> Slots:
    length, order = settings.past_actions_count, np.argsort(customers, kind="stable")
    field_types = [field.dtype for field in history_fields(settings)]
    slots = Slots(customers[order], order * length, np.full(len(customers), length), field_types=field_types)
    cutoffs = np.full(len(customers), cutoff)
    for slot, customer in enumerate(slots.customers.tolist()):
        here, pieces, room = np.array([slot]), [], length
        for lookup in lookups:
            # Where the cut-off falls in a run is not known until its times are read.
            if not (arrays := lookup.rows(customer, sys.maxsize if lookup.is_timed else room)):
                continue
            if lookup.is_timed:
                slots.extend(here, _run(customer, arrays[:-1], arrays[-1]), cutoffs)
                room = length - int(slots.filled[slot])
            else:
                pieces.append(arrays)
                room -= len(arrays[0])
            if not room:
                break
        if pieces:
            slots.extend(here, _run(customer, [np.concatenate(column) for column in zip(*pieces, strict=True)]))
    return slots


def _run(customer: int, arrays: list[NDArray[Any]], times: Ints | None = None) -> Runs:
    return Runs(np.array([customer]), np.array([0, len(arrays[0])]), arrays[0], arrays[1], arrays[2:], times)


def _day_and_cutoff(settings: Settings, at: object) -> tuple[date, int]:
    moment = at.astype("datetime64[us]").item() if isinstance(at, np.datetime64) and at.dtype != "datetime64[D]" else at
    if isinstance(moment, datetime):
        shown_at = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        day = day_of(settings, min(max(shown_at, EARLIEST), LATEST))
    else:
        shown_at, day = None, min(max(as_day("at", moment), EARLIEST.date()), LATEST.date())
    return day, int(microseconds([cutoff_of(settings, day, shown_at)])[0])


def _stored_customer(settings: Settings, customer: object) -> int:
    if (stored := stored_id(customer, settings.customer_ids)) is None:
        raise UsageError(
            f"customers: {customer!r} is no {settings.customer_ids} id, which customer_ids says it must be"
        )
    return stored


def _stat_or_none(path: Path) -> Stat | None:
    try:
        return stat_of(path)
    except FileNotFoundError:
        return None
