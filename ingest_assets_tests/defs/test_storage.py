"""Dagster's own storage: on PostgreSQL as the manual says, and free of customers' ids."""

import re
from pathlib import Path

import dagster as dg
import pytest

from ingest_assets.build.files import retract
from ingest_assets.cli.run import bring_up_to_date
from ingest_assets.planning.selection import Selection
from ingest_assets_tests import sabotage
from ingest_assets_tests.defs.conftest import Deployment
from ingest_assets_tests.shop import EVENTS

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[2] / "docs/deployment.md"


def test_the_manuals_instance_on_postgres(shop, postgres, tmp_path, monkeypatch):
    section = MANUAL.read_text().partition("## Dagster on PostgreSQL")[2]
    (tmp_path / "dagster.yaml").write_text(re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])
    url, scheme = postgres.new_database(), re.search(r"DAGSTER_POSTGRES_URL=([\w+]+)://", section)[1]
    monkeypatch.setenv("DAGSTER_POSTGRES_URL", url.replace("postgresql", scheme, 1))
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    sabotage.fill(shop)
    assert bring_up_to_date(shop.home, Selection()).report.errors == []
    assert shop.histories() == sabotage.HISTORIES
    assert postgres.execute(url, "select distinct status from runs") == [("SUCCESS",)]
    bring_up_to_date(shop.home, Selection(), lambda update: retract(update, "events/a.csv"))
    with dg.DagsterInstance.get() as instance:
        emptied = instance.get_latest_materialization_event(dg.AssetKey("actions")).asset_materialization
    assert (emptied.partition, emptied.metadata["dagster/row_count"].value) == ("2025-01-03", 0)


@pytest.mark.parametrize(("ids", "customer"), [("integer", "73519846201"), ("text", "ada@example.org")])
def test_no_customer_reaches_the_storage(shop, ids, customer):
    sections = "[datasets.events]\nkeep = { note = 'string' }\n[datasets.members]\ncustomer_column = 'member'"
    shop.configure(sections, first_day="2025-01-01", customer_ids=ids, previews=True)
    good = [f"2025-01-01 10:00,view,{item},{customer},s-{customer},{customer},{customer}" for item in range(12)]
    broken = [f"2025-01-01 10:00,view,1,{customer},s,n,o,extra,cells", f"{customer},view,1,7,s,n,o"]
    shop.put("events/a.csv", f"{EVENTS},user_session,note,other", *broken, *good)
    shop.put("events/no_header.csv", f"2025-01-01 10:00,view,1,{customer}", f"2025-01-01 11:00,view,2,{customer}")
    shop.put_events("events/shifted.csv", f"{customer},view,1,2025-01-01")
    shop.put_rankings("impressions/a.csv", ("2025-01-02", f"r-{customer}", customer, [1]))
    for table in ("members", "bare"):
        shop.put(f"{table}/README.md", "## Schema", "- member (string): Who", "- points (integer): How many")
    shop.put("members/a.csv", "member,points", f"{customer},1", f"{customer},2,3,4", *["x,1"] * 9)
    shop.put("bare/a.csv", f"{customer},1", f"{customer},2")
    shop.put("undescribed/a.csv", f"{customer},1", f"{customer},2")
    bring_up_to_date(shop.home, Selection())
    assert len(shop.histories()[f"r-{customer}"]) == 12
    stored = b"".join(file.read_bytes() for file in (shop.home.state / "dagster").rglob("*") if file.is_file())
    assert b"no_header.csv" in stored and b"sample_rejects" in stored
    # Markdown is escaped, so only a part without punctuation is sure to be found.
    assert re.findall(rb".{0,150}(?:73519846201|ada\W+example).{0,40}", stored) == []


def stored_in_dagster(shop):
    return b"".join(file.read_bytes() for file in (shop.home.state / "dagster").rglob("*") if file.is_file())


def put_personal_rows(shop):
    shop.put(
        "events/a.csv",
        f"{EVENTS},brand,price",
        "2025-01-01 10:00,view,918273645,7,rarebrand,notaprice",
        "2025-01-01 10:00,oddtype,1,7,,",
        "2025-01-01 11:00,view,5,8,,",
    )
    shop.put("members/README.md", "## Schema", "- member (integer): Who", "- mail (string): Where")
    shop.put("members/a.csv", "member,mail", "7,adalovelace@example.org", "8,other@example.org")


PERSONAL = (b"918273645", b"rarebrand", b"notaprice", b"oddtype", b"adalovelace")
MEMBERS = "[datasets.members]\ncustomer_column = 'member'"


def test_dagster_is_given_no_cell_by_default(shop):
    shop.configure(MEMBERS, first_day="2025-01-01")
    put_personal_rows(shop)
    shop.put_events("events/refused.csv", "adalovelace,view,1,7")
    bring_up_to_date(shop.home, Selection())
    stored = stored_in_dagster(shop)
    assert b"refused.csv" in stored and [cell for cell in PERSONAL if cell in stored] == []
    assert "'adalovelace'" in shop.message("events/refused.csv")


@pytest.mark.parametrize("way", ["command", "job"])
def test_forgetting_clears_the_previews_from_the_homes_own_instance(shop, way):
    shop.configure(MEMBERS, first_day="2025-01-01", previews=True)
    put_personal_rows(shop)
    bring_up_to_date(shop.home, Selection())
    assert all(cell in stored_in_dagster(shop) for cell in PERSONAL)
    with dg.DagsterInstance.from_config(str(shop.home.state / "dagster")) as instance:
        if way == "command":
            assert shop.command("forget", 7).returncode == 0
        else:
            (shop.root / "ids.txt").write_text("7\n")
            config = {"ops": {"forget_listed": {"config": {"ids_file": "ids.txt"}}}}
            assert Deployment(shop, instance).launch("forget_customers", run_config=config).success
        stored = stored_in_dagster(shop)
        assert [cell for cell in PERSONAL if cell in stored] == []
        assert Deployment(shop, instance).page("actions")["dagster/row_count"] == 1


def test_the_next_run_clears_the_previews_of_an_erasure_that_was_stopped_after_its_commit(shop):
    shop.configure(MEMBERS, first_day="2025-01-01", previews=True)
    put_personal_rows(shop)
    bring_up_to_date(shop.home, Selection())
    shop.forget(7)
    assert all(cell in stored_in_dagster(shop) for cell in PERSONAL)
    bring_up_to_date(shop.home, Selection())
    assert [cell for cell in PERSONAL if cell in stored_in_dagster(shop)] == []
