"""One pass over the chosen days of one commit. All that can be wrong is found as it is made."""

import warnings
from collections.abc import Iterator
from datetime import date

import numpy as np
from numpy.typing import NDArray

from ingest_assets.core.names import ENRICHED
from ingest_assets.core.phrases import spans
from ingest_assets.errors import UsageError
from ingest_assets.inputs.arrays import Batch
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.storage.erasure_list import CurrentErasures, ErasureList
from ingest_assets.training.cutting import Cutting
from ingest_assets.training.days import Day, IncompleteDayWarning
from ingest_assets.training.sources import TrainingSet
from ingest_assets.training.vocabulary import Vocabulary, require_id_kind


class Epoch:
    def __init__(
        self, source: TrainingSet, cutting: Cutting, days: set[date] | None, vocabulary: Vocabulary | None
    ) -> None:
        self.source, self.cutting, settings = source, cutting, source.settings
        require_id_kind(vocabulary, settings.item_ids)
        chosen = choose_days(source, days)
        if incomplete := set(chosen).intersection(source.commit.incomplete_days):
            message = f"{spans(incomplete)}: incomplete, since not every action dataset reaches the end of the lookback"
            warnings.warn(message, IncompleteDayWarning, stacklevel=4)
        with source.reading():
            self.days = [Day(source, day, settings.past_actions_count, vocabulary) for day in chosen]
        self._erasures = CurrentErasures(source.root) if source.root else None

    def __iter__(self) -> Iterator[Batch]:
        for day in self.days:
            for batch in self.cutting.batches_of(day, self._erased):
                # Shards that must keep in step need every batch, even one that an erasure has emptied.
                if len(batch["dt"]) or self.cutting.equal_batches:
                    yield batch

    def _erased(self, customers: Ints) -> NDArray[np.bool_] | None:
        erasures = self._erasures.now() if self._erasures else ErasureList()
        if erasures.customers_digest in ("", self.source.commit.erased_under):
            return None
        distinct, which = np.unique(customers, return_inverse=True)
        kind = self.source.settings.customer_ids
        return np.array([erasures.holds_stored(customer, kind) for customer in distinct.tolist()], np.bool_)[which]


def choose_days(source: TrainingSet, wanted: set[date] | None) -> list[date]:
    source.require(ENRICHED, lambda day: wanted is None or day in wanted)
    available = source.commit.days(ENRICHED)
    if not available:
        raise UsageError(f"{source.name} has no enriched days; load events or impressions with `ingest-assets run`")
    if absent := (wanted or set()).difference(available):
        raise UsageError(f"days: {source.name} has no enriched impressions on {spans(absent)}, only {spans(available)}")
    return sorted(wanted or available)
