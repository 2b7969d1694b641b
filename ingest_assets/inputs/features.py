"""The features of the items shown. Each customer's actions, and each key's totals, are read once for all of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest_assets.core.declarations import DAY_SECONDS, Feature
from ingest_assets.core.fields import MISSING, Totalled
from ingest_assets.core.settings import Settings
from ingest_assets.inputs.packing import IS_DATE, ITEM, TIME, TYPE
from ingest_assets.inputs.rankings import Rankings, day_starts
from ingest_assets.inputs.row_lists import Columns, Ints, RowLists, ranges
from ingest_assets.inputs.store import Rows, pieces_of
from ingest_assets.inputs.totals import COUNT, LAST, SUM, as_floats, as_keys, total_types
from ingest_assets.inputs.windows import Timeline, WindowRows, aggregate

ROWS_AT_ONCE = 1 << 19
# So many keys have few enough totals to be read without counting them first.
FEW_KEYS = 500
Named = dict[str, Feature]


@dataclass(frozen=True)
class Bounds:
    """For each ranking, where some features' windows lie."""

    cutoffs: Ints
    date_cutoffs: Ints | None  # if actions with only a date have another
    starts: dict[str, Ints]  # by window

    @property
    def span(self) -> tuple[int, int]:
        return min(int(starts.min()) for starts in self.starts.values()), int(self.cutoffs.max())


class Questions(NamedTuple):
    """For each value that is wanted, the group of rows that gives it, and its ranking."""

    groups: Ints
    rankings: Ints


