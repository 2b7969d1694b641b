"""One day of a training set, from which any rankings can be read by their place."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ingest_assets.core import arrays
from ingest_assets.core.clock import day_start, microseconds
from ingest_assets.core.fields import history_fields
from ingest_assets.core.names import ENRICHED, FEATURES_NAME, LABELS_NAME
from ingest_assets.inputs.arrays import Batch, history_arrays, item_arrays
from ingest_assets.inputs.ranking_files import CELLS_IN_A_ROW_GROUP, RowGroups, rankings_in
from ingest_assets.inputs.reader import Inputs
from ingest_assets.inputs.row_lists import Ints, RowLists
from ingest_assets.inputs.store import pieces_of
from ingest_assets.training.arrays import (
    flags_of,
    list_lengths,
    of_items,
    of_rankings,
    stored_histories,
    stored_numbers,
)
from ingest_assets.training.example_files import ExampleFiles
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


@dataclass(frozen=True)
class DayOptions:
    """What is wanted of each ranking."""

    history_length: int
    labels: Sequence[str]
    vocabulary: Vocabulary | None
    inputs: Inputs | None  # where some of it is not stored


class Day:
    def __init__(self, source: TrainingSet, dt: date, options: DayOptions) -> None:
        self.source, self.dt, self.options, settings = source, dt, options, source.settings
        self.history_length, parts = options.history_length, source.commit.parts
        self._files = source.hold(parts[ENRICHED][str(dt)])
        self._labels = [settings.labels[name].column(name).name for name in options.labels]
        beside = {LABELS_NAME: self._labels, FEATURES_NAME: [column.name for column in settings.feature_columns]}
        self._beside = [
            ExampleFiles(source.hold(parts[name][str(dt)]), columns) for name, columns in beside.items() if columns
        ]
        self._has_kept_columns = bool(settings.kept_columns(of_rankings=True))

    @cached_property
    def _groups(self) -> RowGroups:
        return self._files.open()

    def blocks(self) -> list[Block]:
        """Of the rankings that are open for no label. It reads little more than a bit for each example."""
        if not self._files.files:
            return []
        columns = ["impressions.list.element.is_order", *(["shown_at"] if self._labels else [])]
        with self.source.reading():
            tables = [file.read_row_group(number, columns, use_threads=False) for file, number in self._groups.groups]
        counts = np.concatenate([np.empty(0, np.int64), *(list_lengths(table[0]) for table in tables)])
        is_closed = np.ones(len(counts), np.bool_)
        if self._labels and tables:
            start = microseconds(day_start(self.source.settings, self.dt))
            shown_at = np.concatenate([arrays.filled(table["shown_at"], "int64", start) for table in tables])
            is_closed = shown_at <= min(
                microseconds(self.source.commit.closed_until[name]) for name in self.options.labels
            )
        cells = np.maximum(counts, self.source.settings.past_actions_count)
        blocks = (np.flatnonzero(is_closed[piece]) + piece.start for piece in pieces_of(cells, CELLS_IN_A_ROW_GROUP))
        return [Block(places, int(counts[places].sum())) for places in blocks if len(places)]

    def rows(self, places: Ints, with_histories: bool = True) -> tuple[pa.Table, dict[str, pa.Array]]:
        """These rankings, which ascend and lie close together, and their items' labels and features."""
        start, stop = (int(places[0]), int(places[-1]) + 1) if len(places) else (0, 0)
        with self.source.reading():
            names = [name for name in self._groups.schema.names if with_histories or not is_of_histories(name)]
            table = self._groups.rows(start, stop, names)
            self._files.release()
            table = table if len(table) == len(places) else table.take(arrays.integers(places - start))
            return table, {name: values for files in self._beside for name, values in files.rows_of(table).items()}

    def histories(self, table: pa.Table) -> RowLists:
        settings = self.source.settings
        if settings.histories == "stored":
            return stored_histories(table, settings.past_actions_count, history_fields(settings)).head(
                self.history_length
            )
        assert self.options.inputs
        return self.options.inputs.histories(rankings_in(settings, self.dt, table), self.history_length)

    def read(self, blocks: list[Ints]) -> Iterator[InMemory]:
        """The rankings at each of these lists of places. A published file has one buffer, and so one reader."""
        with ThreadPoolExecutor(1 if self.source.filesystem else 2) as pool:
            ahead = deque[Future[InMemory]]()
            for places in blocks:
                ahead.append(pool.submit(self._in_memory, places))
                if len(ahead) > 2:
                    yield ahead.popleft().result()
            yield from (each.result() for each in ahead)

    def _in_memory(self, places: Ints) -> InMemory:
        table, beside = self.rows(places)
        settings, vocabulary = self.source.settings, self.options.vocabulary
        encode = vocabulary.encode if vocabulary else None
        items = of_items(table, self.source.commit.has_is_order, self._has_kept_columns)
        items.columns.update({name: flags_of(beside.pop(name)) for name in self._labels})
        items.columns.update(item_arrays(settings, {name: stored_numbers(values) for name, values in beside.items()}))
        if encode:
            items.columns["item_id"] = encode(items["item_id"])
        return InMemory(
            of_rankings(table), items, history_arrays(self.histories(table), history_fields(settings), encode)
        )

    def close(self) -> None:
        vars(self).pop("_groups", None)
        for files in self._beside:
            files.close()
        self._files.release()


def is_of_histories(name: str) -> bool:
    return name in ("actions", "action_types") or name.startswith("history_")
