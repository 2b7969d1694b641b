from datetime import date

import dagster as dg
import pytest

from ingest_assets.planning.output import dailies_of
from ingest_assets_tests import sabotage
from ingest_assets_tests.defs.conftest import Deployment, checks_of, shown
from ingest_assets_tests.examples.market import Market, assert_equal, examples_in
from ingest_assets_tests.shop import DAILY_ASSETS, Shop

pytestmark = pytest.mark.slow

THREE_DAYS = date(2025, 1, 1), date(2025, 1, 3)


def test_the_public_names(deployment):
    repository = deployment.definitions.get_repository_def()
    graph = repository.asset_graph
    parents = {
        key.to_user_string(): {p.to_user_string() for p in graph.get(key).parent_keys}
        for key in graph.get_all_asset_keys()
    }
    assert parents == {
        "landed_files": set(),
        "readme_tables": {"landed_files"},
        "raw_events": {"landed_files"},
        "clean_events": {"raw_events"},
        **{f"{name}_extract": {"clean_events"} for name in ("clicks", "carts", "orders")},
        "actions": {"clicks_extract", "carts_extract", "orders_extract"},
        "impressions": {"landed_files", "clean_events"},
        "enriched_impressions": {"actions", "impressions"},
        "training_set_status": {"landed_files", "enriched_impressions"},
    }
    jobs = {"land_files", "load_tables", "full_load", "daily_increment", "reload_file", "retract_file"}
    assert jobs <= set(repository.job_names)
    assert {(key.name, graph.get_check_spec(key).blocking) for key in graph.asset_check_keys} == {
        ("days_look_usual", False),
        ("files_are_readable", False),
        ("files_arrive_in_order", False),
        ("files_do_not_overlap", False),
        ("no_rows_behind_watermark", False),
        ("rows_are_accounted_for", True),
        ("extract_matches_clean_events", True),
        ("histories_match_actions", True),
        ("lookback_is_covered", False),
        ("columns_match_readme", False),
        ("rows_have_customers", False),
        ("training_set_is_usable", False),
        ("datasets_are_fresh", False),
        ("erasures_are_applied", False),
        ("rankings_are_whole", False),
        *((f"{noun}_are_current", False) for noun in ("days", "tables", "outputs")),
    }


def test_full_load_lands_builds_and_describes_a_range(deployment, shop):
    sabotage.fill(shop)
    result = deployment.launch("full_load", (date(2025, 1, 1), date(2025, 1, 4)))
    assert shop.histories() == sabotage.HISTORIES
    failed = [name for (_, name), check in checks_of(result).items() if not check.passed]
    assert (len(checks_of(result)), failed) == (25, ["training_set_is_usable"])
    overlap = checks_of(result)["clean_events", "files_do_not_overlap"].metadata
    assert {name: entry.value for name, entry in overlap.items()} == {
        "checked": "No event is in more than one file.",
        "days_checked": 3,
        "stale_days": 0,
        "files_checked": 1,
        "rows_checked": 6,
    }
    for asset in set(DAILY_ASSETS) - {"carts_extract", "orders_extract"}:
        rows = 1 if "impressions" in asset else 2
        assert [day["dagster/row_count"] for _, day in sorted(shown(result, asset).items())] == [rows, rows, rows, 0]
    enriched = shown(result, "enriched_impressions")
    assert (enriched["2025-01-01"]["share_without_history"], enriched["2025-01-03"]["history_length_max"]) == (1, 4)
    assert enriched["2025-01-03"]["preview"].records[0].data["actions"] == "[22, 21, 12, 11, …]"
    assert shown(result, "raw_events")["2025-01-03"]["preview"].records[0].data["event_time"] == "2025-01-03 10:00"
    page = deployment.page("actions")
    assert (page["dagster/row_count"], len(page["preview"].records), page["state"]) == (2, 2, "built")
    for output in dailies_of(shop.plan):
        versions = {day: event.tags["dagster/data_version"] for day, event in deployment.events(output.name).items()}
        fingerprints = {str(day): manifest.fingerprint for day, manifest in shop.plan[output].all_current.items()}
        without_rows = (1, 2, 3, 4) if output.name in ("carts_extract", "orders_extract") else (4,)
        assert versions == fingerprints | {f"2025-01-0{day}": "no_rows" for day in without_rows}

    again = deployment.launch("full_load", THREE_DAYS, assets=["actions"])
    assert {day["state"] for day in shown(again, "actions").values()} == {"skipped: already current"}
    assert any("Skipped 2025-01-01 to 2025-01-03" in e.user_message for e in deployment.instance.all_logs(again.run_id))


