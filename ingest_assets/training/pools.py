"""Which examples or rankings a shard takes, and holding some of them in memory with each history stored once."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ingest_assets.history.kernel import Ints
from ingest_assets.training.arrays import Batch, numbers, of_actions, of_items, of_rankings, padded, ranges, whole
from ingest_assets.training.parts import Group, Parts
from ingest_assets.training.vocabulary import Vocabulary, encode_padded

# Two pools are in memory at once: one being served, and the next being read.
POOL_BYTES = 200_000_000
BYTES_FOR_AN_ACTION, BYTES_FOR_A_RANKING, BYTES_FOR_AN_EXAMPLE = 9, 100, 40
OFFSETS = ("action_offsets", "item_offsets")
Random = np.random.Generator | None


class Share(NamedTuple):
    """A stretch of a row group's examples, or of its rankings."""

    group: Group
    start: int
    stop: int


def shares_between(groups: list[Group], sizes: list[int], start: int, stop: int) -> list[Share]:
    """What is served is numbered through the groups, so a shard has at most two groups in common with others."""
    shares, first = [], 0
    for group, size in zip(groups, sizes, strict=True):
        shares.append(Share(group, max(start - first, 0), min(stop - first, size)))
        first += size
    return [share for share in shares if share.start < share.stop]


def pooled(shares: list[Share], history_length: int, fields: int) -> list[list[Share]]:
    """As few pools as fit, and of even size, so that the last mixes as well as the others."""
    for_a_ranking = history_length * (BYTES_FOR_AN_ACTION + 8 * fields) + BYTES_FOR_A_RANKING
    sizes = [share.group.rankings * for_a_ranking + share.group.examples * BYTES_FOR_AN_EXAMPLE for share in shares]
    total, before = sum(sizes), 0
    pools: list[list[Share]] = [[] for _ in range(-(-total // POOL_BYTES))]
    for share, size in zip(shares, sizes, strict=True):
        pools[before * len(pools) // total].append(share)
        before += size
    return [pool for pool in pools if pool]


class ExamplePool:
    """Serves a row for each item shown."""

    def __init__(self, parts: Parts, shares: list[Share], random: Random, vocabulary: Vocabulary | None) -> None:
        self.size = sum(share.stop - share.start for share in shares)
        self._day = np.datetime64(parts.day.dt)
        self._rankings: Batch = {}
        self._examples: Batch = {}
        self._ranking_of = np.empty(self.size, np.int64)

        places = random.permutation(self.size) if random else np.arange(self.size)
        rankings, first_ranking = sum(share.group.rankings for share in shares), 0
        for table, start, stop in _tables(parts, shares):
            arrays, (items, counts) = of_rankings(table, parts.day.history_length), of_items(table)
            arrays |= {name: padded(values, arrays["action_types"] != 0) for name, values in of_actions(table).items()}
            if vocabulary:
                arrays["actions"] = encode_padded(vocabulary, arrays["actions"], arrays["action_types"])
                items["item_id"] = vocabulary.encode(items["item_id"])
            _put(self._rankings, rankings, slice(first_ranking, first_ranking + len(table)), arrays)
            here, places = places[: stop - start], places[stop - start :]
            _put(self._examples, self.size, here, {name: values[start:stop] for name, values in items.items()})
            self._ranking_of[here] = first_ranking + np.repeat(np.arange(len(table)), counts)[start:stop]
            first_ranking += len(table)

    @staticmethod
    def count(group: Group) -> int:
        return group.examples

    def take(self, start: int, stop: int) -> Batch:
        """New arrays, so a batch that is kept doesn't keep the pool."""
        rows = self._ranking_of[start:stop]
        return {
            **{name: values[start:stop].copy() for name, values in self._examples.items()},
            "dt": np.full(len(rows), self._day),
            **{name: values.take(rows, axis=0) for name, values in self._rankings.items()},
        }


class RankingPool:
    """Serves a row for each ranking, with flat actions and items. In place of offsets it gives their lengths.

    Histories stay where they were decoded, so that each is copied only once: into its batch.
    """

    def __init__(self, parts: Parts, shares: list[Share], random: Random, vocabulary: Vocabulary | None) -> None:
        self.size = sum(share.stop - share.start for share in shares)
        self._day = np.datetime64(parts.day.dt)
        self._order = random.permutation(self.size) if random else np.arange(self.size)
        self._histories: dict[str, list[NDArray[Any]]] = defaultdict(list)  # a flat array for each share
        rankings, items, places = list[Batch](), list[Batch](), list[Batch]()
        for number, (group, start, stop) in enumerate(_tables(parts, shares)):
            table = group.slice(start, stop - start)
            arrays, (shown, counts) = of_rankings(table, parts.day.history_length), of_items(table)
            actions, types, lengths = arrays.pop("actions"), arrays.pop("action_types"), arrays.pop("action_count")
            starts = field_starts = np.cumsum(lengths) - lengths
            if vocabulary:
                actions, types = vocabulary.encode(actions[is_action := types != 0]), types[is_action]
                shown["item_id"] = vocabulary.encode(shown["item_id"])
            else:
                starts = np.arange(len(table)) * parts.day.history_length
            for name, values in {"actions": actions, "action_types": types, **of_actions(table)}.items():
                self._histories[name].append(values.ravel())
            places.append({"share": np.full(len(table), number), "actions": starts, "fields": field_starts})
            # A snapshot may be older than this column.
            has_times = "shown_at" in table.column_names
            arrays["shown_at"] = numbers(whole(table["shown_at"])) if has_times else np.zeros(len(table), np.int64)
            rankings.append(arrays | {"action_offsets": lengths.astype(np.int64), "item_offsets": counts})
            items.append(shown | {"is_sampled": np.zeros(counts.sum(), np.bool_)})
        self._rankings, self._items, self._places = joined(rankings), joined(items), joined(places)
        self._item_starts = np.cumsum(self._rankings["item_offsets"]) - self._rankings["item_offsets"]

    @staticmethod
    def count(group: Group) -> int:
        return group.rankings

    def take(self, start: int, stop: int) -> Batch:
        rows = self._order[start:stop]
        batch = {"dt": np.full(len(rows), self._day), **{name: values[rows] for name, values in self._rankings.items()}}
        shares, lengths = self._places["share"][rows].tolist(), batch["action_offsets"]
        for name, flat in self._histories.items():
            starts = self._places["fields" if name.startswith("history_") else "actions"][rows]
            spans = zip(shares, starts.tolist(), (starts + lengths).tolist(), strict=True)
            batch[name] = np.concatenate([flat[0][:0], *(flat[share][first:last] for share, first, last in spans)])
        items = ranges(self._item_starts[rows], batch["item_offsets"])
        return batch | {name: values.take(items) for name, values in self._items.items()}


Pool = ExamplePool | RankingPool


def joined(pieces: list[Batch]) -> Batch:
    return pieces[0] if len(pieces) == 1 else {key: np.concatenate([p[key] for p in pieces]) for key in pieces[0]}


def _tables(parts: Parts, shares: list[Share]) -> Iterator[tuple[pa.Table, int, int]]:
    """With no shares, a table with no rows, which gives the arrays their types."""
    if not shares:
        yield parts.schema().empty_table(), 0, 0
    for group, start, stop in shares:
        yield parts.read(group), start, stop


def _put(targets: Batch, size: int, places: slice | Ints, arrays: Batch) -> None:
    for name, values in arrays.items():
        if name not in targets:
            targets[name] = np.empty((size, *values.shape[1:]), values.dtype)
        targets[name][places] = values
