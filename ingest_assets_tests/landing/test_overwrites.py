"""A file that is saved over a loaded one, and a retraction that must outlast its path."""

import pytest

from ingest_assets.landing.repair import repair_ledger


def views(*times):
    """The item is the hour and minute."""
    return [f"2025-01-{time},view,{time[3:].replace(':', '')},7" for time in times]


LOADED = ("02 14:00", "02 14:01", "02 14:02", "02 14:03")


@pytest.mark.parametrize(
    "times",
    [
        ("02 15:00", "02 15:03"),
        ("02 14:02", "03 09:00", "03 10:00"),
        ("02 13:00", "03 09:00", "03 10:00"),
        ("01 14:00", "01 14:03"),
        ("02 14:00",),
    ],
    ids=["next hour", "a straggler", "an early straggler", "an older export", "cut short"],
)
def test_another_export_under_the_same_name_is_refused_until_it_is_reloaded(shop, times):
    shop.put_events("events/latest.csv", *views(*LOADED))
    shop.load()
    shop.put_events("events/latest.csv", *views(*times))
    assert shop.run().failed
    assert shop.items() == [1400, 1401, 1402, 1403]
    message = shop.message("events/latest.csv")
    for words in (f"spans 2025-01-{times[0]}", "2025-01-02 14:00:00 to 2025-01-02 14:03:00", "`reload`", '"append"'):
        assert words in message
    shop.load(("reload", "events/latest.csv"))
    assert len(shop.items()) == len(times)


@pytest.mark.parametrize(
    ("times", "said"),
    [
        ((*LOADED, "03 09:00"), "0 rows left, and 1 came"),
        (LOADED[1:], "1 row left, and 0 came"),
        (("02 13:59", *LOADED[1:]), "1 row left, and 1 came"),
    ],
)
def test_a_corrected_or_longer_file_loads_and_the_run_counts_the_change(shop, times, said):
    shop.put_events("events/a.csv", *views(*LOADED))
    shop.load()
    shop.put_events("events/a.csv", *views(*times))
    [attempt] = shop.load().attempts
    assert (attempt.is_notable, attempt.message) == (True, f"replaced its earlier version: {said}")
    assert len(shop.items()) == len(times)


def test_rankings_are_compared_by_when_they_were_shown(shop):
    header = "shown_at,ranking_id,customer_id,item_id,is_order"
    shop.put("impressions/latest.csv", header, "2025-01-02 14:00,a,7,1,true")
    shop.load()
    shop.put("impressions/latest.csv", header, "2025-01-02 15:00,b,7,1,true")
    assert shop.run().failed
    assert shop.column("select ranking_id from impressions") == ["a"]


def test_a_rotated_log_loses_nothing_and_is_not_refused(shop):
    shop.put_events("events/log.csv", *views(*LOADED))
    shop.load()
    (shop.inbox / "events/log.csv").rename(shop.inbox / "events/log_1.csv")
    shop.put_events("events/log.csv", *views("02 15:00"))
    shop.load()
    assert shop.items() == [1400, 1401, 1402, 1403, 1500]


@pytest.mark.parametrize("purge", [False, True])
@pytest.mark.parametrize("new_name", ["a_old.csv", "z_old.csv"])
@pytest.mark.parametrize("takes_its_name", [False, True])
def test_a_retraction_follows_its_file_to_another_name(shop, purge, new_name, takes_its_name):
    shop.put_events("events/m.csv", *views("02 14:00"))
    shop.load()
    shop.load(("retract", "events/m.csv", purge))
    (shop.inbox / "events/m.csv").rename(shop.inbox / "events" / new_name)
    if takes_its_name:
        shop.put_events("events/m.csv", *views("02 15:00"))
    shop.load()
    assert (shop.items(), shop.statuses()[f"events/{new_name}"]) == ([1500] * takes_its_name, "retracted")
    assert len(shop.copies()) == takes_its_name + (not purge)
    shop.load(("reload", f"events/{new_name}"))
    assert shop.items() == [1400] + [1500] * takes_its_name


def test_a_purge_outlasts_a_lost_ledger(shop):
    shop.put_events("events/a.csv", *views("02 14:00"))
    shop.put_events("events/b.csv", *views("02 15:00"))
    shop.load()
    shop.load(("retract", "events/a.csv", True))
    shop.plan.ledger.file.unlink()
    repair_ledger(shop.home)
    shop.load()
    assert (shop.items(), shop.statuses()["events/a.csv"], len(shop.copies())) == ([1500], "retracted", 1)


def test_retract_names_the_duplicate_that_keeps_the_rows(shop):
    for name in "ab":
        shop.put_events(f"events/{name}.csv", *views("02 14:00"))
    shop.load()
    [warning] = shop.load(("retract", "events/a.csv")).warnings
    assert "events/b.csv" in warning and shop.items() == [1400]
    assert shop.load(("retract", "events/b.csv")).warnings == shop.items() == []