def test_warning_checks_name_days_files_and_counts(deployment, shop):
    shop.configure(first_day="2025-01-01", actions_lookback_days=30, previews=True)
    shop.put_events("events/new.csv", "2025-01-02 10:00,view,2,7")
    shop.load()
    shop.put_events("events/old.csv", "2025-01-01 10:00,view,1,7", "2025-01-02 10:00,view,2,7", "never,view,3,7")
    shop.put_rankings("impressions/a.csv", ("2025-01-03", "r", 7, [1]))
    result = deployment.launch("full_load", THREE_DAYS)
    assert shop.histories() == {"r": [2, 1]}
    failed = {
        name: [getattr(check.metadata.get(key), "value", None) for key in ("days", "files", "rows")]
        for (_, name), check in checks_of(result).items()
        if not check.passed and check.severity.value == "WARN"
    }
    assert failed == {
        "files_are_readable": [None, "events/old.csv", 1],
        "files_arrive_in_order": ["2025-01-01 to 2025-01-02", "events/old.csv, events/new.csv", 0],
        "files_do_not_overlap": ["2025-01-02", "events/new.csv, events/old.csv", 1],
        "no_rows_behind_watermark": ["2025-01-01 to 2025-01-02", "events/old.csv", 2],
        "lookback_is_covered": ["2025-01-03", None, 0],
        "training_set_is_usable": [None, None, 0],
    }
    assert shown(result, "landed_files")[None]["sample_rejects"].records[0].data["value"] == "never"


@pytest.mark.parametrize(
    ("fault", "asset", "name"),
    [
        (sabotage.lose_clean_rows, "clean_events", "rows_are_accounted_for"),
        (sabotage.lose_an_extracted_row, "clicks_extract", "extract_matches_clean_events"),
        (sabotage.misplace_an_action, "enriched_impressions", "histories_match_actions"),
    ],
)
def test_a_blocking_check_fails_the_run_and_names_the_day(deployment, shop, monkeypatch, fault, asset, name):
    sabotage.fill(shop)
    fault(monkeypatch)
    result = deployment.launch("full_load", THREE_DAYS)
    check = checks_of(result)[asset, name]
    assert (result.success, check.passed, check.severity.value) == (False, False, "ERROR")
    assert check.metadata["days"].value == sabotage.BAD_DAY
    assert sorted(shown(result, asset)) == ["2025-01-01", "2025-01-03"]
    assert shop.column(f"select distinct dt::varchar from {asset} order by 1") == ["2025-01-01", "2025-01-03"]


def test_one_day_with_its_upstream_builds_just_what_it_lacks(deployment, shop):
    sabotage.fill(shop)
    shop.put_events("events/later.csv", "2025-01-04 10:00,view,41,7")
    assert deployment.launch("full_load", partition_key="2025-01-03").success
    assert shop.histories() == {"r3": sabotage.HISTORIES["r3"]}
    assert sorted(deployment.events("actions")) == ["2025-01-01", "2025-01-02", "2025-01-03"]
    assert list(deployment.events("impressions")) == list(deployment.events("enriched_impressions")) == ["2025-01-03"]


def test_enriching_alone_names_the_stale_days(deployment, shop):
    sabotage.fill(shop)
    deployment.launch("land_files")
    result = deployment.launch("full_load", assets=["impressions", "enriched_impressions"], partition_key="2025-01-03")
    [failure] = result.get_step_failure_events()
    assert "needs actions for 2025-01-01 to 2025-01-02" in failure.step_failure_data.user_failure_data.description
    assert shop.histories() == {}


