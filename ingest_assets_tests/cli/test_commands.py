"""The commands. Most run in this process, which has already paid for importing Dagster."""

import json
import logging
import os
import re
import socket
import subprocess
import sys
import tomllib
from datetime import date
from pathlib import Path

import dagster as dg
import pytest

from ingest_assets.cli.main import main
from ingest_assets.core.progress import Progress
from ingest_assets.storage.home import Home
from ingest_assets_tests import sabotage

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def command(shop, monkeypatch, capsys):
    # The command's handler must not outlive the captured stream that it writes to.
    monkeypatch.setattr(logging.getLogger("ingest_assets"), "handlers", [])

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["ingest-assets", "--home", str(shop.root), *arguments])
        with pytest.raises(SystemExit) as exited:
            main()
        return subprocess.CompletedProcess(arguments, exited.value.code, *capsys.readouterr())

    return call


@pytest.mark.slow
def test_the_sample_from_init_to_a_second_run(shop, command):
    assert command("init", "--sample").returncode == 0
    first = command("run")
    assert (first.returncode, "warning" in first.stderr) == (0, False), first.stderr
    assert "files loaded, 42 days built" in first.stdout
    assert "Their history holds 1,000 actions from before that day" in first.stdout
    filled = shop.column("select dt from days where enriched_rows > 0 order by 1 desc")
    assert [(shop.home.today() - day).days for day in filled] == list(range(42))
    status = command("status", "--check", "--json")
    assert (status.returncode, json.loads(status.stdout)["warnings"]) == (0, [])
    with dg.DagsterInstance.from_config(str(shop.home.state / "dagster")) as instance:
        assert len(instance.get_materialized_partitions(dg.AssetKey("actions"))) == 42

    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import ingest_assets.__main__"
    second = subprocess.check_output([sys.executable, "-c", script, "--home", shop.root, "run"], text=True)
    assert second.startswith("Nothing to do: everything is up to date.\n")
    assert {"dagster", "duckdb", "pyarrow", "numpy", "pandas"}.isdisjoint(second.split())


@pytest.mark.slow
def test_the_messy_files_join_a_sample_of_an_earlier_day(shop, command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Home, "today", lambda _: date(2025, 3, 31))
        command("init", "--sample")
    assert command("init", "--sample", "--messy").returncode == 0
    shop.land()
    assert {path: status for path, status in shop.statuses().items() if status != "loaded"} == {
        "events/without-customers.csv": "refused"
    }
    assert shop.column("select line from rejects order by 1") == [12, 14, 16, 20]
    assert shop.plan.days[-1] == date(2025, 3, 31)
    assert "events/summary.pdf" in command("status").stdout


@pytest.mark.slow
def test_fail_on_and_status_check_hold_for_as_long_as_their_cause(shop, command):
    shop.configure(fail_on=["files_are_readable"])
    shop.put("events/bad.csv", "not,events", "1,2")
    assert command("status", "--check").returncode == 1
    shop.run()
    failed = command("run")
    assert (failed.returncode, command("status", "--check").returncode, command("status").returncode) == (1, 1, 0)
    assert "error: files_are_readable fails, and fail_on names it: events/bad.csv: refused" in failed.stderr
    shop.load(("retract", "events/bad.csv"))
    assert (command("run").returncode, command("status", "--check").returncode) == (0, 0)
    shop.configure("[datasets.events]\nmax_delay_hours = 1")
    assert command("status", "--check").returncode == 1
    shop.configure("[datasets.fish]\nmax_delay_hours = 1")
    assert "datasets.fish.max_delay_hours: needs a watermark" in command("status").stderr
    shop.configure(fail_on=["files_are_readble"])
    misspelt = command("run")
    assert (misspelt.returncode, "use any of files_are_readable, " in misspelt.stderr) == (2, True)


@pytest.mark.parametrize(("total", "line"), [(0.34, "0.00 of 0.34"), (2.5, "0.0 of 2.5"), (1234.5, "0 of 1,234")])
def test_progress_shows_a_small_total(total, line):
    assert Progress("landed_files", total, "MB").line().startswith(f"landed_files: {line} MB")


