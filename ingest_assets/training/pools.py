"""Holding some of a day's rankings in memory, each history once, and taking batches from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest_assets.inputs.arrays import Batch
from ingest_assets.inputs.row_lists import Ints, RowLists, ranges
from ingest_assets.training.days import Block, Day

# Two pools are in memory at once: one being served, and the next being read.
POOL_BYTES = 200_000_000
ORDERED_SHARE = 8  # with nothing to mix, a pool this much smaller keeps two readers busy
BYTES_FOR_AN_ACTION, BYTES_FOR_A_RANKING, BYTES_FOR_AN_EXAMPLE = 9, 100, 40
OFFSETS = ("action_offsets", "item_offsets")
Random = np.random.Generator | None
# Says which of some customers have been erased since the commit, or gives None for nobody.
Erased = Callable[[Ints], NDArray[np.bool_] | None]


class Share(NamedTuple):
    """A stretch of a block's examples, or of its rankings."""

    block: Block
    start: int
    stop: int


def shares_between(blocks: list[Block], sizes: list[int], start: int, stop: int) -> list[Share]:
    """What is served is numbered through the blocks, so a shard has at most two blocks in common with others."""
    shares, first = [], 0
    for block, size in zip(blocks, sizes, strict=True):
        shares.append(Share(block, max(start - first, 0), min(stop - first, size)))
        first += size
    return [share for share in shares if share.start < share.stop]


def pooled(shares: list[Share], history_length: int, fields: int, shuffle: bool) -> list[list[Share]]:
    """As few pools as fit, and of even size, so that the last mixes as well as the others."""
    for_a_ranking = history_length * (BYTES_FOR_AN_ACTION + 8 * fields) + BYTES_FOR_A_RANKING
    sizes = [len(each.block.places) * for_a_ranking + each.block.examples * BYTES_FOR_AN_EXAMPLE for each in shares]
    total, before = sum(sizes), 0
    pools: list[list[Share]] = [[] for _ in range(-(-total * (1 if shuffle else ORDERED_SHARE) // POOL_BYTES))]
    for share, size in zip(shares, sizes, strict=True):
        pools[before * len(pools) // total].append(share)
        before += size
    return [pool for pool in pools if pool]


class Pool(ABC):
    def __init__(self, day: Day, shares: list[Share], random: Random) -> None:
        """With no shares it is empty, and gives the arrays their types."""
        self.size, self._day = sum(share.stop - share.start for share in shares), day
        self._order = random.permutation(self.size) if random else np.arange(self.size)
        self._hold(shares or [Share(Block(np.empty(0, np.int64), 0), 0, 0)])

    @staticmethod
    @abstractmethod
    def count(block: Block) -> int: ...

    @abstractmethod
    def _hold(self, shares: list[Share]) -> None: ...

    @abstractmethod
    def take(self, start: int, stop: int, erased: Erased) -> Batch:
        """New arrays, so a batch that is kept doesn't keep the pool."""


class ExamplePool(Pool):
    """Serves a row for each item shown."""

    @staticmethod
    def count(block: Block) -> int:
        return block.examples

    def _hold(self, shares: list[Share]) -> None:
        rankings, first, examples = sum(len(share.block.places) for share in shares), 0, []
        self._rankings: Batch = {}
        for (block, start, stop), held in zip(
            shares, self._day.read([each.block.places for each in shares]), strict=True
        ):
            arrays = {name: held.rankings[name] for name in ("ranking_id", "customer_id")}
            arrays |= {
                "action_count": held.histories.lengths.astype(np.int32),
                **held.histories.padded(self._day.history_length),
            }
            for name, values in arrays.items():
                if name not in self._rankings:
                    self._rankings[name] = np.empty((rankings, *values.shape[1:]), values.dtype)
                self._rankings[name][first : first + len(values)] = values
            items = held.items.columns | {"_ranking": held.items.owners + first}
            examples.append({name: values[start:stop] for name, values in items.items()})
            first += len(block.places)
        self._examples = joined(examples)
        self._ranking_of = self._examples.pop("_ranking")

    def take(self, start: int, stop: int, erased: Erased) -> Batch:
        examples = self._order[start:stop]
        if (is_erased := erased(self._rankings["customer_id"][self._ranking_of[examples]])) is not None:
            examples = examples[~is_erased]
        rows = self._ranking_of[examples]
        return {
            **{name: values[examples] for name, values in self._examples.items()},
            "dt": np.full(len(rows), np.datetime64(self._day.dt)),
            **{name: values.take(rows, axis=0) for name, values in self._rankings.items()},
        }


class RankingPool(Pool):
    """Serves a row for each ranking, with flat actions and items. In place of offsets it gives their lengths."""

    @staticmethod
    def count(block: Block) -> int:
        return len(block.places)

    def _hold(self, shares: list[Share]) -> None:
        held = list(self._day.read([block.places[start:stop] for block, start, stop in shares]))
        self._rankings = joined([each.rankings for each in held])
        self._items = RowLists.joined([each.items for each in held])
        self._histories = RowLists.joined([each.histories for each in held])

    def take(self, start: int, stop: int, erased: Erased) -> Batch:
        rows = self._order[start:stop]
        if (is_erased := erased(self._rankings["customer_id"][rows])) is not None:
            rows = rows[~is_erased]
        histories, starts = self._histories.take(rows), self._items.offsets[rows]
        items = ranges(starts, counts := self._items.offsets[rows + 1] - starts)
        return {
            "dt": np.full(len(rows), np.datetime64(self._day.dt)),
            **{name: values[rows] for name, values in self._rankings.items()},
            "action_offsets": histories.lengths,
            "item_offsets": counts,
            **histories.columns,
            **{name: values[items] for name, values in self._items.columns.items()},
            "is_sampled": np.zeros(len(items), np.bool_),
        }


def joined(pieces: list[Batch]) -> Batch:
    return pieces[0] if len(pieces) == 1 else {key: np.concatenate([p[key] for p in pieces]) for key in pieces[0]}
