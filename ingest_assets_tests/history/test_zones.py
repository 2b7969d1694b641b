from datetime import UTC, date, datetime, time, timedelta

import pytest

from ingest_assets.core.zones import zone_named
from ingest_assets.defs.daily_assets import daily_partitions
from ingest_assets.defs.scope import Scope
from ingest_assets.serving import Histories


@pytest.mark.parametrize(
    ("zone", "day", "histories"),
    [
        ("America/Vancouver", date(2026, 12, 1), "stored"),  # hosts' rules and DuckDB's differ in age
        ("Africa/Casablanca", date(2026, 12, 1), "on_read"),
        ("America/Havana", date(2024, 11, 3), "on_read"),  # midnight comes twice
    ],
)
def test_a_day_starts_at_one_instant_in_cleaning_views_and_serving(shop, zone, day, histories):
    shop.configure(
        day_time_zone=zone,
        histories=histories,
        features={"mine": {"by": "customer"}},
        labels={"clicked": {"of": "click", "within": "1h"}},
    )
    start = datetime.combine(day, time.min, zone_named(zone)).astimezone(UTC)
    minutes_of_item = {1: -90, 2: -1, 3: 0, 4: 59, 5: 60, 6: 600}
    clicks = [(start + timedelta(minutes=minutes), "view", item, 7) for item, minutes in minutes_of_item.items()]
    shop.put_rows("events/a.csv", "event_time,event_type,product_id,user_id", clicks)
    shown = [(day, 1, 7, item) for item in minutes_of_item]
    shop.put_rows("impressions/a.csv", "dt,ranking_id,customer_id,item_id", shown)
    shop.load()

    assert shop.column(f"select item_id from actions where dt < '{day}' order by 1") == [1, 2]
    assert shop.rows("select distinct actions[:3], mine_all from training_examples") == [([2, 1, 0], 2)]
    assert shop.column("select item_id from training_examples where label_clicked order by 1") == [3, 4]
    assert Histories(shop.root).get([7], day)["actions"][0, :3].tolist() == [2, 1, 0]


def test_today_is_always_a_day_that_dagster_has(shop, monkeypatch):
    """At this instant, Vancouver's date depends on the age of the rules."""
    now = datetime(2026, 12, 1, 7, 30, tzinfo=UTC)

    class Then(datetime):
        @staticmethod
        def now(zone):
            return now.astimezone(zone)

    shop.configure(day_time_zone="America/Vancouver", first_day="2026-11-01")
    monkeypatch.setattr("ingest_assets.core.zones.datetime", Then)
    partitions = daily_partitions(Scope(shop.home))
    assert partitions.get_partition_keys(now)[-1] == str(shop.home.today())
