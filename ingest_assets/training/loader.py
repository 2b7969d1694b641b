"""`batches` and `ranking_batches`: the training set as NumPy arrays, a day at a time."""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import partial
from typing import Any

import numpy as np

from ingest_assets.errors import UsageError
from ingest_assets.inputs.arrays import Batch
from ingest_assets.training.arguments import HomeLike, as_days, at_least
from ingest_assets.training.cutting import Cutting
from ingest_assets.training.epoch import Choice, epoch_of
from ingest_assets.training.negatives import NegativeSampler
from ingest_assets.training.pools import OFFSETS, ExamplePool, Pool, RankingPool
from ingest_assets.training.vocabulary import Vocabulary

Days = date | str | Iterable[date | str] | None


def batches(
    home: HomeLike,
    *,
    days: Days = None,
    snapshot: str | None = None,
    commit: str | None = None,
    batch_size: int = 256,
    shuffle: bool = False,
    seed: int = 0,
    shard: tuple[int, int] = (0, 1),
    equal_batches: bool = False,
    vocabulary: Vocabulary | None = None,
    labels: Iterable[str] | str | None = None,
    history_length: int | None = None,
    skip: int = 0,
) -> Iterator[Batch]:
    """Yields the examples of the chosen days, or of all, oldest day first. No batch spans two days.

    A batch has `item_id`, `is_order`, `dt`, `ranking_id`, `customer_id`, `position`, `action_count` and the kept
    columns of shape [B], and `actions`, `action_types` and the history fields of shape [B, past_actions_count].
    The labels, attributes and features have the shape [B] too. A ranking that is open for one of `labels`, which are
    all by default, is left out. With a `vocabulary`, `item_id` and `actions` hold its indexes.
    `history_length` takes the place of past_actions_count, and `skip` goes on after this shard's first batches.

    `shard` is (index, count). Shards with otherwise equal arguments give each example exactly once
    between them, and with `equal_batches` they give the same number of batches.

    It reads one commit to the end: `commit`, else the newest now. In place of a home it takes a `publish_url`.
    Raises StaleDayError for a day that the commit lacks, and warns of an incomplete one with IncompleteDayWarning.
    """
    cutting = _cutting(ExamplePool, batch_size, shuffle, seed, shard, equal_batches)
    epoch = epoch_of(home, commit, snapshot, Choice(as_days(days), vocabulary, labels, history_length))
    return epoch.batches(cutting, at_least(0, "skip", skip))


def ranking_batches(
    home: HomeLike,
    *,
    days: Days = None,
    snapshot: str | None = None,
    commit: str | None = None,
    batch_size: int = 256,
    shuffle: bool = False,
    seed: int = 0,
    shard: tuple[int, int] = (0, 1),
    equal_batches: bool = False,
    vocabulary: Vocabulary | None = None,
    labels: Iterable[str] | str | None = None,
    history_length: int | None = None,
    skip: int = 0,
    negatives: int = 0,
) -> Iterator[Batch]:
    """As `batches`, but `batch_size` counts rankings, and nothing is padded or repeated.

    A batch has `dt`, `ranking_id`, `customer_id` and `shown_at` of shape [B]. `action_offsets`, of shape [B + 1], cuts
    the flat `actions`, `action_types` and history fields, and `item_offsets` cuts `item_id`, `is_order`, `position`,
    `is_sampled`, the kept columns, the labels, the attributes and the features.

    `negatives` adds that many distinct items after each ranking's own, drawn from the vocabulary in proportion to
    count^0.75. They depend on `seed` and the ranking alone, and have their own attributes and features.
    """
    cutting = _cutting(RankingPool, batch_size, shuffle, seed, shard, equal_batches)
    if at_least(0, "negatives", negatives) and vocabulary is None:
        raise UsageError("negatives: are drawn from a vocabulary; give one from Vocabulary.build")
    epoch = epoch_of(home, commit, snapshot, Choice(as_days(days), vocabulary, labels, history_length, negatives > 0))
    cut = map(_with_offsets, epoch.batches(cutting, at_least(0, "skip", skip)))
    if not (vocabulary and negatives):
        return cut
    return map(partial(NegativeSampler(vocabulary, int(negatives), cutting.seed).add_to, epoch.options.inputs), cut)


def _with_offsets(batch: Batch) -> Batch:
    return batch | {name: np.append(0, np.cumsum(batch[name])) for name in OFFSETS}


def _cutting(pool_type: type[Pool], size: int, shuffle: bool, seed: int, shard: Any, equal: bool) -> Cutting:
    try:
        index, count = shard
    except (TypeError, ValueError):
        raise UsageError(f"shard: {shard!r} must be (index, count), such as (0, 1)") from None
    size, seed = at_least(1, "batch_size", size), at_least(0, "seed", seed)
    index, count = at_least(0, "shard's index", index), at_least(1, "shard's count", count)
    if index >= count:
        raise UsageError(f"shard: the index {index} must be below the count {count}")
    return Cutting(pool_type, size, shuffle, seed, index, count, equal)
