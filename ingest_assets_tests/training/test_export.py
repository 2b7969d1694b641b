import json
import subprocess
import sys
from datetime import date

import pytest

from ingest_assets.core import sql
from ingest_assets.errors import UsageError
from ingest_assets.training import split
from ingest_assets.training.export import export
from ingest_assets_tests.examples.market import Market
from ingest_assets_tests.shop import Shop

pytestmark = pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")
MARKET, TEST_DAY = Market.random(1, cutoff="ranking"), date(2024, 3, 8)
KILLED = """
import datetime, os, pathlib, sys
from ingest_assets.training import export
export.flush = lambda *paths: os._exit(9)
export.export(sys.argv[1], pathlib.Path(sys.argv[2]), [datetime.date(2024, 3, 8)])
"""


@pytest.fixture(scope="module", params=["stored", "on_read"])
def home(tmp_path_factory, request):
    MARKET.more_settings["histories"] = request.param
    return MARKET.stock(Shop(tmp_path_factory.mktemp("exported")))


def test_each_part_but_the_last_loses_the_days_that_the_longest_label_looks_ahead(shop):
    shop.configure('[labels]\na = { of = "order", within = "25h" }\nb = { of = "click", within = "1h" }')
    shop.put_rankings("impressions/b.csv", *((f"2025-01-{day:02}", "r", 7, [1]) for day in range(5, 14)))
    shop.load()
    assert [[day.day for day in part] for part in split(shop.root, "2025-01-08", date(2025, 1, 12))] == [
        [3, 4, 5],
        [8, 9],
        [12, 13],
    ]
    for days, message in (
        (["2025-01-05"], "before 2025-01-05, less the 2 days"),
        (["2025-02-01"], "from 2025-02-01 on"),
        ([], "rising order"),
    ):
        with pytest.raises(UsageError, match=message):
            split(shop.root, *days)


@pytest.mark.parametrize("with_histories", [False, True])
def test_the_rows_are_the_closed_training_examples_and_their_negatives(home, tmp_path, with_histories):
    described = export(home.root, tmp_path / "out", [TEST_DAY], negatives=1, seed=3, with_histories=with_histories)
    assert json.loads((tmp_path / "out/export.json").read_text()) == described
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    exported = f"read_parquet({sql.literal(tmp_path / 'out/*/*.parquet')}, filename = true)"
    lists = "" if with_histories else "exclude (actions, action_types, history_price)"
    view = f"select * {lists} from training_examples where label_bought is not null and label_clicked is not null"
    own = f'select * exclude (is_sampled, "group", filename) from {exported} where not is_sampled'
    assert [row[:2] for row in home.rows(f"describe {own}")] == [row[:2] for row in home.rows(f"describe {view}")]
    assert home.rows(f"{own} order by all") == home.rows(f"{view} order by all")
    assert home.rows(f"select distinct filename like '%/test/%', dt >= '{TEST_DAY}' from {exported} order by 1") == [
        (False, False),
        (True, True),
    ]
    groups = home.column(f"""select "group" from {exported} order by dt, file_row_number""")
    assert groups == [number // 4 for number in range(sum(part["rows"] for part in described["parts"].values()))]

    oracle = MARKET.oracle
    rankings, names = {each.id: each for each in oracle.rankings}, list(oracle.inputs(oracle.rankings[0], 1))
    sampled = home.rows(
        f"select ranking_id, item_id, label_bought, {', '.join(names)} from {exported} where is_sampled"
    )
    assert len(sampled) == len(groups) // 4
    for ranking, item, label, *values in sampled:
        assert (label, item in dict(rankings[ranking].items)) == (False, False)
        assert dict(zip(names, values, strict=True)) == pytest.approx(oracle.inputs(rankings[ranking], item))


def test_it_appears_whole_or_not_at_all_and_never_overwrites(home, tmp_path):
    target = tmp_path / "out"
    assert subprocess.run([sys.executable, "-c", KILLED, home.root, target], check=False).returncode == 9
    with pytest.raises(UsageError, match="test would be empty"):
        export(home.root, target, [date(2024, 3, 11)])
    assert list(tmp_path.iterdir()) == []
    done, again = (home.command("export", target, "--split", TEST_DAY) for _ in range(2))
    assert (done.returncode, "train: " in done.stdout, again.returncode) == (0, True, 2), done
    assert "never overwrites" in again.stderr
