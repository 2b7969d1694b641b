"""`ingest-assets ui` for real: the web server, the daemon with its sensor, and a browser."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from ingest_assets.errors import UsageError
from ingest_assets_tests.postgres import free_port
from ingest_assets_tests.shop import EVENTS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE_SECONDS = 240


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
    """Ends the UI as Ctrl-C does, and checks that it takes all its processes with it."""
    port = free_port()
    command = [sys.executable, "-m", "ingest_assets", "--home", shop.root, "ui", "--port", str(port)]
    server = subprocess.Popen(
        command, start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    try:
        wait_until(lambda: not socket.create_connection(("127.0.0.1", port)).close())
        yield f"http://127.0.0.1:{port}"
    finally:
        children = psutil.Process(server.pid).children(recursive=True)
        os.killpg(server.pid, signal.SIGINT)
        server.wait(PATIENCE_SECONDS)
        wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))


@pytest.mark.skipif(not CHROMIUM, reason="no Chromium is on the PATH")
def test_a_slowly_written_file_reaches_the_training_set_and_the_ui_with_no_click(shop):
    shop.configure(first_day="2025-01-01", settle_seconds=4)
    shop.put_rankings("impressions/a.csv", ("2025-01-02", "r", 7, [1]))
    file = shop.put("events/slow.csv", EVENTS)
    with sync_playwright() as playwright, ThreadPoolExecutor(1) as pool:
        written = []

        def write_until_the_sensor_has_loaded_the_other_file():
            with file.open("a", buffering=1) as stream:
                while not (shop.home.catalog.exists() or len(written) == 999):
                    written.append(len(written) + 1)
                    stream.write(f"2025-01-01 10:00:00,view,{written[-1]},7\n")
                    time.sleep(0.25)

        pool.submit(write_until_the_sensor_has_loaded_the_other_file)
        with serving(shop) as address:
            wait_until(lambda: shop.histories() == {"r": written[::-1]})
            attempts = shop.plan.ledger.attempts().values()
            assert [(a.path, a.rows_appended) for a in attempts] == [
                ("impressions/a.csv", 1),
                ("events/slow.csv", len(written)),
            ]

            browser = playwright.chromium.launch(executable_path=CHROMIUM)
            page = browser.new_page(viewport={"width": 1600, "height": 1400})
            page.route(lambda url: not url.startswith(address), lambda route: route.abort())
            page.goto(f"{address}/assets/enriched_impressions")
            for text in (
                "One row per ranking, with that customer's latest actions",
                "action_types",
                "share_without_history",
            ):
                expect(page.get_by_text(text).first).to_be_visible(timeout=PATIENCE_SECONDS * 1000)
            browser.close()
