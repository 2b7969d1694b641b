"""Trains a small sequence ranker on a home's earlier days, and compares it with two baselines on the later ones.

    pip install torch
    python examples/train_ranker.py HOME

Each side picks 20 items from the whole vocabulary for every test ranking that has an order.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from datetime import date
from itertools import pairwise
from pathlib import Path

import duckdb
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ingest_assets.errors import UsageError
from ingest_assets.training import StaleDayError, Vocabulary, ranking_batches

TOP, WIDTH, BATCH_SIZE, NEGATIVES, LEARNING_RATE = 20, 32, 64, 200, 0.003
FIRST_ITEM = 2  # after padding and the unknown item

Batch = dict[str, NDArray]
Recommender = Callable[[Batch], list[list[int]]]


def ranking_of(offsets: NDArray) -> Tensor:
    """For each element of a flat array, the ranking that it belongs to."""
    return torch.repeat_interleave(torch.from_numpy(np.diff(offsets)))


def sums(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, groups, values)


class Ranker(nn.Module):
    """An item's score is its popularity, its match with the history, and what its own past actions add."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.size = len(vocabulary)
        self.items, self.types, self.places = (nn.Embedding(rows, WIDTH) for rows in (self.size, 128, 64))
        for embedding in (self.items, self.types, self.places):
            nn.init.normal_(embedding.weight, std=0.05)
        self.popularity = nn.Parameter(torch.tensor(np.log([1, 1, *vocabulary.counts]), dtype=torch.float32))
        self.encode = nn.Sequential(nn.Dropout(0.2), nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 2))
        self.project = nn.Sequential(nn.Dropout(0.2), nn.Linear(WIDTH, WIDTH))

    def read_histories(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """A vector for each ranking, and the ascending keys of its history's items with a bonus for each."""
        offsets, items = torch.from_numpy(batch["action_offsets"]), torch.from_numpy(batch["actions"]).long()
        rankings, count = ranking_of(batch["action_offsets"]), len(offsets) - 1
        # Actions come newest first. Recent places get an embedding each, and older ones share.
        places = (2 * torch.log2(torch.arange(len(items)) - offsets[rankings] + 1.0)).long()
        vectors = self.items(items)
        context = self.types(torch.from_numpy(batch["action_types"]).long()) + self.places(places)
        attention, repeat = nn.functional.softplus(self.encode(vectors + context)).unbind(1)
        tastes = sums(attention[:, None] * vectors, rankings, count) / (1 + sums(attention, rankings, count))[:, None]
        keys, which = torch.unique(rankings * self.size + items, return_inverse=True)
        return self.project(tastes), keys, torch.log1p(20 * sums(repeat, which, len(keys)))

    def forward(self, batch: Batch) -> Tensor:
        """The score of each of the batch's items."""
        tastes, keys, bonuses = self.read_histories(batch)
        rankings, items = ranking_of(batch["item_offsets"]), torch.from_numpy(batch["item_id"]).long()
        scores = self.popularity[items] + (tastes[rankings] * self.items(items)).sum(1)
        is_repeat = torch.isin(wanted := rankings * self.size + items, keys)
        return scores.index_put((is_repeat,), bonuses[torch.searchsorted(keys, wanted[is_repeat])], accumulate=True)

    @torch.no_grad()
    def recommend(self, batch: Batch) -> list[list[int]]:
        tastes, keys, bonuses = self.read_histories(batch)
        scores = self.popularity + tastes @ self.items.weight.T
        scores.view(-1)[keys] += bonuses
        return (scores[:, FIRST_ITEM:].topk(min(TOP, self.size - FIRST_ITEM)).indices + FIRST_ITEM).tolist()


def loss_of(scores: Tensor, batch: Batch, chances: Tensor) -> Tensor:
    """A sampled softmax: each ordered item against its ranking's other items and negatives. Rankings weigh alike."""
    rankings, count = ranking_of(batch["item_offsets"]), len(batch["dt"])
    items, is_order, is_sampled = (torch.from_numpy(batch[name]) for name in ("item_id", "is_order", "is_sampled"))
    # A negative that is seldom drawn stands for many like it.
    weights = torch.where(is_sampled, 1 / chances[items.long()], 1) * ~is_order
    rivals = sums(weights * scores.double().exp(), rankings, count).clamp(min=1e-30).log()
    losses = nn.functional.softplus(rivals[rankings] - scores)[is_order]
    return (losses / torch.bincount(rankings[is_order])[rankings[is_order]]).sum()


def train(home: Path, days: list[date], vocabulary: Vocabulary, epochs: int, seed: int) -> Ranker:
    torch.manual_seed(seed)
    model, random = Ranker(vocabulary), np.random.default_rng(seed)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    negatives, weights = min(NEGATIVES, len(vocabulary) // 4), vocabulary.counts**0.75
    chances = torch.tensor([1, 1, *(1 - (1 - weights / weights.sum()) ** negatives)])
    for epoch in range(1, epochs + 1):
        start, total, rankings = time.perf_counter(), 0.0, 0
        options = {"batch_size": BATCH_SIZE, "shuffle": True, "seed": int(random.integers(2**32))}
        for batch in ranking_batches(home, days=days, vocabulary=vocabulary, negatives=negatives, **options):
            loss = loss_of(model(batch), batch, chances)
            optimizer.zero_grad()
            (loss / BATCH_SIZE).backward()
            optimizer.step()
            total, rankings = total + loss.item(), rankings + len(batch["dt"])
        print(f"Epoch {epoch}: loss {total / rankings:.3f}, {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return model.eval()


def baselines(vocabulary: Vocabulary) -> dict[str, Recommender]:
    popular = list(range(FIRST_ITEM, len(vocabulary))[:TOP])  # indexes follow falling counts

    def recent(batch: Batch) -> list[list[int]]:
        """Filled up with popular items."""
        histories = (history[history >= FIRST_ITEM].tolist() for history in cut(batch, "actions", "action_offsets"))
        return [list(dict.fromkeys(history + popular))[:TOP] for history in histories]

    return {"Most popular": lambda batch: [popular] * len(batch["dt"]), "Most recent": recent}


def cut(batch: Batch, name: str, offsets: str) -> Iterator[NDArray]:
    return (batch[name][start:stop] for start, stop in pairwise(batch[offsets]))


def recall_and_ndcg(picked: list[int], ordered: NDArray) -> tuple[float, float]:
    """An ordered item that the vocabulary lacks counts as a miss."""
    wanted = len(set(ordered[ordered >= FIRST_ITEM])) + np.count_nonzero(ordered < FIRST_ITEM)
    hits, gains = np.flatnonzero(np.isin(picked, ordered)), 1 / np.log2(np.arange(TOP) + 2)
    return len(hits) / wanted, gains[hits].sum() / gains[:wanted].sum()


def evaluate(home: Path, days: list[date], vocabulary: Vocabulary, sides: dict[str, Recommender]) -> None:
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}
    for batch in ranking_batches(home, days=days, batch_size=BATCH_SIZE, vocabulary=vocabulary):
        labelled = zip(cut(batch, "item_id", "item_offsets"), cut(batch, "is_order", "item_offsets"), strict=True)
        orders = [items[is_order] for items, is_order in labelled]
        for name, recommend in sides.items():
            pairs = zip(recommend(batch), orders, strict=True)
            results[name] += [recall_and_ndcg(picked, ordered) for picked, ordered in pairs if len(ordered)]
    if not (count := min(map(len, results.values()))):
        sys.exit("No ranking of the test days has an order.")
    print(f"{count:,} rankings with an order. Means, with their standard errors:")
    print(f"{'':14}{f'Recall@{TOP}':18}NDCG@{TOP}")
    for name, rows in results.items():
        figures = zip(np.mean(rows, axis=0), np.std(rows, axis=0) / count**0.5, strict=True)
        print(f"{name:14}" + "   ".join(f"{mean:.4f} ± {error:.4f}" for mean, error in figures))


def enriched_days(home: Path) -> list[date]:
    with duckdb.connect(home / "warehouse" / "catalog.duckdb", read_only=True) as catalog:
        return [day for (day,) in catalog.sql("select dt from days where enriched_rows > 0 order by dt").fetchall()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("home", type=Path)
    parser.add_argument("--test-from", type=date.fromisoformat, help="the first test day (default: the last fifth)")
    parser.add_argument("--test-to", type=date.fromisoformat, default=date.max, help="the last test day")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    days = [day for day in enriched_days(options.home) if day <= options.test_to]
    split = sum(day < options.test_from for day in days) if options.test_from else len(days) * 4 // 5
    earlier, later = days[:split], days[split:]
    if not (earlier and later):
        sys.exit(f"There are {len(earlier)} days to train on and {len(later)} to test on; each needs at least one.")
    vocabulary = Vocabulary.build(options.home, before=later[0])
    print(f"Training on {earlier[0]} to {earlier[-1]}, with {len(vocabulary) - FIRST_ITEM:,} items.")
    model = train(options.home, earlier, vocabulary, options.epochs, options.seed)
    print(f"Testing on {later[0]} to {later[-1]}.")
    evaluate(options.home, later, vocabulary, {**baselines(vocabulary), "Ranker": model.recommend})


if __name__ == "__main__":
    try:
        main()
    except (UsageError, StaleDayError, duckdb.Error) as error:
        sys.exit(str(error))