def test_progress_names_the_file_that_it_is_at(shop, monkeypatch):
    lines = []
    monkeypatch.setattr(Progress, "advance", lambda progress, amount=1: lines.append(progress.line()))
    shop.put_events("events/a.csv", "2025-01-01 10:00,view,1,7")
    shop.load()
    assert lines[0].endswith(" s, typing events/a.csv")


@pytest.mark.slow
def test_a_bad_file_gets_one_line_and_the_rest_load(shop, command):
    sabotage.fill(shop)
    shop.put("events/bad.csv", "event_time,event_type,product_id", "2025-01-01,view,1")
    result = command("run")
    [error] = [line for line in result.stderr.splitlines() if "bad.csv" in line]
    assert result.returncode == 1
    assert error.startswith("error: events/bad.csv: refused: lacks a required column (user_id)")
    assert shop.histories() == sabotage.HISTORIES

    again = command("run")
    assert (again.returncode, "events/bad.csv (refused)" in again.stdout) == (0, True)
    status = json.loads(command("status", "--json").stdout)
    assert (status["files"]["refused"], status["files"]["loaded"], status["stale_days"]) == (1, 2, [])
    assert status["watermarks"]["events"] == "2025-01-03T10:00:00"
    assert "Files: 2 loaded, 1 refused" in command("status").stdout


@pytest.mark.slow
def test_a_failed_check_exits_with_1_and_says_what_is_stale(shop, command, monkeypatch):
    sabotage.fill(shop)
    sabotage.lose_clean_rows(monkeypatch)
    result = command("run")
    assert result.returncode == 1
    assert "error: clean_events, 2025-01-02: 2 raw rows" in result.stderr
    assert "Still stale, and left out of the views: 2025-01-02 to 2025-01-03." in result.stdout
    assert shop.histories() == {"r1": [], "r2": [12, 11]}


@pytest.mark.slow
def test_days_are_selected_and_forced(shop, command):
    sabotage.fill(shop)
    assert "Still stale, and left out of the views: 2025-01-03." in command("run", "--to", "2025-01-02").stdout
    assert "2 days built (2025-01-02 to 2025-01-03)" in command("run", "--from", "2025-01-02", "--force").stdout
    assert shop.histories() == sabotage.HISTORIES


@pytest.mark.slow
def test_retract_and_reload_update_the_outputs(shop, command):
    sabotage.fill(shop)
    shop.load()
    assert command("retract", "events/a.csv").returncode == 0
    assert shop.histories() == {"r1": [], "r2": [], "r3": []}
    assert command("reload", str(shop.inbox / "events" / "a.csv")).returncode == 0
    assert shop.histories() == sabotage.HISTORIES


def test_query_writes_csv_to_a_pipe(shop, command):
    sabotage.fill(shop)
    shop.load()
    result = command(
        "query", "select dt, actions[:2] as a, null as a from enriched_impressions where ranking_id = 'r2'"
    )
    assert result.stdout == 'dt,a,a\n2025-01-02,"[12, 11]",\n'

    # No machine could hold this result, so rows come out only if it is streamed.
    endless = command("query", "select if(n = 500_000, error('far enough'), n) as n from range(1e15::bigint) as t (n)")
    assert endless.stdout.startswith("n\n0\n1\n")
    assert (endless.returncode, endless.stderr) == (2, "error: Invalid Input Error: far enough\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["query", "select * from nowhere"], "nowhere does not exist"),
        (["query", "drop view actions"], "read-only"),
        (["retract", "events/aa.csv"], "did you mean events/a.csv?"),
        (["run", "--from", "2025-02-01", "--to", "2025-01-01"], "--from 2025-02-01 is after --to"),
        (["run", "--from", "yesterday"], "--from"),
        (["init", "--sample"], "already holds files"),
        (["snapshot", "../up"], "../up"),
        (["explain", "seven", "2025-01-01"], "CUSTOMER"),
        (["sync-datahub"], "datahub_url"),
    ],
)
def test_a_mistake_exits_with_2(shop, command, arguments, message):
    sabotage.fill(shop)
    shop.load()
    result = command(*arguments)
    assert (result.returncode, result.stdout, message in result.stderr) == (2, "", True), result.stderr


