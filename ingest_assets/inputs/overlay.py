"""Rows in memory that a reader sees as if they were in a store."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ingest_assets.inputs.packing import IS_DATE, TIME, in_store_order
from ingest_assets.inputs.row_lists import Columns, Ints, RowLists, ranges
from ingest_assets.inputs.store import Store


@dataclass(frozen=True)
class Held:
    keys: Ints  # ascending, one a row
    rows: Columns

    @classmethod
    def of(cls, keys: Ints, rows: Columns) -> "Held":
        return cls(*in_store_order(keys, rows))

    def find(self, keys: Ints, since: Ints, until: Ints) -> tuple[Ints, Ints]:
        """For each row that is asked for, which key asks, and the row's place."""
        starts = self.keys.searchsorted(keys)
        lengths = self.keys.searchsorted(keys, "right") - starts
        askers, places = np.arange(len(keys)).repeat(lengths), ranges(starts, lengths)
        times = self.rows[TIME][places]
        is_within = (times >= since[askers]) & (times < until[askers])
        return askers[is_within], places[is_within]


class Overlay:
    def __init__(self, store: Store, held: Sequence[Held]) -> None:
        self._store, self._held = store, [each for each in held if len(each.keys)]
        self.has_dates = store.has_dates or any(each.rows[IS_DATE].any() for each in self._held)

    def read(
        self, keys: Ints, since: Ints, until: Ints, columns: Iterable[str], most: Ints | int | None = None
    ) -> RowLists:
        """As the store's. Only those of its rows that are no older than the held ones are sorted again."""
        store, pieces = self._store, []
        for held in self._held:
            askers, places = held.find(keys, since, until)
            pieces += [(askers, {name: held.rows[name][places] for name in store.dtypes})] if len(places) else []
        if not pieces:
            return store.read(keys, since, until, columns, most)
        oldest = min(rows[TIME].min() for _, rows in pieces)
        newer = store.read(keys, np.maximum(since, oldest), until, store.dtypes)
        pieces.append((newer.owners, newer.columns))
        merged = Held.of(
            np.concatenate([askers for askers, _ in pieces]),
            {name: np.concatenate([rows[name] for _, rows in pieces]) for name in store.dtypes},
        )
        lists = RowLists(merged.keys.searchsorted(np.arange(len(keys) + 1)), merged.rows)
        lists = lists.followed_by(store.read(keys, since, np.minimum(until, oldest), columns, most))
        return lists if most is None else lists.head(most)

    def count(self, keys: Ints, since: Ints, until: Ints) -> Ints:
        held = (np.bincount(each.find(keys, since, until)[0], minlength=len(keys)) for each in self._held)
        return sum(held, self._store.count(keys, since, until))

    def keys(self, since: int, until: int) -> list[Ints]:
        return [*self._store.keys(since, until), *(each.keys for each in self._held)]
