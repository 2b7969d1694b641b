"""Which examples a shard takes, and holding some of them in memory with each history stored once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest_assets.training.parts import Group, Parts

Batch = dict[str, NDArray[Any]]

# Two pools are in memory at once: one being served, and the next being read.
POOL_BYTES = 200_000_000
BYTES_FOR_AN_ACTION, BYTES_FOR_A_RANKING, BYTES_FOR_AN_EXAMPLE = 9, 100, 40


class Share(NamedTuple):
    """A stretch of a row group's examples."""

    group: Group
    start: int
    stop: int


def shares_between(groups: list[Group], start: int, stop: int) -> list[Share]:
    """Examples are numbered through the groups, so a shard has at most two groups in common with others."""
    shares, first = [], 0
    for group in groups:
        shares.append(Share(group, max(start - first, 0), min(stop - first, group.examples)))
        first += group.examples
    return [share for share in shares if share.start < share.stop]


def pooled(shares: list[Share], history_length: int) -> list[list[Share]]:
    """As few pools as fit, and of even size, so that the last mixes as well as the others."""
    for_a_ranking = history_length * BYTES_FOR_AN_ACTION + BYTES_FOR_A_RANKING
    sizes = [share.group.rankings * for_a_ranking + share.group.examples * BYTES_FOR_AN_EXAMPLE for share in shares]
    total, before = sum(sizes), 0
    pools: list[list[Share]] = [[] for _ in range(-(-total // POOL_BYTES))]
    for share, size in zip(shares, sizes, strict=True):
        pools[before * len(pools) // total].append(share)
        before += size
    return [pool for pool in pools if pool]


class Pool:
    def __init__(self, parts: Parts, shares: list[Share], random: np.random.Generator | None) -> None:
        rankings = sum(share.group.rankings for share in shares)
        self.size = sum(share.stop - share.start for share in shares)
        self._day = np.datetime64(parts.day.dt)
        self._rankings: Batch = {
            "ranking_id": np.empty(rankings, object),
            "customer_id": np.empty(rankings, np.int64),
            "action_count": np.empty(rankings, np.int32),
            "actions": np.empty((rankings, parts.day.history_length), np.int64),
            "action_types": np.empty((rankings, parts.day.history_length), np.int8),
        }
        self._examples: Batch = {
            "item_id": np.empty(self.size, np.int64),
            "is_order": np.empty(self.size, np.bool_),
            "position": np.empty(self.size, np.int32),
        }
        self._ranking_of = np.empty(self.size, np.int64)

        places = random.permutation(self.size) if random else np.arange(self.size)
        first_ranking = 0
        for group, start, stop in shares:
            table = parts.read(group)
            for name, target in self._rankings.items():
                column = table[name].chunk(0) if table[name].num_chunks == 1 else table[name].combine_chunks()
                values = (column.flatten() if target.ndim == 2 else column).to_numpy(zero_copy_only=False)
                target[first_ranking : first_ranking + len(table)] = values.reshape(-1, *target.shape[1:])

            shown = table["impressions"].combine_chunks()
            items, offsets = shown.flatten(), shown.offsets.to_numpy()
            taken = np.arange(start, stop)
            rows = np.searchsorted(offsets, taken, "right") - 1
            here, places = places[: len(taken)], places[len(taken) :]
            self._ranking_of[here] = first_ranking + rows
            self._examples["position"][here] = taken - offsets[rows] + 1
            for name in ("item_id", "is_order"):
                self._examples[name][here] = items.field(name).to_numpy(zero_copy_only=False)[taken]
            first_ranking += len(table)

    def take(self, start: int, stop: int) -> Batch:
        """New arrays, so a batch that is kept doesn't keep the pool."""
        rows = self._ranking_of[start:stop]
        return {
            **{name: values[start:stop].copy() for name, values in self._examples.items()},
            "dt": np.full(len(rows), self._day),
            **{name: values.take(rows, axis=0) for name, values in self._rankings.items()},
        }
