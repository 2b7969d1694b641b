"""`ingest-assets ui` for real: the web server, the daemon with its sensor, and a browser."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from ingest_assets.errors import UsageError
from ingest_assets_tests.postgres import free_port
from ingest_assets_tests.shop import DAILY_ASSETS, EVENTS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE_SECONDS = 150
ASSETS = "{assetNodes {assetKey {path}}}"
BACKFILL_RUNS = '{runsOrError(filter: {pipelineName: "__ASSET_JOB"}) {... on Runs {results {status}}}}'
STALENESS = '{assetNodeOrError(assetKey: {path: ["%s"]}) {... on AssetNode {staleStatus(partition: "%s")}}}'


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError, UsageError, psutil.NoSuchProcess):
            if condition():
                return
        time.sleep(0.5)
    pytest.fail("gave up waiting")


@contextmanager
def serving(shop):
    """Starts the UI as a script's `&` does, ends it as Ctrl-C does, and checks that it takes its processes with it."""
    port = free_port()
    command = [sys.executable, "-m", "ingest_assets", "--home", shop.root, "ui", "--port", str(port)]
    server = subprocess.Popen(
        command, start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        wait_until(lambda: not socket.create_connection(("127.0.0.1", port)).close())
        yield f"http://127.0.0.1:{port}"
    finally:
        children = psutil.Process(server.pid).children(recursive=True)
        os.killpg(server.pid, signal.SIGINT)
        server.wait(PATIENCE_SECONDS)
        wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))


def ask(page, address, query):
    # The server may close an idle connection just as it is used again.
    [answer] = page.request.post(f"{address}/graphql", data={"query": query}, max_retries=2).json()["data"].values()
    return answer


def see(page, url, *texts):
    page.goto(url)
    for text in texts:
        expect(page.get_by_text(text).first).to_be_visible(timeout=PATIENCE_SECONDS * 1000)


@pytest.mark.skipif(not CHROMIUM, reason="no Chromium is on the PATH")
@pytest.mark.slow
def test_the_ui_from_a_slowly_written_file_to_materialize_all(shop):
    days = [str(shop.home.today() - timedelta(days=back)) for back in range(9, 0, -1)]
    shop.configure(first_day=days[0], settle_seconds=4, previews=True)
    shop.put_rankings("impressions/a.csv", (days[1], "r", 7, [1]))
    shop.put("fish/README.md", "# Fish", "", "What was caught.", "## Schema", "- name (string): The species")
    shop.put("fish/a.csv", "name", "haddock")
    file, written = shop.put("events/slow.csv", EVENTS), []

    def write_until_the_sensor_has_loaded_the_other_files():
        with file.open("a", buffering=1) as stream:
            while not (shop.home.catalog.exists() or len(written) == 999):
                written.append(len(written) + 1)
                stream.write(f"{days[0]} 10:00:00,view,{written[-1]},7\n")
                time.sleep(0.25)

    with sync_playwright() as playwright, ThreadPoolExecutor(1) as pool:
        pool.submit(write_until_the_sensor_has_loaded_the_other_files)
        with serving(shop) as address, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
            page = browser.new_page(viewport={"width": 1600, "height": 1400})
            page.route(lambda url: not url.startswith(address), lambda route: route.abort())
            page.set_default_timeout(PATIENCE_SECONDS * 1000)
            wait_until(lambda: shop.histories() == {"r": written[::-1]})
            attempts = shop.plan.ledger.attempts().values()
            assert [a.rows_appended for a in attempts if a.path == "events/slow.csv"] == [len(written)]

            page.goto(f"{address}/asset-groups")
            page.get_by_text("Materialize all").click()
            page.get_by_text("Launch backfill").click()
            a_week_targets_only_its_own_days(page, address, days[2:])
            # The table arrived after the definitions were loaded.
            wait_until(lambda: {"assetKey": {"path": ["tables", "fish"]}} in ask(page, address, ASSETS))
            see(page, f"{address}/assets/tables/fish", "What was caught.", "The species", "haddock")
            wait_until(lambda: ask(page, address, BACKFILL_RUNS)["results"][:3] == [{"status": "SUCCESS"}] * 3)
            # The backfill's last day is empty.
            see(page, f"{address}/assets/enriched_impressions", days[1], "skipped: already current", "history_length")
            stale = [
                ask(page, address, STALENESS % each) for each in (("raw_events", days[0]), ("readme_tables", "fish"))
            ]
            assert stale == [{"staleStatus": "FRESH"}] * 2


def a_week_targets_only_its_own_days(page, address, week):
    selection = ", ".join(f'{{path: ["{asset}"]}}' for asset in DAILY_ASSETS)
    query = f"""{{assetBackfillPreview(params: {{partitionNames: {json.dumps(week)}, assetSelection: [{selection}]}})
        {{partitions {{ranges {{start end}}}}}}}}"""
    targets = [asset["partitions"]["ranges"] for asset in ask(page, address, query)]
    assert targets == [[{"start": week[0], "end": week[-1]}]] * len(DAILY_ASSETS)


@pytest.mark.skipif(not CHROMIUM, reason="no Chromium is on the PATH")
@pytest.mark.slow
def test_with_the_sensor_off_the_status_names_a_new_file_and_plots_the_days(shop):
    shop.configure(settle_seconds=0)
    days = [shop.home.today() - timedelta(days=back) for back in (3, 2, 1)]
    shop.put_events("events/a.csv", *(f"{day} 10:00,view,1,7" for day in days))
    assert shop.command("run").returncode == 0
    selector = 'repositoryName: "__repository__", repositoryLocationName: "ingest_assets.definitions"'
    selector += ', sensorName: "inbox_sensor"'
    sensor = f"{{sensorOrError(sensorSelector: {{{selector}}}) {{... on Sensor {{sensorState {{id}}}}}}}}"
    partitions = '{assetNodeOrError(assetKey: {path: ["actions"]}) {... on AssetNode {partitionKeys}}}'
    with (
        sync_playwright() as playwright,
        serving(shop) as address,
        playwright.chromium.launch(executable_path=CHROMIUM) as browser,
    ):
        page = browser.new_page(viewport={"width": 1600, "height": 1400})
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        wait_until(lambda: ask(page, address, sensor))
        ask(
            page,
            address,
            f'mutation {{stopSensor(id: "{ask(page, address, sensor)["sensorState"]["id"]}") {{__typename}}}}',
        )
        assert ask(page, address, partitions)["partitionKeys"][0] == str(days[0])
        shop.put_events("events/unread.csv", f"{days[-1]} 11:00,view,2,7")
        see(page, f"{address}/assets/training_set_status", "events/unread.csv", "last_looked")
        page.get_by_role("row").filter(has_text="day_profiles").get_by_text("Show Markdown").click()
        expect(page.get_by_alt_text("actions_click")).to_be_visible()
    assert shop.items() == [1, 1, 1]
