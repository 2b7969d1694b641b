"""`batches`: the training examples as NumPy arrays, a day at a time."""

import os
import warnings
from collections.abc import Collection, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from numbers import Integral

import numpy as np

from ingest_assets.core.phrases import spans
from ingest_assets.errors import UsageError
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.outputs import open_home, plan_of
from ingest_assets.planning.guards import require_typed
from ingest_assets.storage.home import Home
from ingest_assets.training.days import Day, IncompleteDayWarning, current_days
from ingest_assets.training.parts import Parts
from ingest_assets.training.pools import Batch, Pool, Share, pooled, shares_between
from ingest_assets.training.snapshots import read_snapshot, require_whole


def batches(
    home: str | os.PathLike[str] | Home,
    *,
    days: date | str | Iterable[date | str] | None = None,
    snapshot: str | None = None,
    batch_size: int = 256,
    shuffle: bool = False,
    seed: int = 0,
    shard: tuple[int, int] = (0, 1),
    equal_batches: bool = False,
) -> Iterator[Batch]:
    """Yields the examples of the chosen days, or of all, oldest day first. No batch spans two days.

    A batch has `item_id`, `is_order`, `dt`, `ranking_id`, `customer_id`, `position` and `action_count`
    of shape [B], and `actions` and `action_types` of shape [B, past_actions_count].

    `shard` is (index, count). Shards with otherwise equal arguments give each example exactly once
    between them, and with `equal_batches` they give the same number of batches.

    Raises StaleDayError for a stale day, and warns of an incomplete one with IncompleteDayWarning.
    """
    try:
        index, count = shard
    except (TypeError, ValueError):
        raise UsageError(f"shard: {shard!r} must be (index, count), such as (0, 1)") from None
    cutting = _Cutting(
        _at_least(1, "batch_size", batch_size),
        shuffle,
        _at_least(0, "seed", seed),
        _at_least(0, "shard's index", index),
        _at_least(1, "shard's count", count),
        equal_batches,
    )
    if index >= count:
        raise UsageError(f"shard: the index {index} must be below the count {count}")
    chosen = _choose(home if isinstance(home, Home) else open_home(home), _dates(days), snapshot)
    if incomplete := [day.dt for day in chosen if not day.complete]:
        message = f"{spans(incomplete)}: incomplete, since not every action dataset reaches the day before"
        warnings.warn(message, IncompleteDayWarning, stacklevel=2)
    return (batch for day in chosen for batch in cutting.batches_of(day))


def _at_least(least: int, name: str, value: object) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name}: {value!r} must be a whole number, at least {least}")
    return int(value)


def _dates(days: object) -> set[date] | None:
    if days is None:
        return None
    dates = set()
    for day in days if isinstance(days, Iterable) and not isinstance(days, str) else [days]:
        try:
            # pandas gives days as datetimes at midnight.
            dates.add(date.fromisoformat(str(day).removesuffix(" 00:00:00")))
        except ValueError:
            raise UsageError(f"days: {day!r} is not a day; give dates, or text like '2025-03-31'") from None
    if not dates:
        raise UsageError("days: is empty; leave it out to read all days")
    return dates


def _choose(home: Home, wanted: set[date] | None, snapshot: str | None) -> list[Day]:
    def among(available: Collection[date], holder: str) -> list[date]:
        if not available:
            raise UsageError(f"{holder} has no enriched days; load events or impressions with `ingest-assets run`")
        if absent := (wanted or set()).difference(available):
            raise UsageError(f"days: {holder} has no enriched impressions on {spans(absent)}, only {spans(available)}")
        return sorted(wanted or available)

    if snapshot is not None:
        frozen = read_snapshot(home, snapshot)
        return [require_whole(frozen[day]) for day in among(frozen, f"snapshot {snapshot}")]
    plan = plan_of(home)
    require_typed(plan)
    return current_days(plan, among(plan[ENRICHED_IMPRESSIONS].expected, str(home.root)))


@dataclass(frozen=True)
class _Cutting:
    """How a day is cut into shards and batches."""

    batch_size: int
    shuffle: bool
    seed: int
    index: int
    count: int
    equal_batches: bool

    def batches_of(self, day: Day) -> Iterator[Batch]:
        with Parts(day) as parts:
            groups, random = parts.groups(), None
            if self.shuffle:
                # A row group holds neighbouring customers. Every shard draws the same order of groups.
                of_day = np.random.default_rng([day.dt.toordinal(), self.seed])
                groups = [groups[number] for number in of_day.permutation(len(groups))]
                random = np.random.default_rng([int(of_day.integers(2**63)), self.index])
            total = sum(group.examples for group in groups)
            start, stop = (total * edge // self.count for edge in (self.index, self.index + 1))
            shares = shares_between(groups, start, stop)
            parts.hold([share.group for share in shares])
            together = pooled(shares, day.history_length) if self.shuffle else [[share] for share in shares]
            with closing(_read_ahead(parts, together, random)) as pools:
                yield from _cut(Pool(parts, [], None), pools, self._sizes(stop - start, total))

    def _sizes(self, examples: int, in_all_shards: int) -> Iterator[int]:
        """Shards differ by one example at most, so one that is a batch short splits its last in two."""
        most = -(-in_all_shards // self.count) if self.equal_batches else examples
        count = -(-most // self.batch_size)
        edges = (max(0, min(done * self.batch_size, examples - (count - done))) for done in range(count + 1))
        return (stop - start for start, stop in pairwise(edges))


def _read_ahead(
    parts: Parts, pools: list[list[Share]], random: np.random.Generator | None
) -> Generator[Pool, None, None]:
    with ThreadPoolExecutor(1) as reader:
        reads = (reader.submit(Pool, parts, shares, random) for shares in pools)
        ahead = next(reads, None)
        while ahead:
            pool = ahead.result()
            ahead = next(reads, None)
            yield pool


def _cut(pool: Pool, later_pools: Iterator[Pool], sizes: Iterable[int]) -> Iterator[Batch]:
    served = 0
    for size in sizes:
        pieces = [pool.take(served, served + size)]
        served += size
        while served > pool.size:
            served -= pool.size
            pool = next(later_pools)
            pieces.append(pool.take(0, served))
        yield pieces[0] if len(pieces) == 1 else {key: np.concatenate([p[key] for p in pieces]) for key in pieces[0]}