def test_a_taken_port_is_named(command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = command("ui", "--port", str(server.getsockname()[1]))
    assert (result.returncode, "choose another with --port" in result.stderr) == (2, True)


def test_init_keeps_existing_settings(shop, command):
    shop.configure(past_actions_count=3)
    assert "its settings are kept" in command("init").stdout
    assert shop.home.settings.past_actions_count == 3


def test_version(command):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert command("--version").stdout == f"{project['version']}\n"


def test_run_and_status_name_the_event_types_that_are_no_actions(shop, command):
    shop.put_events("events/a.csv", "2025-01-01 10:00,page_view,1,7")
    for name in ("run", "status"):
        assert "not actions: page_view (1)." in command(name).stdout


def test_a_top_level_setting_below_a_section_is_pointed_out(shop, command):
    shop.configure('[datasets.events]\nlate_rows = "hold"')
    assert "move it above the first [section]" in command("run").stderr


def test_an_ascii_locale_works_or_names_the_remedy(shop):
    shop.put("pêche/README.md", "## Columns", "- port (string): où")
    shop.put("pêche/a.csv", "port", "Sète")
    shop.load()

    in_ascii = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert shop.command("status", env=in_ascii).returncode == 0
    query = "select path as größe from files where path like 'pê%'"
    assert shop.command("query", query, env=in_ascii, encoding="utf-8").stdout.split() == ["größe", "pêche/a.csv"]


@pytest.mark.slow
def test_no_command_lets_a_file_name_or_a_cell_steer_the_terminal(shop, command, monkeypatch):
    nasty = "\x1b]0;x\x07\x9b2J\r\u202e"
    shop.put(f"events/bad{nasty}\n.csv", f"a{nasty[:6]},b", "1,2")
    shop.put_rows(
        f"events/a{nasty}.csv",
        "event_time,event_type,product_id,user_id,user_session",
        [("2025-01-01", kind, 1, 7, f"s{nasty[:9]}") for kind in ("view", nasty[:9])],
    )
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("TERM", "dumb")
    for arguments in (
        ["run"],
        ["status"],
        ["status", "--json"],
        ["query", "select event_type, _file from raw_events"],
        ["query", f"select error('{nasty}')"],
        ["explain", "7", "2025-01-02"],
        ["retract", f"events/b{nasty}.csv"],
    ):
        result = command(*arguments)
        printed = result.stdout + result.stderr
        assert "1b" in printed and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^\\.csv", printed, re.M), (
            arguments
        )


@pytest.mark.slow
def test_verify_and_repair(shop, command):
    sabotage.fill(shop)
    shop.load()
    assert (command("verify").returncode, "none damaged" in command("verify").stdout) == (0, True)
    file = next(shop.home.output("enriched_impressions").glob("dt=2025-01-03/*.parquet"))
    file.write_bytes(file.read_bytes()[::-1])
    result = command("verify")
    assert (result.returncode, result.stderr) == (1, "error: enriched_impressions/dt=2025-01-03 is damaged\n")
    (shop.home.state / "ledger.sqlite").write_bytes(b"")
    assert (command("run").returncode, "ingest-assets repair" in command("status").stdout) == (2, True)
    assert "Restored 2 files to the ledger." in command("repair").stdout
    assert shop.histories() == sabotage.HISTORIES


def test_query_writes_text_that_a_spreadsheet_takes_for_text(shop):
    shop.load()
    query = "select '=1+1' as \"@a\", -5 as b, '-2.5' as c, 'x' || chr(13) || 'y' as d, -1e-7 as e"
    line = [sys.executable, "-m", "ingest_assets", "--home", shop.root, "query", query]
    assert subprocess.check_output(line) == b"'@a,b,c,d,e\n'=1+1,-5,-2.5,\"x\ry\",-1e-07\n"
    assert subprocess.check_output([*line, "--raw"]).startswith(b"@a,b,c,d,e\n=1+1,")


@pytest.mark.slow
def test_a_run_names_the_files_that_joined_a_dataset_and_the_days_that_it_removed(shop):
    shop.put_events("elsewhere/a.csv", "2025-01-01 10:00,view,1,7")
    assert "elsewhere/a.csv: is outside every dataset's folder, and joined events" in shop.command("run").stdout
    assert "Removed 2025-01-01 from raw_events, clean_events" in shop.command("retract", "elsewhere/a.csv").stdout