@pytest.mark.parametrize(
    ("setting", "job", "rewritten"),
    [
        ("actions_normalize_output_mode", "full_load", ["actions"]),
        ("actions_normalize_output_mode", "daily_increment", []),
        ("actions_incremental_output_mode", "daily_increment", ["actions"]),
        ("impressions_output_mode", "daily_increment", ["enriched_impressions"]),
    ],
)
def test_overwrite_rewrites_current_days_and_doubles_nothing(deployment, shop, setting, job, rewritten):
    sabotage.fill(shop)
    shop.load()
    shop.configure(first_day="2025-01-01", **{setting: "overwrite"})
    assets = ["actions", "enriched_impressions"]
    markers = [shop.home.output(asset) / f"dt={THREE_DAYS[1]}" / "marker" for asset in assets]
    for marker in markers:
        marker.touch()
    deployment.launch(job, assets=assets, partition_key="2025-01-03")
    assert [asset for asset, marker in zip(assets, markers, strict=True) if not marker.exists()] == rewritten
    assert shop.histories() == sabotage.HISTORIES


def test_a_table_shows_its_columns_as_text(deployment, shop):
    shop.configure(previews=True)
    shop.put("fish/README.md", "# Fish", "## Schema", "- name (string): see `![x](y)`", "- weight (numeric): kg")
    shop.put("fish/a.csv", "name,colour", "**cod**,grey")
    deployment.launch("land_files")
    assert deployment.instance.get_dynamic_partitions("readme_tables") == ["fish"]
    result = deployment.launch("load_tables", partition_key="fish")
    metadata = shown(result, "readme_tables")["fish"]
    assert [(c.name, c.type) for c in metadata["dagster/column_schema"].columns] == [
        ("name", "VARCHAR"),
        ("weight", "DOUBLE"),
    ]
    assert r"\!\[x\]\(y\)" in metadata["dagster/column_schema"].columns[0].description
    assert metadata["preview"].records[0].data == {"name": "**cod**", "weight": ""}
    check = checks_of(result)["readme_tables", "columns_match_readme"]
    assert not check.passed
    assert "colour" in check.description
    assert "colour" in str(metadata["warnings"].records)
    assert shop.rows("from fish") == [("**cod**", None)]


def test_two_homes_on_one_instance_keep_each_others_tables(deployment, shop, tmp_path):
    other = Deployment(Shop(tmp_path / "other"), deployment.instance)
    for each, tables in ((deployment, ("fish", "ports")), (other, ("boats", "ports"))):
        for table in tables:
            each.shop.put(f"{table}/README.md", "## Schema", "- name (string): Its name")
            each.shop.put(f"{table}/a.csv", "name", table)
        each.launch("land_files")
    assert sorted(deployment.instance.get_dynamic_partitions("readme_tables")) == ["boats", "fish", "ports"]
    for table in ("fish", "ports"):
        deployment.change("retract", f"{table}/a.csv")
    assert sorted(deployment.instance.get_dynamic_partitions("readme_tables")) == ["boats", "ports"]


def test_labels_and_features_are_assets_with_lineage_and_checks(deployment, shop):
    market = Market.random(0, more_settings={"settle_seconds": 0})
    market.configure(shop)
    market.put(shop, market.files)
    assert all(has_succeeded for _, has_succeeded in deployment.settle())
    expected, graph = market.oracle.examples(), deployment.definitions.resolve_asset_graph()
    assert_equal(examples_in(shop, list(next(iter(expected.values())))), expected)
    for asset, check in (("example_labels", "labels_match_actions"), ("example_features", "features_match_actions")):
        assert {dg.AssetKey("actions"), dg.AssetKey("impressions")} <= graph.get(dg.AssetKey(asset)).parent_keys
        assert deployment.check(asset, check).passed
