"""One pass over the chosen days of one commit. All that can be wrong is found as it is made."""

import warnings
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest_assets.core.clock import day_start
from ingest_assets.core.names import ENRICHED, FEATURES_NAME, LABELS_NAME
from ingest_assets.core.phrases import listed, spans
from ingest_assets.core.settings import Settings
from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.inputs.arrays import Batch
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.storage.erasure_list import CurrentErasures, ErasureList
from ingest_assets.training.arguments import HomeLike, at_least
from ingest_assets.training.cutting import Cutting
from ingest_assets.training.days import Day, DayOptions, IncompleteDayWarning
from ingest_assets.training.sources import TrainingSet, latest_commit, training_set
from ingest_assets.training.vocabulary import Vocabulary, require_id_kind

MOST_HISTORY_LENGTH = 10_000


class Choice(NamedTuple):
    """Of a loader's arguments, those that say what is read."""

    days: set[date] | None = None
    vocabulary: Vocabulary | None = None
    labels: Iterable[str] | str | None = None
    history_length: int | None = None
    has_negatives: bool = False


class Epoch:
    def __init__(self, source: TrainingSet, choice: Choice) -> None:
        self.source, settings = source, source.settings
        require_id_kind(choice.vocabulary, settings.item_ids)
        labels, chosen = _labels(settings, choice.labels), choose_days(source, choice.days)
        for output in (FEATURES_NAME, *([LABELS_NAME] if labels or choice.labels is None else [])):
            source.require(output, set(chosen).__contains__)
        if incomplete := set(chosen).intersection(source.commit.incomplete_days):
            message = f"{spans(incomplete)}: incomplete, since not every action dataset reaches the end of the lookback"
            warnings.warn(message, IncompleteDayWarning, stacklevel=4)
        if still_open := [name for name in labels if source.commit.closed_until[name] < day_start(settings, chosen[0])]:
            message = f"{spans(chosen)}: left out, since the label {still_open[0]} is open; `labels` chooses others"
            warnings.warn(message, IncompleteDayWarning, stacklevel=4)
        needs_inputs = settings.histories == "on_read" or (choice.has_negatives and settings.feature_columns)
        inputs = source.inputs(chosen[-1]) if needs_inputs else None
        self.options = DayOptions(_history_length(settings, choice.history_length), labels, choice.vocabulary, inputs)
        with source.reading():
            self.days = [Day(source, day, self.options) for day in chosen]
        self._erasures = CurrentErasures(source.root) if source.root else None

    def batches(self, cutting: Cutting, skip: int) -> Iterator[Batch]:
        """Raises at once if there are fewer than `skip`."""
        counts = (len(cutting.cut(day)[1]) for day in self.days)
        days, left = list(self.days), skip
        while left and (count := next(counts, None)) is not None and count <= left:
            days.pop(0).close()
            left -= count
        if left and not days:
            raise UsageError(f"skip: this shard has only {skip - left:,} batches; start the next epoch, with skip=0")
        return (
            batch
            for day in days
            for batch in cutting.batches_of(day, self.erased, left if day is days[0] else 0)
            # Shards that must keep in step need every batch, even one that an erasure has emptied.
            if len(batch["dt"]) or cutting.equal_batches
        )

    def erased(self, customers: Ints) -> NDArray[np.bool_] | None:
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


def epoch_of(home: HomeLike, commit: str | None, snapshot: str | None, choice: Choice) -> Epoch:
    source = training_set(home, commit, snapshot)
    try:
        return Epoch(source, choice)
    except StaleDayError:
        # An erasure may end the newest commit between reading it and mapping its files.
        if not source.is_newest or latest_commit(home) == source.commit.id:
            raise
    return epoch_of(home, commit, snapshot, choice)


def _labels(settings: Settings, wanted: Iterable[str] | str | None) -> list[str]:
    names = set(settings.labels if wanted is None else [wanted] if isinstance(wanted, str) else wanted)
    if unknown := names - settings.labels.keys():
        raise UsageError(f"labels: {unknown.pop()!r} is not in [labels], which has {listed(settings.labels) or 'none'}")
    return [name for name in settings.labels if name in names]


def _history_length(settings: Settings, wanted: int | None) -> int:
    stored = settings.past_actions_count
    length = stored if wanted is None else at_least(1, "history_length", wanted)
    if length > stored and settings.histories == "stored":
        raise UsageError(
            f"history_length: the stored histories have only {stored:,} actions; "
            'set histories = "on_read", or raise past_actions_count, and `run`'
        )
    if length > max(stored, MOST_HISTORY_LENGTH):
        raise UsageError(f"history_length: must be at most {max(stored, MOST_HISTORY_LENGTH):,}")
    return length
