from datetime import date

import pytest

from ingest_assets.history import enrichment
from ingest_assets.training import Vocabulary
from ingest_assets_tests import sabotage


@pytest.mark.parametrize(
    ("fault", "message", "enriched"),
    [
        (sabotage.lose_clean_rows, "clean_events, 2025-01-02: 2 raw rows, but 0 clean", ["r1", "r2"]),
        (sabotage.lose_an_extracted_row, "clicks_extract, 2025-01-02: 1 rows, but clean_events has 2", ["r1", "r2"]),
        (
            sabotage.misplace_an_action,
            "enriched_impressions, 2025-01-02: the histories of 1 sampled customer",
            ["r1", "r3"],
        ),
    ],
)
def test_a_day_that_fails_is_not_published_and_the_others_are(shop, monkeypatch, fault, message, enriched):
    sabotage.fill(shop)
    with monkeypatch.context() as patch:
        fault(patch)
        report = shop.run()
    assert [error[: len(message)] for error in report.errors] == [message]
    assert shop.histories() == {ranking: sabotage.HISTORIES[ranking] for ranking in enriched}
    assert date(2025, 1, 2) in shop.column("select dt from days where not current")
    assert {11, 12, 31, 32} <= set(shop.column("select item_id from actions"))

    shop.load()
    assert shop.histories() == sabotage.HISTORIES


def test_a_missing_ranking_outside_the_sample_is_caught_by_the_count(shop, monkeypatch):
    shop.put_rankings("impressions/a.csv", *(("2025-01-01", f"r{n}", n, [1]) for n in range(5)))
    enrich = enrichment.with_histories
    monkeypatch.setattr("ingest_assets.history.verification.sampled_customers", lambda *_: [4])
    monkeypatch.setattr(enrichment, "with_histories", lambda *arguments: enrich(*arguments).slice(1))
    assert shop.run().errors == ["enriched_impressions, 2025-01-01: 4 rows, but there are 5 rankings to enrich"]
    assert shop.histories() == {}


def test_a_day_is_never_enriched_from_stale_days(shop):
    sabotage.fill(shop)
    report = shop.run(first=date(2025, 1, 3))
    assert report.errors == [
        "enriched_impressions, 2025-01-03: needs actions for 2025-01-01 to 2025-01-02; "
        "clean_events for 2025-01-01 to 2025-01-02, which is stale; build that first"
    ]
    assert shop.histories() == {}


def test_other_extract_has_no_day_of_only_built_in_actions(shop):
    shop.put_events("events/a.csv", "2025-01-01 10:00,view,1,7", "2025-01-02 10:00,wish,2,7")
    shop.load()
    shop.configure(action_types={"wish": 4})
    shop.load()
    assert [day.name for day in (shop.home.warehouse / "other_extract").iterdir()] == ["dt=2025-01-02"]
    assert shop.rows("select item_id, action_type from actions order by 1") == [(1, 1), (2, 4)]


def test_an_extract_with_no_rows_has_no_file(shop):
    shop.put_events("events/a.csv", "2025-01-01 10:00,view,1,7", "2025-01-02 10:00,search,1,7")
    shop.load()
    folders = ("carts_extract", "clicks_extract", "actions")
    assert [len(list((shop.home.warehouse / name).rglob("*.parquet"))) for name in folders] == [0, 1, 1]
    assert (shop.rows("from carts_extract"), len(Vocabulary.build(shop.root, before="2025-02-01"))) == ([], 3)
