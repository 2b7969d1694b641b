"""Trains a small sequence ranker on a home's earlier days, and compares it with two baselines on the later ones.

    pip install torch
    python examples/train_ranker.py HOME

Each side orders every test ranking's items and negatives. Rankings with no positive are left out.
"""

import argparse
import sys
from collections.abc import Callable
from datetime import date
from itertools import pairwise
from pathlib import Path

import duckdb
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from ingest_assets.errors import UsageError
from ingest_assets.training import StaleDayError, Vocabulary, split
from ingest_assets.training.torch import RankingDataset

TOP, WIDTH, BATCH_SIZE, LEARNING_RATE = 10, 32, 64, 0.003

Batch = dict[str, Tensor]


def ranking_of(offsets: Tensor) -> Tensor:
    """For each element of a flat array, the ranking that it belongs to."""
    return torch.repeat_interleave(offsets.diff())


def sums(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, groups, values)


def places_in_histories(batch: Batch) -> tuple[Tensor, Tensor]:
    """Each action's place, from 0; and for each item, that of its latest action, or infinity."""
    of_actions, of_items = ranking_of(batch["action_offsets"]), ranking_of(batch["item_offsets"])
    places = (torch.arange(len(of_actions)) - batch["action_offsets"][of_actions]).float()
    pairs = torch.cat([of_actions, of_items]) << 32 | torch.cat([batch["actions"], batch["item_id"]])
    keys, which = pairs.unique(return_inverse=True)
    latest = torch.full((len(keys),), torch.inf).scatter_reduce(0, which[: len(places)], places, "amin")
    return places, latest[which[len(places) :]]


class Ranker(nn.Module):
    """An item's score is its match with the history, plus what a small network makes of its features."""

    def __init__(self, vocabulary: Vocabulary, features: list[str]) -> None:
        super().__init__()
        self.features, self.counts = features, torch.tensor([0, 0, *vocabulary.counts])
        self.items, self.types, self.places = (nn.Embedding(rows, WIDTH) for rows in (len(vocabulary), 128, 64))
        for embedding in (self.items, self.types, self.places):
            nn.init.normal_(embedding.weight, std=0.05)
        self.attend = nn.Sequential(nn.Dropout(0.2), nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1))
        self.project = nn.Sequential(nn.Dropout(0.2), nn.Linear(WIDTH, WIDTH))
        self.judge = nn.Sequential(nn.Linear(2 * (len(features) + 2), WIDTH), nn.GELU(), nn.Linear(WIDTH, 1))

    def forward(self, batch: Batch) -> Tensor:
        """The score of each of the batch's items."""
        (places, latest), count = places_in_histories(batch), len(batch["dt"])
        owners, vectors = ranking_of(batch["action_offsets"]), self.items(batch["actions"])
        # Actions come newest first. Recent places get an embedding each, and older ones share.
        context = self.types(batch["action_types"].long()) + self.places((2 * torch.log2(places + 1)).long())
        attention = nn.functional.softplus(self.attend(vectors + context))
        tastes = self.project(sums(attention * vectors, owners, count) / (1 + sums(attention, owners, count)))
        match = (tastes[ranking_of(batch["item_offsets"])] * self.items(batch["item_id"])).sum(1)

        columns = [self.counts[batch["item_id"]], latest, *(batch[name] for name in self.features)]
        values = torch.stack([column.float() for column in columns], 1)
        scaled = values.nan_to_num(0, 0, 0).asinh() / 4
        return match + self.judge(torch.cat([scaled, values.isfinite()], 1))[:, 0]


def loss_of(scores: Tensor, batch: Batch, target: str) -> Tensor:
    """A softmax of each positive against its ranking's other items and negatives. Rankings weigh alike."""
    rankings, is_positive = ranking_of(batch["item_offsets"]), batch[target]
    rivals = sums(scores.double().exp() * ~is_positive, rankings, len(batch["dt"])).clamp(min=1e-30).log()
    losses = nn.functional.softplus(rivals[rankings] - scores)[is_positive]
    return (losses / torch.bincount(rankings[is_positive])[rankings[is_positive]]).sum()


