import runpy
import sys
from pathlib import Path

import pytest

from ingest_assets_tests.shop import Shop

torch = pytest.importorskip("torch", reason="the example needs PyTorch, which is an extra")
torch.set_num_threads(1)  # beside other workers, its threads would mostly wait for each other
EXAMPLE = Path(__file__).parents[2] / "examples" / "train_ranker.py"


@pytest.mark.slow
def test_the_ranker_learns_what_follows_an_item_and_the_baselines_do_not(tmp_path, monkeypatch, capsys):
    shop = Shop(tmp_path)
    # Whoever has viewed item N orders item 100 + N. On the test day one of them orders a new item instead.
    shop.put_events("events/a.csv", *(f"2025-01-01 10:00,view,{customer % 40},{customer}" for customer in range(400)))
    shop.put_events("events/b.csv", *(f"2025-01-01 10:00,view,{100 + item},999" for item in range(40)))
    rows = [
        (f"2025-01-0{day}", "r", customer, 777 if (day, customer) == (3, 0) else 100 + customer % 40, True)
        for day in (2, 3)
        for customer in range(400)
    ]
    shop.put_rows("impressions/a.csv", "dt,ranking_id,customer_id,item_id,is_order", rows)
    shop.load()
    monkeypatch.setattr(sys, "argv", ["", str(shop.root), "--epochs", "40", "--negatives", "20"])
    with pytest.warns(UserWarning, match="incomplete"):
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    ndcg = {line[:28].strip(): float(line[28:34]) for line in capsys.readouterr().out.splitlines()[-3:]}
    assert max(ndcg["Most popular"], ndcg["Most recent, then popular"]) < 0.3 < 0.95 < ndcg["The sequence ranker"]
