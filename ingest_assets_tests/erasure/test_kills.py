import subprocess
import sys
from datetime import date

import pytest

from ingest_assets.build.snapshot import make_snapshot
from ingest_assets.training import batches
from ingest_assets_tests.erasure.search import places_holding
from ingest_assets_tests.shop import Shop, treat_files_as_large

GONE = 987654321987


@pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")
@pytest.mark.slow
def test_after_a_kill_at_any_step_nobody_else_loses_a_row_and_the_next_run_finishes(shop, monkeypatch):
    treat_files_as_large(monkeypatch)
    shop.put(
        "events/a.csv",
        "event_time,event_type,product_id,user_id,user_session",
        *(f"2025-01-01 10:00:00,view,{item},{who},s" for item, who in enumerate([7, GONE, 8])),
    )
    shop.load()
    make_snapshot(shop.home, "before", date.min, date.max)
    (shop.inbox / "events/a.csv").unlink()
    shop.load()
    program = "ingest_assets_tests.erasure.interrupted_erasure"
    subprocess.run([sys.executable, "-m", program, shop.root, str(GONE)], check=True)

    first, *killed = map(Shop, sorted(shop.root.parent.glob("erasing-*")))
    first.load()
    assert first.items() == [0, 1, 2], "killed before the request was recorded"
    assert len(killed) > 15
    for each in killed:
        each.load()
        assert each.rows("select product_id, user_id, _line from raw_events order by all") == [
            ("0", "7", 2),
            ("2", "8", 4),
        ]
        assert each.rows("select rows_appended, rows_erased from files") == [(2, 1)]
        frozen = [customer for batch in batches(each.root, snapshot="before") for customer in batch["customer_id"]]
        assert (sorted(frozen), places_holding(each.root, GONE)) == ([7, 8], [])
        assert '"rankings_erased": 1' in (each.home.snapshots / "before/snapshot.json").read_text()
