"""The features of the items shown. Each customer's actions, and each key's totals, are read once for all of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest_assets.core.declarations import ALL, DAY_SECONDS, Feature
from ingest_assets.core.fields import MISSING, Totalled
from ingest_assets.core.ordering import order_of
from ingest_assets.core.settings import Settings
from ingest_assets.inputs.packing import IS_DATE, ITEM, TIME, TYPE
from ingest_assets.inputs.rankings import Rankings, day_starts
from ingest_assets.inputs.row_lists import Columns, Ints, RowLists, first_below, is_first, offsets_of, ranges
from ingest_assets.inputs.store import Rows, pieces_of
from ingest_assets.inputs.totals import COUNT, LAST, SUM, as_floats, as_keys, total_types
from ingest_assets.inputs.windows import Windows, aggregate

ROWS_AT_ONCE, KEYS_AT_ONCE = 1 << 20, 1 << 13
_FOR_EVER = 10**12  # seconds

Piece = tuple[Ints, Ints, RowLists]  # the places of the keys that it serves, which of its lists each has, and the lists


class Questions(NamedTuple):
    """For each value that is wanted, the run of rows that gives it, and its ranking."""

    starts: Ints
    stops: Ints
    rankings: Ints


class FeatureGroup:
    """Features that have the same keys, and so read the same rows."""

    def __init__(self, settings: Settings, features: Mapping[str, Feature]) -> None:
        self._settings, self._features = settings, features
        self._seconds = [*{each or _FOR_EVER for feature in features.values() for each in feature.seconds.values()}]
        self._windows = {
            name: {
                f"{name}_{window}": self._seconds.index(each or _FOR_EVER) for window, each in feature.seconds.items()
            }
            for name, feature in features.items()
        }
        self._codes = {name: settings.codes_of(feature.of or ()) for name, feature in features.items()}
        self._of_nothing = {
            column: {"count": 0, "sum": 0.0}.get(feature.aggregate, np.nan)
            for name, feature in features.items()
            for column in self._windows[name]
        }
        self.columns = {TIME, *[TYPE] * any(self._codes.values())}

    def of_nothing(self, count: int) -> Columns:
        """The values where there is no action."""
        return {name: np.full(count, value) for name, value in self._of_nothing.items()}

    def instants(self, rankings: Rankings, has_dates: bool) -> Ints:
        """A row with the start of each window, then one with the cut-off, and maybe one with that of bare dates."""
        starts = np.maximum(rankings.cutoffs - np.array(self._seconds)[:, None] * 10**6, rankings.since)
        cutoffs = [rankings.cutoffs, *([day_starts(self._settings, rankings.cutoffs)] if has_dates else ())]
        return np.concatenate([starts, cutoffs])

    def instants_in_days(self, rankings: Rankings) -> Ints:
        def start(seconds: int) -> Ints:
            if seconds == _FOR_EVER:
                return rankings.since
            return np.maximum(day_starts(self._settings, rankings.cutoffs, seconds // DAY_SECONDS), rankings.since)

        return np.array([*map(start, self._seconds), day_starts(self._settings, rankings.cutoffs)])

    def answers(self, rows: Columns, asked: Questions, instants: Ints) -> Iterator[tuple[str, NDArray[Any]]]:
        """The values of each column. There must be some rows."""
        instants, windows = instants.take(asked.rankings, axis=1), len(self._seconds)
        places = first_below(rows[TIME], asked.starts, asked.stops, instants)
        for name, feature in self._features.items():
            tests = (
                [reduce(np.logical_or, [rows[TYPE] == code for code in codes])] if (codes := self._codes[name]) else []
            )
            if feature.column and COUNT not in rows:
                rows = rows | dict.fromkeys((SUM, LAST), as_floats(rows[feature.column]))
                tests.append(~np.isnan(rows[SUM]))
            kinds = [tests] if len(instants) == windows + 1 else [[*tests, ~rows[IS_DATE]], [*tests, rows[IS_DATE]]]
            stops = places.take([*self._windows[name].values()], axis=0)
            parts = [
                Windows(starts, np.maximum(stops, starts), reduce(np.logical_and, kind) if kind else None)
                for starts, kind in zip(places[windows:], kinds, strict=True)
            ]
            yield from zip(
                self._windows[name], aggregate(feature.aggregate, parts, rows, instants[windows]), strict=True
            )


class Table(NamedTuple):
    """Some features' values for every key on one day. Each column ends with the value for any other key."""

    keys: Ints
    columns: Columns

    def of(self, keys: Ints) -> Columns:
        places = self.keys.searchsorted(keys)
        places[self.keys.take(places, mode="clip") != keys] = -1
        return {name: values.take(places) for name, values in self.columns.items()}