class Features:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._types = {
            name: "int64" if column.type == "BIGINT" else "float64"
            for feature_name, feature in settings.features.items()
            for column in feature.columns(feature_name)
            for name in [column.name]
        }
        self._of_customers: dict[str | None, Named] = defaultdict(dict)
        self._of_totals: dict[Totalled, Named] = defaultdict(dict)
        self._is_counted: dict[str, NDArray[np.bool_]] = {}  # for each type of action
        for name, feature in settings.features.items():
            group = self._of_customers[feature.key] if feature.has_customer else self._of_totals[Totalled.of(feature)]
            group[name] = feature
            self._is_counted[name] = np.isin(range(128), [*settings.codes_of(feature.of or settings.actions)])

    def of(self, actions: Rows, totals: Mapping[Totalled, Rows], rankings: Rankings, items: RowLists) -> Columns:
        """`items` has each ranking's items under ITEM, and their attributes."""
        values = {name: np.empty(items.offsets[-1], dtype) for name, dtype in self._types.items()}
        if items.offsets[-1] and self._of_customers:
            self._add_of_customers(values, actions, rankings, items)
        for totalled, features in self._of_totals.items() if items.offsets[-1] else ():
            bounds, owners = self._bounds_in_days(features, rankings), items.owners
            keys, columns = as_keys(items[_column(totalled.key)]), [TIME, TYPE, *total_types(totalled)]
            for shown, groups, rows in _in_pieces(totals[totalled], keys, bounds, columns, FEW_KEYS):
                answers = self._answers(features, rows.owners, rows.columns, Questions(groups, owners[shown]), bounds)
                for name, answer in answers:
                    values[name][shown] = answer
        return values

    def _add_of_customers(self, values: Columns, actions: Rows, rankings: Rankings, items: RowLists) -> None:
        features = {name: feature for group in self._of_customers.values() for name, feature in group.items()}
        bounds, lengths = self._bounds(features, rankings, actions.has_dates), items.lengths
        numbers = {feature.column for feature in features.values() if feature.column}
        columns = {TIME, TYPE, *numbers, *(_column(key) for key in self._of_customers if key)}
        columns |= set() if bounds.date_cutoffs is None else {IS_DATE}
        for chosen, customers, rows in _in_pieces(actions, rankings.customers, bounds, columns, few=1):
            counts, owners = lengths[chosen], rows.owners
            shown = ranges(items.offsets[chosen], counts)
            for key, group in self._of_customers.items():
                if not key:
                    for name, answer in self._answers(
                        group, owners, rows.columns, Questions(customers, chosen), bounds
                    ):
                        values[name][shown] = answer.repeat(counts)
                elif len(shown):
                    wanted = customers.repeat(counts), as_keys(items[_column(key)][shown])
                    places, groups, asked = _pairs(owners, as_keys(rows[_column(key)]), *wanted, key == "item")
                    of_pairs = {name: column[places] for name, column in rows.columns.items()}
                    questions = Questions(asked, chosen.repeat(counts))
                    for name, answer in self._answers(group, groups, of_pairs, questions, bounds):
                        values[name][shown] = answer

    def _answers(
        self, features: Named, groups: Ints, rows: Columns, asked: Questions, bounds: Bounds
    ) -> Iterator[tuple[str, NDArray[Any]]]:
        """The values of each column. `groups` ascend, and say which each of the rows is in."""
        cutoffs = bounds.cutoffs[asked.rankings]
        for name, feature in features.items():
            is_counted, summed, last = self._is_counted[name].take(rows[TYPE]), SUM, LAST
            if feature.column and COUNT not in rows:
                rows = rows | {SUM: as_floats(rows[feature.column])}
                is_counted, last = is_counted & ~np.isnan(rows[SUM]), SUM
            parts = [(is_counted, cutoffs)]
            if bounds.date_cutoffs is not None:
                of_dates = is_counted & rows[IS_DATE], bounds.date_cutoffs[asked.rankings]
                parts = [(is_counted & ~rows[IS_DATE], cutoffs), of_dates]
            timelines = [(Timeline(groups, rows[TIME], counted), until) for counted, until in parts]
            begun = [(timeline, timeline.first_before(asked.groups, until)) for timeline, until in timelines]
            for window in feature.windows:
                since = bounds.starts[window][asked.rankings]
                runs = [
                    WindowRows(timeline.places, starts, np.maximum(timeline.first_before(asked.groups, since), starts))
                    for timeline, starts in begun
                ]
                yield f"{name}_{window}", aggregate(feature.aggregate, runs, rows, summed, last, cutoffs)

    def _bounds(self, features: Named, rankings: Rankings, has_dates: bool) -> Bounds:
        starts = {
            window: np.maximum(rankings.since, rankings.cutoffs - seconds * 10**6) if seconds else rankings.since
            for feature in features.values()
            for window, seconds in feature.seconds.items()
        }
        differ = has_dates and self._settings.cutoff == "ranking"
        return Bounds(rankings.cutoffs, day_starts(self._settings, rankings.cutoffs) if differ else None, starts)

    def _bounds_in_days(self, features: Named, rankings: Rankings) -> Bounds:
        def days_before(seconds: int) -> Ints:
            return day_starts(self._settings, rankings.cutoffs, seconds // DAY_SECONDS)

        starts = {
            window: np.maximum(rankings.since, days_before(seconds)) if seconds else rankings.since
            for feature in features.values()
            for window, seconds in feature.seconds.items()
        }
        return Bounds(days_before(0), None, starts)


def _column(key: str) -> str:
    return ITEM if key == "item" else key


def _in_pieces(
    store: Rows, keys: Ints, bounds: Bounds, columns: set[str] | list[str], few: int
) -> Iterator[tuple[Ints, Ints, RowLists]]:
    """For each piece: the places in `keys` that it serves, which of its lists each has, and the lists."""
    order = keys.argsort(kind="stable")
    is_new = np.append(True, keys[order[1:]] != keys[order[:-1]])
    distinct, lists = keys[order[is_new]], is_new.cumsum() - 1
    since, until = (np.full(len(distinct), edge) for edge in bounds.span)
    pieces = [slice(0, len(distinct))]
    if len(distinct) > few:
        pieces = pieces_of(store.count(distinct, since, until), ROWS_AT_ONCE)
    for piece in pieces:
        served = slice(*lists.searchsorted([piece.start, piece.stop]))
        yield (
            order[served],
            lists[served] - piece.start,
            store.read(distinct[piece], since[piece], until[piece], columns),
        )


def _pairs(owners: Ints, keys: Ints, wanted_owners: Ints, wanted: Ints, is_never_null: bool) -> tuple[Ints, Ints, Ints]:
    """The places of the rows whose owner and key may be wanted, by pair; the number of each one's pair; and of each
    wanted pair. Few rows are, and a table of bits tells most of the others at a small part of a search's cost.
    """
    mask, salt = (1 << (64 * len(wanted)).bit_length()) - 1, 0x9E3779B1
    may_be_wanted = np.zeros(mask + 1, np.bool_)
    may_be_wanted[(wanted + wanted_owners * salt) & mask] = True
    places = np.flatnonzero(may_be_wanted.take((keys + owners * salt) & mask))
    known, keys = np.sort(wanted), keys[places]
    numbers = known.searchsorted(keys)
    is_known = (known.take(numbers, mode="clip") == keys) & (is_never_null or keys != MISSING)
    places = places[is_known]
    pairs = owners[places] * len(known) + numbers[is_known]
    order = pairs.argsort(kind="stable")
    return places[order], pairs[order], wanted_owners * len(known) + known.searchsorted(wanted)
