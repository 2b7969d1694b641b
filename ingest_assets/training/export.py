"""`export`: flat Parquet for a tree model. It is written aside, and appears by one rename."""

import json
import os
import shutil
from collections import Counter
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from ingest_assets.core import arrays
from ingest_assets.core.names import ENRICHED
from ingest_assets.core.phrases import spans
from ingest_assets.core.progress import Progress
from ingest_assets.errors import UsageError
from ingest_assets.inputs.store import pieces_of
from ingest_assets.storage.partitions import flush
from ingest_assets.training.arguments import HomeLike
from ingest_assets.training.days import Day
from ingest_assets.training.epoch import Choice, Epoch
from ingest_assets.training.flat_rows import flat_rows
from ingest_assets.training.negatives import NegativeSampler
from ingest_assets.training.sources import TrainingSet, training_set
from ingest_assets.training.splits import split_days
from ingest_assets.training.vocabulary import Vocabulary, counted_items

PART_NAMES = {2: ("train", "test"), 3: ("train", "valid", "test")}
CELLS_AT_ONCE = 4_000_000


def export(
    home: HomeLike, target: Path, starts: list[date], negatives: int = 0, seed: int = 0, with_histories: bool = False
) -> dict[str, Any]:
    """Returns what export.json holds."""
    if len(starts) + 1 not in PART_NAMES:
        raise UsageError("--split: takes the first test day, or the first validation day and that")
    _require_absent(target)
    source = training_set(home)
    parts = dict(zip(PART_NAMES[len(starts) + 1], split_days(source, starts), strict=True))
    epoch = Epoch(source, Choice({day for days in parts.values() for day in days}, has_negatives=negatives > 0))
    sampler = NegativeSampler(_vocabulary(source, parts["train"]), negatives, seed) if negatives else None
    staged = target.with_name(f".{target.name}.partial")
    staged.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(staged / ".lock", blocking=False))
        except Timeout:
            raise UsageError(f"{target}: another export is writing it; choose another folder") from None
        stack.callback(shutil.rmtree, staged, ignore_errors=True)
        shutil.rmtree(folder := staged / "export", ignore_errors=True)
        described = {
            "commit": source.commit.id,
            "settings": source.commit.settings,
            "split": list(map(str, starts)),
            "negatives": negatives,
            "seed": seed,
            "histories": with_histories,
            "parts": _write_parts(epoch, parts, folder, sampler, with_histories),
        }
        (folder / "export.json").write_text(json.dumps(described, indent=1), encoding="utf-8")
        flush(*folder.rglob("*"), folder)
        _require_absent(target)
        folder.rename(target)
    return described


def _require_absent(target: Path) -> None:
    if os.path.lexists(target):
        raise UsageError(f"{target}: exists already, and an export never overwrites; name a new folder, or delete it")


def _vocabulary(source: TrainingSet, days: list[date]) -> Vocabulary:
    """Of the items that were acted on up to the last training day."""
    return Vocabulary(*counted_items(source, days[-1].__ge__), source.settings.item_ids)


def _write_parts(
    epoch: Epoch, parts: dict[str, list[date]], folder: Path, sampler: NegativeSampler | None, with_histories: bool
) -> dict[str, Any]:
    described, groups, stored = {}, 0, epoch.source.commit.days(ENRICHED)
    with Progress("export", sum(stored[day.dt].rows for day in epoch.days), "rankings") as progress:
        for name, days in parts.items():
            (folder / name).mkdir(parents=True)
            counts = Counter[str]()
            for day in (day for day in epoch.days if day.dt in days):
                file = folder / name / f"{day.dt}.parquet"
                counts.update(_write_day(epoch, day, file, sampler, with_histories, groups + counts["rankings"]))
                progress.advance(stored[day.dt].rows)
            if not counts["rows"]:
                raise UsageError(
                    f"--split: {name} would be empty, since the rankings of {spans(days)} are open for a label; "
                    "split earlier, or set `ends` for a dataset that delivers no more"
                )
            described[name], groups = {"days": list(map(str, days)), **counts}, groups + counts["rankings"]
    return described


def _write_day(
    epoch: Epoch, day: Day, file: Path, sampler: NegativeSampler | None, with_histories: bool, first_group: int
) -> Counter[str]:
    settings, counts, writer = day.source.settings, Counter[str](), None
    lists = settings.past_actions_count * (2 + len(settings.history_fields)) * with_histories
    width, negatives = 10 + len(settings.feature_columns) + lists, sampler.count if sampler else 0
    with closing(day), ExitStack() as stack:
        for block in day.blocks():
            average = block.examples // len(block.places) + 1 + negatives
            for piece in pieces_of(np.full(len(block.places), average * width), CELLS_AT_ONCE):
                places = block.places[piece]
                rankings, beside = day.rows(places, with_histories)
                if (is_erased := epoch.erased(arrays.filled(rankings["customer_id"], "int64", 0))) is not None:
                    rankings, beside = day.rows(places[~is_erased], with_histories)
                rows = flat_rows(day, rankings, beside, sampler, with_histories, first_group + counts["rankings"])
                writer = writer or stack.enter_context(pq.ParquetWriter(file, rows.schema, compression="zstd"))
                writer.write_table(rows)
                counts.update(rankings=len(rankings), rows=len(rows), sampled=len(rankings) * negatives)
    return counts
