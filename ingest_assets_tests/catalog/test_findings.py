"""Each check that warns, passing and failing."""

from ingest_assets.catalog.findings import all_findings, files_are_readable
from ingest_assets.events.clean_events import files_do_not_overlap, no_rows_behind_watermark, other_event_types
from ingest_assets.events.raw_events import files_arrive_in_order
from ingest_assets.history.enriched_impressions import lookback_is_covered
from ingest_assets.readme_tables.output import columns_match_readme
from ingest_assets_tests.events.rows import january, view

README = ("# Fish", "## Schema", "- id (integer): The key.", "- name (string): Its name.")


def messages(found):
    return [finding.message for finding in found]


def test_tidy_files_pass_every_check(shop):
    shop.put_events("events/a.csv", view(2, 2))
    shop.put_events("events/b.csv", view(1, 1))
    shop.put("fish/README.md", *README)
    shop.put("fish/a.csv", "id,name", "1,cod")
    shop.load()
    shop.put_events("events/c.csv", view(2, 2, "10:00:01"))
    shop.put(
        "impressions/a.csv", "dt,ranking_id,customer_id,item_id,is_order", "2024-01-03,r,1,9,1", "2024-01-03,r,1,8,0"
    )
    assert all_findings(shop.load().plan) == []


def test_files_are_readable(shop):
    shop.put("events/refused.csv", "x,y", "1,2")
    shop.put("waiting.csv", "x,y", "1,2")
    shop.put_events("events/dayless.csv", view(1, 1), "never,view,1,1", "1999-01-01,view,1,1")
    found = files_are_readable.find(shop.run().plan)
    assert [(*finding.files, finding.rows) for finding in found] == [
        ("events/refused.csv", 0),
        ("waiting.csv", 0),
        ("events/dayless.csv", 2),
    ]


def test_a_file_that_arrives_out_of_order_and_its_late_rows(shop):
    shop.put_events("events/new.csv", view(3, 1))
    shop.load()
    shop.put_events("events/old.csv", view(1, 2), view(3, 3), view(4, 4))
    plan = shop.load().plan
    [finding] = files_arrive_in_order.find(plan)
    assert finding.files == ["events/old.csv", "events/new.csv"]
    assert finding.days == january(1, 3, 4)
    for policy, effect in (("restate", "loaded, and"), ("hold", "held, and")):
        shop.configure(late_rows=policy)
        [finding] = no_rows_behind_watermark.find(shop.load().plan)
        assert (finding.files, finding.days, finding.rows) == (["events/old.csv"], january(1, 3), 2)
        assert effect in finding.message


def test_files_do_not_overlap(shop):
    shop.put_events("events/a.csv", view(1, 1), view(2, 2))
    shop.put_events("events/b.csv", view(1, 3), view(2, 2))
    shop.put("clicks/a.csv", "customer_id,item_id,dt", "1,4,2024-01-02")
    shop.put("clicks/b.csv", "customer_id,item_id,dt", "1,4,2024-01-02", "1,5,2024-01-02")
    plan = shop.load().plan
    assert [finding.days for finding in files_do_not_overlap.find(plan)] == [january(2)] * 2
    assert messages(files_do_not_overlap.find(plan)) == [
        "events/b.csv shares 1 row with events/a.csv on 2024-01-02: loaded once",
        "clicks/b.csv shares 1 row with clicks/a.csv on 2024-01-02: kept, as they have a date but no time",
    ]


def test_lookback_is_covered(shop):
    shop.put_events("events/a.csv", *(view(day, 1) for day in (1, 2, 3, 5)))
    shop.put("previous_orders/a.csv", "customer_id,config_id,order_date", *(f"1,1,{d}" for d in january(1, 3, 5, 7)))
    shop.put_rankings("impressions/a.csv", *((day, "r", 1, [9]) for day in january(4, 6, 7)))
    shop.load()

    def warnings(day, **settings):
        shop.configure(impressions_date=january(day)[0], **settings)
        return messages(lookback_is_covered.find(shop.plan))

    gap = "events is usually daily, but has nothing on 2024-01-04"
    assert warnings(4) == []
    assert warnings(6) == [gap]
    assert warnings(7) == [
        "2024-01-07: incomplete, since events reaches only 2024-01-05; rebuilt when the rest arrives",
        gap,
    ]
    for setting, value in (("actions_lookback_days", 364), ("actions_start_date", "2023-06-01")):
        assert warnings(4, **{setting: value}) == [f"{setting} makes histories reach back less than a year"]


def test_columns_match_readme(shop):
    shop.put("fish/README.md", *README)
    shop.put("fish/extra.csv", "id,name,fins", "1,cod,3")
    shop.put("fish/good.csv", "id,name", "2,eel")
    shop.put("fish/rejected.csv", "id,name", "3,ray", "x,dab")
    extra, rejected = columns_match_readme.find(shop.load().plan)
    assert (extra.files, rejected.files, rejected.rows) == (["fish/extra.csv"], ["fish/rejected.csv"], 1)
    assert "fins" in extra.message
    assert rejected.message == "fish/rejected.csv: 1 bad cell; see `rejects`"


def test_events_that_are_kept_but_are_no_actions_are_counted(shop):
    shop.put_events("events/a.csv", view(1, 1), "2024-01-01,view,x,1", "2024-01-01,like,1,1", "2024-01-02,like,1,1")
    plan = shop.load().plan
    assert messages(found for found in all_findings(plan) if found.files) == ["events/a.csv: 1 bad cell; see `rejects`"]
    assert other_event_types(plan) == {"like": 2}


def test_an_appended_version_overlaps_the_earlier_one(shop):
    shop.configure('[datasets.events]\non_change = "append"')
    shop.put_events("events/a.csv", view(1, 1))
    shop.load()
    shop.put_events("events/a.csv", view(1, 1), view(2, 2))
    assert messages(files_do_not_overlap.find(shop.load().plan)) == [
        "events/a.csv shares 1 row with its earlier version on 2024-01-01: loaded once"
    ]
