"""Dagster's own storage: on PostgreSQL as the manual says, and free of customers' ids."""

import re
from pathlib import Path

import dagster as dg
import pytest

from ingest_assets.catalog.privacy import without_customers
from ingest_assets.cli.run import bring_up_to_date
from ingest_assets.planning.selection import Selection
from ingest_assets_tests import sabotage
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
    bring_up_to_date(shop.home, Selection(), ("retract", "events/a.csv"))
    with dg.DagsterInstance.get() as instance:
        emptied = instance.get_latest_materialization_event(dg.AssetKey("actions")).asset_materialization
    assert (emptied.partition, emptied.metadata["dagster/row_count"].value) == ("2025-01-03", 0)


@pytest.mark.parametrize(("ids", "customer"), [("integer", "73519846201"), ("text", "ada@example.org")])
def test_no_customer_reaches_the_storage(shop, ids, customer):
    sections = "[datasets.events]\nkeep = { note = 'string' }\n[datasets.members]\ncustomer_column = 'member'"
    shop.configure(sections, first_day="2025-01-01", customer_ids=ids)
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


def test_customers_who_share_a_key_are_named_only_by_the_command():
    message = "id keys, customer: the customer ids 'ada' and 'bob' share a key; the item ids 'x' and 'y' share a key"
    assert without_customers(message) == (
        "id keys, customer: two customer ids, which `ingest-assets run` names, share a key; "
        "the item ids 'x' and 'y' share a key"
    )
