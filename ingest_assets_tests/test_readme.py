"""Runs the README's first commands, from a folder of exports to a trained model and a served answer."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import date
from pathlib import Path

import pytest

from ingest_assets.cli.sample import sample_files
from ingest_assets_tests.postgres import free_port

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_first_screen(tmp_path):
    for path, text in sample_files(date(2025, 1, 6)).items():
        if path.startswith(("events/", "impressions/", "products/")):
            (file := tmp_path / "exports" / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    script = re.search(r"```sh\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"HOME": str(tmp_path), "PATH": path, "no_proxy": "localhost"}
    with (output := tmp_path / "output").open("w") as printed:
        command = ["bash", "-ec", script.replace("8000", str(free_port()))]
        shell = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=printed, start_new_session=True)
        status = shell.wait()
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGTERM)
    *lines, answer = output.read_text().splitlines()
    assert status == 0
    assert 0 < float(next(line for line in lines if line.startswith("Trees with features"))[28:34]) <= 1
    assert (json.loads(answer)["item_id"], len(json.loads(answer)["item_price"])) == ([5001, 5002], 2)


def test_every_link_of_the_manual_leads_somewhere():
    for page in [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *CHECKOUT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists(), (page, name)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            assert anchor in {"", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)}, page
