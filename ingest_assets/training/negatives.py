"""Sampled negatives. Each ranking has its own stream of random numbers, so sharding and batching change nothing."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingest_assets.core.declaration_rules import MASK_ENDING
from ingest_assets.core.fields import MISSING
from ingest_assets.core.phrases import counted
from ingest_assets.errors import UsageError
from ingest_assets.inputs.arrays import Batch, item_arrays
from ingest_assets.inputs.rankings import Rankings
from ingest_assets.inputs.reader import Inputs
from ingest_assets.inputs.row_lists import Columns, Ints, offsets_of, ranges
from ingest_assets.training.arrays import places_in
from ingest_assets.training.pools import OFFSETS
from ingest_assets.training.vocabulary import FIRST_ITEM, Vocabulary

POWER = 0.75


class NegativeSampler:
    def __init__(self, vocabulary: Vocabulary, count: int, seed: int) -> None:
        if count > len(vocabulary.item_ids):
            raise UsageError(f"negatives: the vocabulary has only {counted(len(vocabulary.item_ids), 'item')}")
        self.count, self.seed, self._size, self.vocabulary = count, seed, len(vocabulary), vocabulary
        self._weights = vocabulary.counts.astype(np.float64) ** POWER
        self._cumulative = np.cumsum(self._weights)

    def add_to(self, inputs: Inputs | None, batch: Batch) -> Batch:
        """Appends each ranking's negatives to its items. Their other columns are missing, but for their features."""
        offsets, is_sampled = self.layout(batch["item_offsets"])
        drawn = self.draw(batch, batch["item_offsets"], batch["item_id"])
        own: Batch = {"item_id": drawn}
        if inputs and len(drawn):
            shown_at = np.where(batch["shown_at"] == 0, MISSING, batch["shown_at"])
            rankings = Rankings.of_day(inputs.settings, batch["dt"][0].item(), batch["customer_id"], shown_at)
            own |= item_arrays(inputs.settings, self.values_of(inputs, rankings, drawn))
        extended = {"item_offsets": offsets, "is_sampled": is_sampled}
        for name in item_columns(batch):
            missing = np.nan if batch[name].dtype.kind == "f" else name.endswith(MASK_ENDING)
            extended[name] = np.empty(len(is_sampled), batch[name].dtype)
            extended[name][~is_sampled], extended[name][is_sampled] = batch[name], own.get(name, missing)
        return batch | extended

    def layout(self, offsets: Ints) -> tuple[Ints, NDArray[np.bool_]]:
        """The offsets once each ranking has its negatives, and which of the items then are negatives."""
        lengths = np.diff(offsets)
        extended = offsets_of(lengths + self.count)
        is_sampled = np.ones(extended[-1], np.bool_)
        is_sampled[ranges(extended[:-1], lengths)] = False
        return extended, is_sampled

    def draw(self, rankings: Batch, offsets: Ints, own: NDArray[Any]) -> Ints:
        """The indexes for one ranking after another. `own` are those of their items."""
        ranking_of = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        return self._draw(self._streams(rankings), ranking_of * self._size + own).ravel()

    def values_of(self, inputs: Inputs, rankings: Rankings, drawn: Ints) -> Columns:
        offsets = np.arange(len(rankings) + 1) * self.count
        return inputs.of_items(rankings, offsets, self.vocabulary.item_ids[drawn - FIRST_ITEM])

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
