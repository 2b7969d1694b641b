"""`Inputs`: what a model is given for a ranking, the same wherever it is asked for."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ingest_assets.core.fields import history_fields, stored_fields
from ingest_assets.core.names import STORE_NAME
from ingest_assets.core.settings import Settings
from ingest_assets.inputs.packing import IS_DATE, ITEM, TIME, TYPE
from ingest_assets.inputs.rankings import Rankings, day_starts
from ingest_assets.inputs.row_lists import RowLists
from ingest_assets.inputs.store import Store

Folders = Mapping[str, Sequence[Path]]  # of each output's partitions


class Inputs:
    def __init__(self, settings: Settings, folders: Folders) -> None:
        """Maps all that it will read, so that nothing can be taken from it later."""
        self.settings, self.history_fields = settings, history_fields(settings)
        self.store = Store(folders.get(STORE_NAME, ()), {field.name: field.dtype for field in stored_fields(settings)})

    def actions(self, rankings: Rankings, columns: Iterable[str], most: int | None = None) -> RowLists:
        """Each ranking's customer's actions from before its cut-off, newest first."""
        customers, since, cutoffs, store = rankings.customers, rankings.since, rankings.cutoffs, self.store
        if not (store.has_dates and self.settings.cutoff == "ranking"):
            return store.read(customers, since, cutoffs, columns, most)
        # An action with only a date lies at its day's start, and counts once that day has ended.
        midnights = day_starts(self.settings, cutoffs)
        room = None if most is None else most + store.count(customers, midnights, midnights + 1)
        actions = store.read(customers, since, cutoffs, {*columns, TIME, IS_DATE}, room)
        actions = actions.where(~actions[IS_DATE] | (actions[TIME] < midnights[actions.owners]))
        return actions if most is None else actions.head(most)

    def histories(self, rankings: Rankings, length: int) -> RowLists:
        return self.actions(rankings, [ITEM, TYPE, *(field.name for field in self.history_fields)], length)