class Features:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        of_customers: dict[str | None, dict[str, Feature]] = defaultdict(dict)
        of_totals: dict[Totalled, dict[str, Feature]] = defaultdict(dict)
        for name, feature in settings.features.items():
            (of_customers[feature.key] if feature.has_customer else of_totals[Totalled.of(feature)])[name] = feature
        self._of_customers = {key: FeatureGroup(settings, features) for key, features in of_customers.items()}
        self._of_totals = {key: FeatureGroup(settings, features) for key, features in of_totals.items()}
        personal = [feature for feature in settings.features.values() if feature.has_customer]
        self.read_all_actions = any(ALL in feature.windows for feature in personal)
        self.action_columns = {
            *(column for group in self._of_customers.values() for column in group.columns),
            *(feature.column for feature in personal if feature.column),
            *(_column(key) for key in of_customers if key),
            *[IS_DATE] * (settings.cutoff == "ranking"),
        }

    def of_customers(self, actions: Rows, rankings: Rankings, items: RowLists, read: RowLists | None = None) -> Columns:
        """`items` has each ranking's items under ITEM, and their attributes. `read` has its actions, if they are."""
        count, lengths = items.offsets[-1], items.lengths
        values = {name: each for group in self._of_customers.values() for name, each in group.of_nothing(count).items()}
        if not (count and values):
            return values
        has_dates = actions.has_dates and self._settings.cutoff == "ranking"
        instants = {key: group.instants(rankings, has_dates) for key, group in self._of_customers.items()}
        columns = self.action_columns if has_dates else self.action_columns - {IS_DATE}
        pieces: Iterable[Piece]
        if read:
            pieces = [(everyone := np.arange(len(rankings)), everyone, read)] if read.offsets[-1] else []
        else:
            pieces = _in_pieces(actions, rankings.customers, [*instants.values()], columns)
        for chosen, lists, rows in pieces:
            counts = lengths[chosen]
            shown = ranges(items.offsets[chosen], counts)
            for key, group in self._of_customers.items():
                if not key:
                    asked = Questions(rows.offsets[lists], rows.offsets[lists + 1], chosen)
                    for name, answer in group.answers(rows.columns, asked, instants[key]):
                        values[name][shown] = answer.repeat(counts)
                    continue
                wanted = as_keys(items[_column(key)][shown])
                places, starts, stops = _pairs(rows.offsets, as_keys(rows[_column(key)]), lists.repeat(counts), wanted)
                [found] = (starts < stops if key == "item" else (starts < stops) & (wanted != MISSING)).nonzero()
                if len(found):
                    asked = Questions(starts[found], stops[found], chosen.repeat(counts)[found])
                    of_pairs, targets = {name: each[places] for name, each in rows.columns.items()}, shown[found]
                    for name, answer in group.answers(of_pairs, asked, instants[key]):
                        values[name][targets] = answer
        return values

    def of_totals(self, totalled: Totalled, totals: Rows, rankings: Rankings, keys: Ints, owners: Ints) -> Columns:
        """`owners` says which ranking asks for each key."""
        group = self._of_totals[totalled]
        values, instants = group.of_nothing(len(keys)), group.instants_in_days(rankings)
        if not len(keys):
            return values
        # A key has a row a day for each type of action at most, so its rows need no counting.
        days = int(instants.max() - instants.min()) // (DAY_SECONDS * 10**6) + 1
        columns, most = {*group.columns, *total_types(totalled)}, days * len(self._settings.action_names)
        for shown, lists, rows in _in_pieces(totals, keys, [instants], columns, most):
            asked = Questions(rows.offsets[lists], rows.offsets[lists + 1], owners[shown])
            for name, answer in group.answers(rows.columns, asked, instants):
                values[name][shown] = answer
        return values

    def table(self, totalled: Totalled, totals: Rows, ranking: Rankings, most_values: int) -> Table | None:
        """For one ranking's day, unless that has more values."""
        group, keys = self._of_totals[totalled], np.array([MISSING])
        instants, nothing = group.instants_in_days(ranking), group.of_nothing(1)
        for more in totals.keys(int(instants.min()), int(instants.max())):
            if (len(keys) + len(more)) * (1 + len(nothing)) > 2 * most_values:
                return None
            keys = np.sort(np.concatenate([keys, more]), kind="stable")
            keys = keys[is_first(keys)]
        pieces = np.array_split(keys, len(keys) // KEYS_AT_ONCE + 1)
        values = [self.of_totals(totalled, totals, ranking, each, np.zeros(len(each), np.int64)) for each in pieces]
        return Table(keys, {name: np.concatenate([each[name] for each in (*values, nothing)]) for name in nothing})


def _column(key: str) -> str:
    return ITEM if key == "item" else key


def _in_pieces(
    store: Rows, keys: Ints, instants: list[Ints], columns: set[str], most_rows: int | None = None
) -> Iterator[Piece]:
    """Only those that have rows."""
    order = order_of([keys])
    is_new = is_first(ordered := keys[order])
    distinct, lists = ordered[is_new], is_new.cumsum() - 1
    since = np.full(len(distinct), min(each.min() for each in instants))
    until = np.full(len(distinct), max(each.max() for each in instants))
    step = 2 * ROWS_AT_ONCE // most_rows + 1 if most_rows else 1
    pieces = [slice(start, start + step) for start in range(0, len(distinct), step)]
    if not most_rows and len(distinct) > 1:
        pieces = pieces_of(store.count(distinct, since, until), ROWS_AT_ONCE)
    for piece in pieces:
        served = slice(*lists.searchsorted([piece.start, piece.stop]))
        if (rows := store.read(distinct[piece], since[piece], until[piece], columns)).offsets[-1]:
            yield order[served], lists[served] - piece.start, rows


def _pairs(offsets: Ints, keys: Ints, wanted_lists: Ints, wanted: Ints) -> tuple[Ints, Ints, Ints]:
    """The places of the rows whose list and key may be wanted, by pair, and where each wanted pair's start and stop.

    Few rows are wanted, and a table of flags tells most of the others at a small part of a search's cost.
    A list's flags lie in a stretch of it that fits the processor's nearest cache.
    """
    mask, firsts = (1 << 14) - 1, 32 * offsets_of(np.bincount(wanted_lists, minlength=len(offsets) - 1))
    may_be_wanted = np.zeros(firsts[-1] + mask + 1, np.bool_)
    may_be_wanted[firsts[wanted_lists] + (wanted & mask)] = True
    slots = keys & mask
    slots += firsts[:-1].astype(np.int32).repeat(offsets[1:] - offsets[:-1])
    [places] = may_be_wanted.take(slots).nonzero()
    lists = np.concatenate([wanted_lists, offsets.searchsorted(places, "right") - 1])
    order = order_of([lists, keys := np.concatenate([wanted, keys[places]])])
    is_row, is_new = order >= len(wanted), is_first(lists[order]) | is_first(keys[order])
    rows_before = offsets_of(is_row)
    edges, pairs = np.append(rows_before[:-1][is_new], len(places)), np.empty(len(order), np.int64)
    pairs[order] = is_new.cumsum()
    return places[order[is_row] - len(wanted)], edges[pairs[: len(wanted)] - 1], edges[pairs[: len(wanted)]]
