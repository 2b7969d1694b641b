"""Sampled negatives. Each ranking has its own stream of random numbers, so sharding and batching change nothing."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from ingest_assets.errors import UsageError
from ingest_assets.inputs.arrays import Batch
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.training.arrays import places_in
from ingest_assets.training.pools import OFFSETS
from ingest_assets.training.vocabulary import FIRST_ITEM, Vocabulary

POWER = 0.75


class NegativeSampler:
    def __init__(self, vocabulary: Vocabulary, count: int, seed: int) -> None:
        self.count, self.seed, self._size = count, seed, len(vocabulary)
        self._weights = vocabulary.counts.astype(np.float64) ** POWER
        self._cumulative = np.cumsum(self._weights)

    def add_to(self, batch: Batch) -> Batch:
        """Appends each ranking's negatives to its items. Their other columns are 0, false or NaN."""
        offsets, own = batch["item_offsets"], batch["item_id"]
        rankings = len(offsets) - 1
        ranking_of = np.repeat(np.arange(rankings), np.diff(offsets))
        places = np.arange(len(own)) + ranking_of * self.count
        is_sampled = np.ones(len(own) + rankings * self.count, np.bool_)
        is_sampled[places] = False
        extended = {"item_offsets": offsets + np.arange(rankings + 1) * self.count, "is_sampled": is_sampled}
        for name in item_columns(batch):
            extended[name] = np.full(len(is_sampled), np.nan if batch[name].dtype.kind == "f" else 0, batch[name].dtype)
            extended[name][places] = batch[name]
        extended["item_id"][is_sampled] = self._draw(self._streams(batch), ranking_of * self._size + own).ravel()
        return batch | extended

    def _streams(self, batch: Batch) -> NDArray[np.uint64]:
        keys = zip(batch["dt"].tolist(), batch["customer_id"].tolist(), batch["ranking_id"], strict=True)
        digests = (hashlib.blake2b(repr((self.seed, *key)).encode(), digest_size=8).digest() for key in keys)
        return np.frombuffer(b"".join(digests), "<u8")

    def _draw(self, streams: NDArray[np.uint64], taken: Ints) -> Ints:
        """The first distinct draws of each stream that are not `taken`: a ranking's number * size + an index."""
        draws = _uniform(streams, 2 * self.count + 16) * self._cumulative[-1]
        items = np.minimum(places_in(self._cumulative, draws, "right"), len(self._weights) - 1) + FIRST_ITEM
        pairs = np.arange(len(streams))[:, None] * self._size + items
        is_usable = np.zeros(items.size, np.bool_)
        is_usable[np.unique(pairs, return_index=True)[1]] = True
        is_usable = is_usable.reshape(items.shape) & ~np.isin(pairs, taken)
        first_usable = np.argsort(~is_usable, axis=1, kind="stable")[:, : self.count]
        drawn = np.take_along_axis(items, first_usable, axis=1)
        for row in np.flatnonzero(is_usable.sum(axis=1) < self.count):
            usable = items[row][is_usable[row]]
            excluded = np.append(taken[taken // self._size == row] % self._size, usable)
            drawn[row] = np.append(usable, self._draw_rest(streams[row], excluded, self.count - len(usable)))
        return np.asarray(drawn, np.int64)

    def _draw_rest(self, stream: np.uint64, excluded: Ints, count: int) -> Ints:
        """For a ranking whose draws keep hitting the same few items."""
        weights = self._weights.copy()
        weights[excluded[excluded >= FIRST_ITEM] - FIRST_ITEM] = 0
        if np.count_nonzero(weights) < count:
            raise UsageError(f"negatives: a ranking leaves fewer than {self.count} items of the vocabulary to draw")
        drawn = np.random.default_rng(int(stream)).choice(len(weights), count, replace=False, p=weights / weights.sum())
        return np.asarray(drawn + FIRST_ITEM, np.int64)


def item_columns(batch: Batch) -> list[str]:
    """The keys of a ranking batch that `item_offsets` cuts, but for is_sampled."""
    others = ("dt", "ranking_id", "customer_id", "shown_at", "actions", "action_types", "is_sampled")
    return [name for name in batch if name not in others and not name.startswith("history_") and name not in OFFSETS]


def _uniform(streams: NDArray[np.uint64], count: int) -> NDArray[np.float64]:
    """The first numbers of each stream, from 0 up to 1, by SplitMix64."""
    mixed = streams[:, None] + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) / 2.0**53, np.float64)
