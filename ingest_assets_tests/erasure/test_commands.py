"""The commands and the jobs, with Dagster's storage among what is searched."""

from datetime import timedelta

import dagster as dg
import pytest

from ingest_assets.defs import build_definitions
from ingest_assets_tests.erasure.search import places_holding, state_of

GONE, NEXT = 987654321987, 987654321123


@pytest.mark.slow
def test_forget_expire_and_purge_from_the_command_and_as_jobs(shop):
    old, new = (shop.home.today() - timedelta(days) for days in (30, 2))
    shop.configure(retention_days=10, actions_lookback_days=3, first_day=old)
    rows = [(old, 1, 7), (new, 2, 7), (new, 3, GONE), (new, 4, NEXT), ("never", 5, GONE)]
    shop.put_events("events/a.csv", *(f"{day},view,{item},{who}" for day, item, who in rows), f"{new},,,{GONE},extra")
    shop.put_rankings(
        "impressions/a.csv", *((new + timedelta(1), f"r{n}", who, [1]) for n, who in enumerate([GONE, 7]))
    )
    assert shop.command("run").returncode == 0
    assert not [place for place in places_holding(shop.root, GONE) if "dagster" in place]

    before = state_of(shop.root)
    invalid, dry = shop.command("forget", GONE, "x"), shop.command("forget", GONE, "--dry-run")
    assert (invalid.returncode, dry.returncode, state_of(shop.root)) == (2, 0, before)
    assert "events/a.csv: 2 rows erased, 1 broken row blanked" in dry.stdout

    done = shop.command("forget", GONE)
    assert done.returncode == 0, done.stderr
    assert "3 rows erased" in done.stdout
    assert "still hold their rows: events/a.csv, impressions/a.csv" in done.stdout.partition("Left to you:")[2]
    assert (places_holding(shop.root, GONE), str(GONE) in done.stdout + done.stderr) == ([], False)

    definitions = build_definitions(shop.root)
    shop.put("ids.txt", NEXT)
    config = {"ops": {"forget_listed": {"config": {"ids_file": "inbox/ids.txt"}}}}
    with dg.DagsterInstance.from_config(str(shop.home.state / "dagster")) as instance:
        assert definitions.resolve_job_def("forget_customers").execute_in_process(config, instance).success
        assert (shop.items(), places_holding(shop.root, NEXT)) == ([1, 2], [])
        assert definitions.resolve_job_def("expire_rows").execute_in_process(instance=instance).success
    assert (shop.items(), shop.histories()) == ([2], {"r1": [2]})
    assert definitions.resolve_schedule_def("expire_rows").default_status == dg.DefaultScheduleStatus.STOPPED

    assert shop.command("retract", "events/a.csv", "--purge").returncode == 0
    assert (shop.items(), len(shop.copies())) == ([], 1)
