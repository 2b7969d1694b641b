"""Trains LightGBM's ranker on an export of a home, with and without its features, and compares it with two baselines.

    pip install lightgbm
    python examples/train_trees.py HOME

Each side orders every test ranking's items and negatives. Rankings with no positive are left out.
"""

import argparse
import json
import subprocess
import sys
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import lightgbm
import numpy as np
import pandas as pd

TOP = 10
# What every side knows with no declared feature: how popular an item was, and the days since the customer acted on it.
ROWS = """
    with popular as (select item_id, count(*) as popularity from actions where dt < $before group by all)
    select
        examples.*,
        coalesce(popularity, 0) as popularity,
        examples.dt - actions.dt as recency,
        hash("group", examples.item_id) as chance
    from read_parquet($files) as examples
    left join popular on examples.item_id = popular.item_id
    asof left join actions
        on examples.customer_id = actions.customer_id and examples.item_id = actions.item_id
        and examples.dt > actions.dt
    where examples.dt >= $since
    order by "group", chance
"""


def read_part(catalog: duckdb.DuckDBPyConnection, folder: Path, target: str, span: dict[str, date]) -> pd.DataFrame:
    """In a random order within each ranking, so that no side gains from a tie."""
    rows = catalog.execute(ROWS, {"files": f"{folder}/*.parquet", **span}).df()
    rows = rows.assign(target=rows[target].fillna(False).astype(int))
    return rows[rows.groupby("group")["target"].transform("any")].reset_index(drop=True)


def fit_and_score(train: pd.DataFrame, test: pd.DataFrame, columns: list[str], seed: int) -> np.ndarray:
    texts = [name for name in columns if not pd.api.types.is_numeric_dtype(train[name])]
    types = dict.fromkeys(columns, float) | {name: pd.CategoricalDtype(train[name].dropna().unique()) for name in texts}
    test = test.assign(**{name: test[name].where(test[name].isin(types[name].categories)) for name in texts})
    rows = lightgbm.Dataset(train[columns].astype(types), train["target"], group=train.groupby("group").size())
    options = {"objective": "lambdarank", "learning_rate": 0.05, "num_leaves": 15, "seed": seed, "verbose": -1}
    return lightgbm.train(options, rows, num_boost_round=150).predict(test[columns].astype(types))


def ndcg_and_recall(test: pd.DataFrame, scores: np.ndarray) -> pd.DataFrame:
    """For each ranking."""
    groups, gains = test["group"], 1 / np.log2(np.arange(TOP) + 2)
    places = pd.Series(scores).groupby(groups).rank(method="first", ascending=False)
    hits, wanted = test["target"] * (places <= TOP), test["target"].groupby(groups).sum()
    gained = (hits / np.log2(places + 1)).groupby(groups).sum()
    best = gains.cumsum()[np.minimum(wanted, TOP) - 1]
    return pd.DataFrame({"ndcg": gained / best, "recall": hits.groupby(groups).sum() / wanted})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("home", type=Path)
    parser.add_argument("--test-from", type=date.fromisoformat, help="the first test day (default: the last fifth)")
    parser.add_argument("--train-from", type=date.fromisoformat, default=date.min, help="to fit fewer days in memory")
    parser.add_argument("--target", help="is_order or a label's column (default: the first label, else is_order)")
    parser.add_argument("--negatives", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    catalog = duckdb.connect(options.home / "warehouse" / "catalog.duckdb", read_only=True)
    days = [day for (day,) in catalog.sql("select dt from days where enriched_rows > 0 order by dt").fetchall()]
    split = options.test_from or days[len(days) * 4 // 5]
    with TemporaryDirectory() as scratch:
        folder, command = Path(scratch, "export"), [sys.executable, "-m", "ingest_assets", "--home", options.home]
        choices = [f"--split={split}", f"--negatives={options.negatives}", f"--seed={options.seed}"]
        if status := subprocess.run([*command, "export", folder, *choices], check=False).returncode:
            sys.exit(status)
        settings = json.loads((folder / "export.json").read_text())["settings"]
        target = options.target or next((f"label_{name}" for name in settings.get("labels", ())), "is_order")
        span = {"since": options.train_from, "before": split}
        train, test = (read_part(catalog, folder / part, target, span) for part in ("train", "test"))
    if train.empty or test.empty:
        sys.exit(f"The training days and the test days each need a ranking in which {target} is true.")

    has_features = catalog.sql("from duckdb_views() where view_name = 'example_features'").fetchall()
    features = catalog.table("example_features").columns[5:] if has_features else []
    sides = {
        "Most popular": test["popularity"].to_numpy(float),
        "Most recent, then popular": 1e15 / test["recency"].astype(float).fillna(np.inf) + test["popularity"],
        "Trees without features": fit_and_score(train, test, ["popularity", "recency"], options.seed),
    }
    if features:
        sides["Trees with features"] = fit_and_score(train, test, ["popularity", "recency", *features], options.seed)
    print(f"{test['group'].nunique():,} rankings from {split} on, judged by {target}. Means and standard errors:")
    print(f"{'':28}{f'NDCG@{TOP}':18}Recall@{TOP}")
    for name, scores in sides.items():
        figures = ndcg_and_recall(test, np.asarray(scores, float))
        print(f"{name:28}" + "   ".join(f"{figures[each].mean():.4f} ± {figures[each].sem():.4f}" for each in figures))


if __name__ == "__main__":
    try:
        main()
    except duckdb.Error as error:
        sys.exit(str(error))
