"""`batches` and `ranking_batches`: the training set as NumPy arrays, a day at a time."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from typing import Any

import numpy as np

from ingest_assets.core.phrases import counted, spans
from ingest_assets.errors import UsageError
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.outputs import plan_of
from ingest_assets.planning.guards import require_typed
from ingest_assets.training.arguments import HomeLike, as_days, at_least, opened
from ingest_assets.training.arrays import Batch
from ingest_assets.training.cutting import Cutting
from ingest_assets.training.days import Day, IncompleteDayWarning, current_days
from ingest_assets.training.negatives import NegativeSampler
from ingest_assets.training.pools import OFFSETS, ExamplePool, Pool, RankingPool
from ingest_assets.training.published_days import published_days, published_table
from ingest_assets.training.snapshots import read_snapshot, require_whole
from ingest_assets.training.vocabulary import Vocabulary, require_id_kind

Days = date | str | Iterable[date | str] | None


def batches(
    home: HomeLike,
    *,
    days: Days = None,
    snapshot: str | None = None,
    batch_size: int = 256,
    shuffle: bool = False,
    seed: int = 0,
    shard: tuple[int, int] = (0, 1),
    equal_batches: bool = False,
    vocabulary: Vocabulary | None = None,
) -> Iterator[Batch]:
    """Yields the examples of the chosen days, or of all, oldest day first. No batch spans two days.

    A batch has `item_id`, `is_order`, `dt`, `ranking_id`, `customer_id`, `position`, `action_count` and the kept
    columns of shape [B], and `actions`, `action_types` and the history fields of shape [B, past_actions_count].
    With a `vocabulary`, `item_id` and `actions` hold its indexes.

    `shard` is (index, count). Shards with otherwise equal arguments give each example exactly once
    between them, and with `equal_batches` they give the same number of batches.

    In place of a home it takes a `publish_url`, and then reads the version of the table that is newest now.

    Raises StaleDayError for a stale day, and warns of an incomplete one with IncompleteDayWarning.
    """
    cutting = _cutting(ExamplePool, vocabulary, batch_size, shuffle, seed, shard, equal_batches)
    return _batches(cutting, home, days, snapshot)


def ranking_batches(
    home: HomeLike,
    *,
    days: Days = None,
    snapshot: str | None = None,
    batch_size: int = 256,
    shuffle: bool = False,
    seed: int = 0,
    shard: tuple[int, int] = (0, 1),
    equal_batches: bool = False,
    vocabulary: Vocabulary | None = None,
    negatives: int = 0,
) -> Iterator[Batch]:
    """As `batches`, but `batch_size` counts rankings, and nothing is padded or repeated.

    A batch has `dt`, `ranking_id`, `customer_id` and `shown_at` of shape [B]. `action_offsets`, of shape [B + 1], cuts
    the flat `actions`, `action_types` and history fields, and `item_offsets` cuts `item_id`, `is_order`, `position`,
    `is_sampled` and the kept columns.

    `negatives` adds that many distinct items after each ranking's own, drawn from the vocabulary in proportion to
    count^0.75. They depend on `seed` and the ranking alone.
    """
    cutting = _cutting(RankingPool, vocabulary, batch_size, shuffle, seed, shard, equal_batches)
    if at_least(0, "negatives", negatives) and vocabulary is None:
        raise UsageError("negatives: are drawn from a vocabulary; give one from Vocabulary.build")
    cut = map(_with_offsets, _batches(cutting, home, days, snapshot))
    if not (vocabulary and negatives):
        return cut
    if negatives > len(vocabulary.item_ids):
        raise UsageError(f"negatives: the vocabulary has only {counted(len(vocabulary.item_ids), 'item')}")
    return map(NegativeSampler(vocabulary, int(negatives), cutting.seed).add_to, cut)


def _with_offsets(batch: Batch) -> Batch:
    return batch | {name: np.append(0, np.cumsum(batch[name])) for name in OFFSETS}


def _cutting(
    pool_type: type[Pool], vocabulary: Vocabulary | None, size: int, shuffle: bool, seed: int, shard: Any, equal: bool
) -> Cutting:
    try:
        index, count = shard
    except (TypeError, ValueError):
        raise UsageError(f"shard: {shard!r} must be (index, count), such as (0, 1)") from None
    size, seed = at_least(1, "batch_size", size), at_least(0, "seed", seed)
    index, count = at_least(0, "shard's index", index), at_least(1, "shard's count", count)
    if index >= count:
        raise UsageError(f"shard: the index {index} must be below the count {count}")
    return Cutting(pool_type, vocabulary, size, shuffle, seed, index, count, equal)


def _batches(cutting: Cutting, home: HomeLike, days: Days, snapshot: str | None) -> Iterator[Batch]:
    """Checks the days at once, and reads them as it is iterated."""
    chosen = _choose(home, as_days(days), snapshot)
    require_id_kind(cutting.vocabulary, chosen[0].item_ids)
    if incomplete := [day.dt for day in chosen if not day.complete]:
        message = f"{spans(incomplete)}: incomplete, since not every action dataset reaches the end of the lookback"
        warnings.warn(message, IncompleteDayWarning, stacklevel=3)
    return (batch for day in chosen for batch in cutting.batches_of(day))


def _choose(place: HomeLike, wanted: set[date] | None, snapshot: str | None) -> list[Day]:
    def among(available: Collection[date], holder: str) -> list[date]:
        if not available:
            raise UsageError(f"{holder} has no enriched days; load events or impressions with `ingest-assets run`")
        if absent := (wanted or set()).difference(available):
            raise UsageError(f"days: {holder} has no enriched impressions on {spans(absent)}, only {spans(available)}")
        return sorted(wanted or available)

    if table := published_table(place):
        if snapshot is not None:
            raise UsageError("snapshot: only a home has snapshots, and this is a published table")
        days = published_days(table)
        return [days[day] for day in among(days, str(table))]
    home = opened(place)
    if snapshot is not None:
        frozen = read_snapshot(home, snapshot)
        return [require_whole(frozen[day]) for day in among(frozen, f"snapshot {snapshot}")]
    plan = plan_of(home)
    require_typed(plan)
    return current_days(plan, among(plan[ENRICHED_IMPRESSIONS].expected, str(home.root)))
