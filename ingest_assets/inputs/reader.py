"""`Inputs`: what a model is given for a ranking, the same wherever it is asked for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import numpy as np

from ingest_assets.core.fields import MISSING, Totalled, all_totalled, history_fields, stored_fields
from ingest_assets.core.names import ATTRIBUTES_NAME, STORE_NAME, TOTALS_NAME
from ingest_assets.core.settings import Settings
from ingest_assets.inputs import attributes
from ingest_assets.inputs.attributes import DatasetAttributes
from ingest_assets.inputs.features import Features, Table
from ingest_assets.inputs.overlay import Held, Overlay
from ingest_assets.inputs.packing import DTYPES, IS_DATE, ITEM, TIME, TYPE
from ingest_assets.inputs.rankings import Rankings, day_starts
from ingest_assets.inputs.row_lists import Columns, Ints, RowLists
from ingest_assets.inputs.store import Rows, Store
from ingest_assets.inputs.totals import as_floats, as_keys, total_types, totals_of

Folders = Mapping[str, Sequence[Path]]  # of each output's partitions
CUSTOMER = "_customer"
HeldTotals = dict[Totalled, Held]
Tables = Mapping[Totalled, Table | None]


def joined(of_days: Iterable[Folders]) -> Folders:
    """Those that any of the days reads."""
    folders: dict[str, dict[Path, None]] = defaultdict(dict)
    for output, of_output in (item for each in of_days for item in each.items()):
        folders[output] |= dict.fromkeys(of_output)
    return {output: list(of_output) for output, of_output in folders.items()}


class Inputs:
    def __init__(self, settings: Settings, folders: Folders) -> None:
        """Maps all that it will read, so that nothing can be taken from it later."""

        def under(output: str, prefix: str) -> list[Path]:
            return [folder for folder in folders.get(output, ()) if folder.name.split(".", 2)[2].startswith(prefix)]

        self.settings, self.folders, self.history_fields = settings, folders, history_fields(settings)
        self.store = Store(folders.get(STORE_NAME, ()), {field.name: field.dtype for field in stored_fields(settings)})
        self.totals = {each: Store(under(TOTALS_NAME, each.name), total_types(each)) for each in all_totalled(settings)}
        self.attributes = [
            DatasetAttributes([each for each in settings.attributes if each.dataset == dataset], folder)
            for folder in folders.get(ATTRIBUTES_NAME, ())
            for dataset in [unquote(folder.name.split(".", 2)[2])]
        ]
        self._history_columns = [ITEM, TYPE, *(field.name for field in self.history_fields)]
        self._features = Features(settings)
        self._actions: Rows = self.store
        self._totals: Mapping[Totalled, Rows] = self.totals
        self._tables: Tables = {}

    def __getstate__(self) -> tuple[Settings, Folders]:
        """Another process maps the files for itself."""
        return self.settings, self.folders

    def __setstate__(self, state: tuple[Settings, Folders]) -> None:
        Inputs.__init__(self, *state)

    def _with(self, **changes: object) -> Self:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed

    def actions(self, rankings: Rankings, columns: Iterable[str], most: int | None = None) -> RowLists:
        """Each ranking's customer's actions from before its cut-off, newest first."""
        customers, since, cutoffs, store = rankings.customers, rankings.since, rankings.cutoffs, self._actions
        if not self._dates_wait:
            return store.read(customers, since, cutoffs, columns, most)
        midnights = day_starts(self.settings, cutoffs)
        room = None if most is None else most + store.count(customers, midnights, midnights + 1)
        actions = store.read(customers, since, cutoffs, {*columns, TIME, IS_DATE}, room)
        actions = actions.where(~actions[IS_DATE] | (actions[TIME] < midnights[actions.owners]))
        return actions if most is None else actions.head(most)

    @property
    def _dates_wait(self) -> bool:
        """An action with only a date lies at its day's start, and counts once that day has ended."""
        return self._actions.has_dates and self.settings.cutoff == "ranking"

    def histories(self, rankings: Rankings, length: int) -> RowLists:
        return self.actions(rankings, self._history_columns, length)

    def history_lengths(self, rankings: Rankings, length: int) -> Ints:
        if self._dates_wait:
            return self.actions(rankings, (), length).lengths
        return np.minimum(self._actions.count(rankings.customers, rankings.since, rankings.cutoffs), length)

    def of_ranking(self, ranking: Rankings, items: Ints, length: int) -> tuple[RowLists, Columns]:
        """`histories` and `of_items` for one ranking, whose actions are read once where the features need them all."""
        offsets = np.array([0, len(items)])
        if not self._features.read_all_actions:
            return self.histories(ranking, length), self.of_items(ranking, offsets, items)
        actions = self.actions(ranking, {*self._history_columns, *self._features.action_columns})
        latest = {name: actions[name][:length].copy() for name in self._history_columns}
        return RowLists(np.minimum(actions.offsets, length), latest), self.of_items(ranking, offsets, items, actions)

    def of_items(self, rankings: Rankings, offsets: Ints, items: Ints, actions: RowLists | None = None) -> Columns:
        """The attributes and the features of each ranking's items, as the store would hold them."""
        shown = RowLists(offsets, {ITEM: items})
        for dataset in self.attributes:
            lengths, moments = shown.lengths, attributes.before(rankings.cutoffs)
            if dataset.role == "item":
                shown.columns.update(dataset.held(items, moments.repeat(lengths)))
            else:
                of_customers = dataset.held(rankings.customers, moments)
                shown.columns.update({name: values.repeat(lengths) for name, values in of_customers.items()})
        values = shown.columns | self._features.of_customers(self._actions, rankings, shown, actions)
        for totalled, totals in self._totals.items():
            keys = as_keys(shown[ITEM if totalled.key == "item" else totalled.key])
            table = self._tables.get(totalled)
            values |= (
                table.of(keys) if table else self._features.of_totals(totalled, totals, rankings, keys, shown.owners)
            )
        return values

    def tables(self, ranking: Rankings, most_values: int) -> Tables:
        """The features without a customer, for every key. They are the same for all rankings of a day."""
        share = most_values // len(self._totals)
        return {key: self._features.table(key, totals, ranking, share) for key, totals in self._totals.items()}

    def with_tables(self, tables: Tables) -> Self:
        """For the rankings of the day that they were made for."""
        return self._with(_tables=tables)

    def unloaded(self, actions: Columns) -> Columns:
        """Those that the store lacks, with the attributes that held at their times. They have a CUSTOMER."""
        times = actions[TIME]
        if len(times) and self.store.segments and times.min() <= self.store.segments[0].extent.last:
            loaded = self.store.read(actions[CUSTOMER], times, times + 1, (TYPE, ITEM))
            owners, is_new = loaded.owners, np.ones(len(times), np.bool_)
            is_new[owners[(loaded[TYPE] == actions[TYPE][owners]) & (loaded[ITEM] == actions[ITEM][owners])]] = False
            actions = {name: values[is_new] for name, values in actions.items()}
        for dataset in (each for each in self.attributes if each.role == "item"):
            if names := self._names_in_use.intersection(field.name for field in dataset.fields):
                actions = actions | dataset.held(actions[ITEM], attributes.at(actions[TIME]), names)
        return actions

    @cached_property
    def _names_in_use(self) -> set[str]:
        return {*self.store.dtypes, *(name for totalled in self.totals for name in totalled if name)}

    def totals_of(self, unloaded: Columns) -> HeldTotals:
        totals = {}
        for totalled in self.totals:
            key, column = totalled
            keys, rows = as_keys(unloaded[ITEM if key == "item" else key]), {name: unloaded[name] for name in DTYPES}
            is_counted = np.full(len(keys), key == "item") | (keys != MISSING)
            if column:
                rows |= {field.name: unloaded[field.name] for field in self.history_fields} | {column: unloaded[column]}
                is_counted &= ~np.isnan(as_floats(unloaded[column]))
            held = Held.of(keys[is_counted], {name: values[is_counted] for name, values in rows.items()})
            days = day_starts(self.settings, held.rows[TIME])
            totals[totalled] = Held(*totals_of(held.keys, days, held.rows, column))
        return totals

    def including(self, unloaded: Columns, totals: Sequence[HeldTotals] = ()) -> Self:
        """As if these actions were loaded too. The features without a customer see only `totals`."""
        including = self._with()
        if len(unloaded[TIME]):
            rows = {name: unloaded[name] for name in self.store.dtypes}
            including._actions = Overlay(self.store, [Held.of(unloaded[CUSTOMER], rows)])
        if totals:
            including._totals = {
                key: Overlay(store, [each[key] for each in totals]) for key, store in self.totals.items()
            }
        return including