def train(model: Ranker, dataset: RankingDataset, target: str, epochs: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    for epoch in range(epochs):
        dataset.set_epoch(epoch)
        total, rankings = 0.0, 0
        for batch in DataLoader(dataset, batch_size=None):
            loss = loss_of(model(batch), batch, target)
            optimizer.zero_grad()
            (loss / BATCH_SIZE).backward()
            optimizer.step()
            total, rankings = total + loss.item(), rankings + len(batch["dt"])
        print(f"Epoch {epoch + 1}: loss {total / rankings:.3f}", file=sys.stderr)
    model.eval()


def ndcg_and_recall(scores: np.ndarray, is_positive: np.ndarray) -> tuple[float, float]:
    # Ties are broken by chance, since a ranking's own items come before its negatives.
    order = np.lexsort([np.random.default_rng(len(scores)).random(len(scores)), -scores])
    hits, gains = np.flatnonzero(is_positive[order[:TOP]]), 1 / np.log2(np.arange(TOP) + 2)
    return gains[hits].sum() / gains[: is_positive.sum()].sum(), len(hits) / is_positive.sum()


@torch.no_grad()
def evaluate(dataset: RankingDataset, target: str, sides: dict[str, Callable[[Batch], Tensor]]) -> None:
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}
    for batch in DataLoader(dataset, batch_size=None):
        is_positive, spans = batch[target].numpy(), [slice(*ends) for ends in pairwise(batch["item_offsets"].tolist())]
        for name, side in sides.items():
            scores = side(batch).numpy()
            results[name] += [ndcg_and_recall(scores[at], is_positive[at]) for at in spans if is_positive[at].any()]
    if not (count := min(map(len, results.values()))):
        sys.exit(f"No ranking of the test days has {target}.")
    print(f"{count:,} rankings, judged by {target}. Means and standard errors:")
    print(f"{'':28}{f'NDCG@{TOP}':18}Recall@{TOP}")
    for name, rows in results.items():
        figures = zip(np.mean(rows, axis=0), np.std(rows, axis=0) / count**0.5, strict=True)
        print(f"{name:28}" + "   ".join(f"{mean:.4f} ± {error:.4f}" for mean, error in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("home", type=Path)
    parser.add_argument("--test-from", type=date.fromisoformat, help="the first test day (default: the last fifth)")
    parser.add_argument("--target", help="is_order or a label's column (default: the first label, else is_order)")
    parser.add_argument("--negatives", type=int, default=50)
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    with duckdb.connect(options.home / "warehouse" / "catalog.duckdb", read_only=True) as catalog:
        days = [day for (day,) in catalog.sql("select dt from days where enriched_rows > 0 order by dt").fetchall()]
        declared = """select column_name from duckdb_columns()
            where table_name = ? and column_index > 5 and data_type <> 'VARCHAR' order by column_index"""
        labels, features = (
            [name for (name,) in catalog.execute(declared, [view]).fetchall()]
            for view in ("example_labels", "example_features")
        )
    earlier, later = split(options.home, options.test_from or days[len(days) * 4 // 5])
    target, vocabulary = options.target or [*labels, "is_order"][0], Vocabulary.build(options.home, before=later[0])
    common = {"vocabulary": vocabulary, "negatives": options.negatives, "batch_size": BATCH_SIZE, "seed": options.seed}
    print(f"Training on {earlier[0]} to {earlier[-1]}, with {len(vocabulary.counts):,} items.")
    torch.manual_seed(options.seed)
    model = Ranker(vocabulary, features)
    train(model, RankingDataset(options.home, days=earlier, shuffle=True, **common), target, options.epochs)

    def popular(batch: Batch) -> Tensor:
        return model.counts[batch["item_id"]].double()

    def recent(batch: Batch) -> Tensor:
        """Index 1 is any unknown item, so it says nothing."""
        return 1e15 * (batch["item_id"] > 1) / (1 + places_in_histories(batch)[1].double()) + popular(batch)

    sides = {"Most popular": popular, "Most recent, then popular": recent, "The sequence ranker": model}
    evaluate(RankingDataset(options.home, days=later, **common), target, sides)


if __name__ == "__main__":
    try:
        main()
    except (UsageError, StaleDayError, duckdb.Error) as error:
        sys.exit(str(error))
