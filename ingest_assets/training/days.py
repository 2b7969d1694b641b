"""One day of a training set, from which any rankings can be read by their place."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ingest_assets.core import arrays
from ingest_assets.core.fields import history_fields
from ingest_assets.core.names import ENRICHED
from ingest_assets.inputs.arrays import Batch, history_arrays
from ingest_assets.inputs.ranking_files import CELLS_IN_A_ROW_GROUP, RowGroups
from ingest_assets.inputs.row_lists import Ints, RowLists
from ingest_assets.inputs.store import pieces_of
from ingest_assets.training.arrays import list_lengths, of_items, of_rankings, stored_histories
from ingest_assets.training.sources import TrainingSet
from ingest_assets.training.vocabulary import Vocabulary


class IncompleteDayWarning(UserWarning):
    """A day's histories may lack their newest actions, because a dataset doesn't reach their last day."""


class Block(NamedTuple):
    """Neighbouring rankings, which are read together. They are cut by count, so no file's layout shows in a batch."""

    places: Ints
    examples: int


@dataclass(frozen=True)
class InMemory:
    """Some rankings in memory."""

    rankings: Batch
    items: RowLists
    histories: RowLists


class Day:
    def __init__(self, source: TrainingSet, dt: date, history_length: int, vocabulary: Vocabulary | None) -> None:
        self.source, self.dt, self.history_length, self.vocabulary = source, dt, history_length, vocabulary
        self._files = source.hold(source.commit.parts[ENRICHED][str(dt)])

    @cached_property
    def _groups(self) -> RowGroups:
        return self._files.open()

    def blocks(self) -> list[Block]:
        """Reads only the labels, which are a bit for each example."""
        if not self._files.files:
            return []
        with self.source.reading():
            leaf = ["impressions.list.element.is_order"]
            labels = (file.read_row_group(number, leaf, use_threads=False)[0] for file, number in self._groups.groups)
            counts = np.concatenate([np.empty(0, np.int64), *map(list_lengths, labels)])
        places, cells = np.arange(len(counts)), np.maximum(counts, self.source.settings.past_actions_count)
        return [Block(places[piece], int(counts[piece].sum())) for piece in pieces_of(cells, CELLS_IN_A_ROW_GROUP)]

    def read(self, places: Ints) -> InMemory:
        """They ascend, and lie close together."""
        settings, encode = self.source.settings, self.vocabulary.encode if self.vocabulary else None
        start, stop = (int(places[0]), int(places[-1]) + 1) if len(places) else (0, 0)
        with self.source.reading():
            table = self._groups.rows(start, stop)
        self._files.release()
        table = table if len(table) == len(places) else table.take(arrays.integers(places - start))
        fields, items = history_fields(settings), of_items(table)
        histories = stored_histories(table, settings.past_actions_count, fields).head(self.history_length)
        if encode:
            items.columns["item_id"] = encode(items["item_id"])
        return InMemory(of_rankings(table), items, history_arrays(histories, fields, encode))

    def close(self) -> None:
        vars(self).pop("_groups", None)
        self._files.release()
