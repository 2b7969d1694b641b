"""`Histories`: the segments that training would read, and the same kernel, for a few customers at a time."""

import sys
import threading
import time
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingest_assets.core.settings import Settings
from ingest_assets.errors import IngestError, StaleDayError, UsageError, first_line
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.fields import MISSING, history_fields
from ingest_assets.history.kernel import Ints, Runs, Slots
from ingest_assets.history.lookback import require_unexpired
from ingest_assets.history.reach import Calendar, Reach, segments_for
from ingest_assets.history.rollups import ROLLUPS
from ingest_assets.history.segments import MonthSegment, Segment
from ingest_assets.landing.ledger import ledger_file
from ingest_assets.outputs import open_home, plan_of
from ingest_assets.planning.guards import require_current, require_typed
from ingest_assets.planning.output import Output
from ingest_assets.serving.arguments import day_and_cutoff, stored_customers
from ingest_assets.serving.lookups import Lookup
from ingest_assets.sources.source import Stat, stat_of
from ingest_assets.storage.publishing import Manifest, read_manifest
from ingest_assets.training.arguments import HomeLike, opened
from ingest_assets.training.arrays import Batch
from ingest_assets.training.vocabulary import Vocabulary, encode_padded, require_id_kind

# More than a year needs: two part months of days, the months between, and a partial day.
MOST_OPEN_SEGMENTS = 128
# A run publishes days without a sign until it ends. Planning anew for every refused question would hold up the others.
SECONDS_BETWEEN_RETRIES = 1


class Histories:
    """Reads histories from a home. It is thread-safe, and sees each finished run without being opened again."""

    def __init__(self, home: HomeLike, vocabulary: Vocabulary | None = None) -> None:
        self._home, self._vocabulary = opened(home), vocabulary
        require_id_kind(vocabulary, self._home.settings.item_ids)
        self._lock = threading.Lock()
        self._seen: object = None
        self._planned_at, self._has_refused, self._refusal = 0.0, False, ""
        self._by_reach: dict[Reach, list[Lookup]] = {}
        self._lookups: dict[tuple[Segment, str], Lookup] = {}  # the least recently used first

    def get(self, customers: Iterable[object] | str | int, at: date | str) -> Batch:
        """`actions`, `action_types`, `action_count` and the history fields of each customer, padded as in `batches`.

        They are what training holds for a ranking at `at`: a date, or a datetime, which is in UTC unless it has a zone.
        Customers are source ids, and an unknown one gets zeros. Raises StaleDayError if a day that is needed is stale.
        """
        with self._lock:
            try:
                settings = self._refresh()
                day, cutoff = day_and_cutoff(settings, at)
                lookups = self._lookups_for(day, cutoff)
            except StaleDayError:
                self._has_refused = True
                raise
        ids = stored_customers(settings, customers)
        return self._arrays(settings, _fill(settings, ids, lookups, cutoff), len(ids))

    def _refresh(self) -> Settings:
        """Plans anew if anything has been written. Every writer makes and removes a folder in the warehouse."""
        home = self._home
        paths = home.root / "ingest.toml", ledger_file(home), home.warehouse
        seen = home.today(), [_stat_or_none(path) for path in paths]
        if seen != self._seen or (self._has_refused and time.monotonic() > self._planned_at + SECONDS_BETWEEN_RETRIES):
            self._seen = None  # in case planning fails
            self._plan_anew()
            self._seen, self._planned_at, self._has_refused = seen, time.monotonic(), False
        if self._refusal:
            raise StaleDayError(self._refusal)
        return self._home.settings

    def _plan_anew(self) -> None:
        self._home = open_home(self._home.root)
        if not any(self._home.root.iterdir()):
            raise UsageError(f"{self._home.root}: is empty, so every history would be; is the home mounted there?")
        require_id_kind(self._vocabulary, self._home.settings.item_ids)
        self._plan = plan_of(self._home)
        try:
            require_typed(self._plan)
        except StaleDayError as error:
            self._refusal = str(error)
            return
        self._let_go()
        self._calendar, self._by_reach, self._refusal = Calendar.of(self._plan), {}, ""

    def _let_go(self) -> None:
        """Of the segments that are outdated, or that no recent question needed. Each holds memory and disk."""
        recent = {lookup for lookups in self._by_reach.values() for lookup in lookups} or set(self._lookups.values())
        self._lookups = {
            (segment, fingerprint): lookup
            for (segment, fingerprint), lookup in self._lookups.items()
            if lookup in recent and (planned := self._planned(segment)) and planned.fingerprint == fingerprint
        }

    def _planned(self, segment: Segment) -> Manifest | None:
        output: Output[Any] = ROLLUPS if isinstance(segment, MonthSegment) else ACTIONS
        return self._plan[output].current(output.key_of(segment.folder.name))

    def _lookups_for(self, day: date, cutoff: int) -> list[Lookup]:
        require_unexpired(self._plan, day)
        [reach], _ = self._calendar.reaches(day, np.array([cutoff]))
        if reach not in self._by_reach:
            require_current(self._plan, ACTIONS, self._calendar.days[reach.first : reach.stop + reach.is_partial])
            # Kept for the few newest reaches only, or they would keep every segment open.
            self._by_reach = dict(list(self._by_reach.items())[-3:])
            self._by_reach[reach] = [self._lookup(segment) for segment, _ in segments_for(self._plan, [reach])]
        return self._by_reach[reach]

    def _lookup(self, segment: Segment) -> Lookup:
        planned = self._planned(segment)
        assert planned
        key = segment, planned.fingerprint
        if not (lookup := self._lookups.pop(key, None)):
            lookup = _open(segment, planned)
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
            dtype = "bool" if field.type == "BOOLEAN" else field.dtype
            arrays[field.column.name] = present.astype(dtype, copy=False).reshape(shape)
        return arrays


def _open(segment: Segment, planned: Manifest) -> Lookup:
    try:
        lookup = Lookup(segment)
    except FileNotFoundError:
        lookup = None
    except (OSError, ValueError) as error:
        if read_manifest(segment.folder) == planned:
            remedy = "if it is damaged, `ingest-assets verify` and then `run` mend it"
            raise IngestError(f"{segment.folder}: can't be read: {first_line(error)}; {remedy}") from None
        lookup = None
    # Checked after opening, so what is open is of the version that was planned.
    if not lookup or read_manifest(segment.folder) != planned:
        raise StaleDayError(f"{segment.folder.name}: a run is replacing it; ask again when that has ended")
    return lookup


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


def _stat_or_none(path: Path) -> Stat | None:
    try:
        return stat_of(path)
    except FileNotFoundError:
        return None
