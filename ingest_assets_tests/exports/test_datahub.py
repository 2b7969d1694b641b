import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from urllib.parse import quote

import pytest
from markdown_it import MarkdownIt

from ingest_assets import exports
from ingest_assets.errors import IngestError, UsageError
from ingest_assets.exports.datahub import _fact_name, sync_command
from ingest_assets_tests.shop import DAILY_ASSETS, Shop

needs_extra = pytest.mark.skipif(not find_spec("datahub"), reason="the datahub extra is not installed")
TOKEN = "token-not-for-the-logs"


def view(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:duckdb,home.main.{name},PROD)"


def folder(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:file,home/inbox/{name},PROD)"


def upstream(aspects):
    return [parent["dataset"] for parent in aspects.get("upstreamLineage", {}).get("upstreams", [])]


def patched(aspect, operations):
    """As DataHub does it, with the upstreams keyed by their URNs. Removing what is not there is an error."""
    aspect = {**aspect, "upstreams": {parent["dataset"]: parent for parent in aspect.get("upstreams", [])}}
    for operation in operations:
        *outer, key = (part.replace("~1", "/").replace("~0", "~") for part in operation["path"].split("/")[1:])
        place = aspect.setdefault(outer[0], {}) if outer else aspect
        if operation["op"] == "add":
            place[key] = operation["value"]
        else:
            del place[key]
    return {**aspect, "upstreams": list(aspect["upstreams"].values())}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append((self.path, self.headers["Authorization"]))
        if server.status is None:
            server.released.wait()
            return
        for proposal in json.loads(body)["proposals"] if server.status == 200 else ():
            aspects = server.stored.setdefault(proposal["entityUrn"], {})
            name, value = proposal["aspectName"], json.loads(proposal["aspect"]["value"])
            aspects[name] = patched(aspects.get(name, {}), value) if proposal["changeType"] == "PATCH" else value
        self.send_response(200 if server.status == "login" else server.status)
        self.send_header("Location", "/login")
        self.end_headers()
        if server.status == "login":
            self.wfile.write(b"<!doctype html><title>Sign in</title>")
            return
        self.wfile.write(json.dumps({"message": f"busy, {self.headers['Authorization']}"}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(shop, monkeypatch):
    """Stands in for DataHub on loopback. With `status = None` it never answers."""
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.requests, server.stored, server.released = 200, [], {}, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        shop.configure(datahub_url=f"http://127.0.0.1:{server.server_port}")
        yield server
        server.released.set()
        server.shutdown()


def put_ports(shop):
    columns = ["- port (string): Its name", "- boats (integer): Count"]
    shop.put("ports/README.md", "# Ports", "", "Where boats land.", "", "## Schema", *columns)
    shop.put("ports/a.csv", "port,boats", "Málaga,1", "Brest,2")


@needs_extra
def test_a_run_sends_schema_counts_and_lineage(shop, server):
    put_ports(shop)
    shop.put_events("events/a.csv", "2024-01-01 10:00:00,view,7,1", "2024-01-02 10:00:00,cart,8,1", "never,view,9,1")
    shop.put_rankings("impressions/a.csv", ("2024-01-03", "r", 1, [7]))
    assert shop.load().warnings == []

    assert set(server.requests) == {("/aspects?action=ingestProposalBatch", f"Bearer {TOKEN}")}
    for name in (*DAILY_ASSETS, "ports"):
        aspects = server.stored[view(name)]
        fields = [(field["fieldPath"], field["nativeDataType"]) for field in aspects["schemaMetadata"]["fields"]]
        assert fields == [column[:2] for column in shop.rows(f"describe {name}")]
        assert [aspects["datasetProfile"]["rowCount"]] == shop.column(f"select count(*) from {name}")
        assert set(upstream(aspects)) <= set(server.stored)
    ports = server.stored[view("ports")]
    assert ports["datasetProperties"]["description"] == "Where boats land."
    expected = {"title": "Ports", "readme": "ports/README.md", "rows": "2", "likely_key": "port"}
    assert expected.items() <= ports["datasetProperties"]["customProperties"].items()
    assert [field["description"] for field in ports["schemaMetadata"]["fields"]] == ["Its name", "Count"]
    assert upstream(ports) == [folder("ports")]
    assert upstream(server.stored[view("raw_events")]) == [folder("events")]
    assert upstream(server.stored[view("impressions")]) == [folder("impressions")]
    assert upstream(server.stored[view("enriched_impressions")]) == [view("actions"), view("impressions")]


@needs_extra
def test_only_changes_are_sent_and_a_table_that_went_is_removed(shop, server):
    put_ports(shop)
    shop.load()
    server.stored.clear()
    shop.load()
    assert not server.stored
    assert not exports.is_behind(shop.plan)

    shop.put("ports/a.csv", "port,boats", "Vigo,1")
    shop.load()
    assert list(server.stored) == [view("ports")]
    shop.load(("retract", "ports/a.csv"))
    assert server.stored[view("ports")]["status"] == {"removed": True}
    shop.load(("reload", "ports/a.csv"))
    assert server.stored[view("ports")]["status"] == {"removed": False}
    assert sync_command(shop.home, None) == "Sent 10 datasets to DataHub"
    assert len(server.stored) == 10


@needs_extra
def test_what_people_edited_stays_and_what_is_no_longer_ours_goes(shop, server):
    put_ports(shop)
    shop.put_events("events/a.csv", "2024-01-01 10:00:00,view,7,1")
    shop.load()
    ports, events = server.stored[view("ports")], server.stored[view("raw_events")]
    ports["datasetProperties"] |= {"description": "Ask Ana.", "externalUrl": "wiki"}
    ports["datasetProperties"]["customProperties"]["team"] = "harbours"
    ports["schemaMetadata"]["fields"][0]["description"] = "As on the chart"
    events["upstreamLineage"]["upstreams"].append({"dataset": "theirs"})

    shop.put("ports/a.csv", "port,boats", *["Vigo,1"] * 3)
    shop.load(("retract", "events/a.csv"))
    properties = ports["datasetProperties"]
    assert (properties["description"], properties["externalUrl"]) == ("Ask Ana.", "wiki")
    assert {"team": "harbours", "rows": "3"}.items() <= properties["customProperties"].items()
    assert "likely_key" not in properties["customProperties"]
    assert ports["schemaMetadata"]["fields"][0]["description"] == "As on the chart"
    assert upstream(events) == ["theirs"]

    readme = shop.inbox / "ports/README.md"
    readme.write_text(readme.read_text().replace("boats land", "ships berth"))
    shop.load()
    assert ports["datasetProperties"]["description"] == "Where ships berth."


@needs_extra
def test_the_record_of_an_earlier_release_sends_nothing_again(shop, server):
    shop.load()
    ledger, name = shop.plan.ledger, _fact_name(shop.plan)
    ledger.set_fact(name, {urn: sent["whole"] for urn, sent in ledger.fact(name).items()})
    assert not exports.is_behind(shop.plan)


@needs_extra
@pytest.mark.parametrize(
    ("status", "cause"),
    [(503, "503 busy"), (401, "DATAHUB_GMS_TOKEN"), (None, "no answer"), (302, "redirect"), ("login", "not JSON")],
)
def test_a_failed_sync_warns_and_is_retried(shop, server, status, cause, monkeypatch, caplog):
    monkeypatch.setattr("ingest_assets.exports.datahub_client.ANSWER_SECONDS", 1 if status is None else 30)
    caplog.set_level("DEBUG")
    server.status = status
    put_ports(shop)
    [warning] = shop.load().warnings
    assert cause in warning
    assert len(server.requests) == 1
    assert shop.column("select count(*) from ports") == [2]
    with pytest.raises(IngestError, match=cause):
        sync_command(shop.home, None)
    assert TOKEN not in warning + caplog.text
    assert TOKEN.encode() not in shop.plan.ledger.file.read_bytes()

    monkeypatch.setattr("ingest_assets.exports.datahub_client.ANSWER_SECONDS", 30)
    server.status = 200
    assert shop.load().warnings == []
    assert view("ports") in server.stored


@needs_extra
def test_a_run_with_nothing_to_send_imports_nothing_heavy(shop, server):
    put_ports(shop)
    shop.load()
    result = shop.command("run", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "ingest_assets.exports.datahub" in imported
    assert not imported & {"datahub", "duckdb", "requests", "pyarrow"}


def test_a_missing_extra_or_address_is_one_line(shop, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "datahub", None)
    [warning] = shop.load().warnings
    assert "the datahub extra is not installed" in warning
    with pytest.raises(UsageError, match="extra is not installed"):
        sync_command(shop.home, shop.root / "out.json")
    shop.configure()
    with pytest.raises(UsageError, match="datahub_url"):
        sync_command(shop.home, None)


@needs_extra
@pytest.mark.filterwarnings("ignore::DeprecationWarning:datahub")
def test_datahub_accepts_the_file_whatever_the_names(tmp_path):
    from datahub.emitter.mcp import MetadataChangeProposalWrapper
    from datahub.lite.lite_util import get_datahub_lite
    from datahub.metadata.urns import DatasetUrn

    shop, file = Shop(tmp_path / "my (home), 100%"), tmp_path / "metadata.json"
    text = "_a_ *b* <img src=x> [c](d) & e_f"
    for name in ("a,b) 'c'; ␟*", "魚" * 80):
        shop.put(f"{name}/README.md", "## Schema", f"- `x,(y)` (date): `{text}`", "- z (decimal(5,2)): Price")
        shop.put(f"{name}/a.csv", '"x,(y)",z', "2024-01-01,1.5")
    shop.load()
    assert sync_command(shop.home, file) == f"Wrote 12 datasets to {file}"
    with pytest.raises(UsageError, match="can't be written"):
        sync_command(shop.home, tmp_path)

    command = [sys.executable, "-m", "datahub", "check", "metadata-file", file]
    environment = {**os.environ, "HOME": str(tmp_path)}
    check = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    assert "all valid" in check.stdout

    lite = get_datahub_lite({"type": "duckdb", "config": {"file": str(tmp_path / "lite.duckdb")}})
    records = json.loads(file.read_text())
    for record in records:
        lite.write(MetadataChangeProposalWrapper.from_obj(record))
    urns = {record["entityUrn"] for record in records}
    assert len(urns) == 12
    for urn in urns:
        assert DatasetUrn.from_string(urn).urn() == urn
        assert (urn.count(","), urn.count("("), urn.count(")")) == (2, 1, 1)
        assert len(quote(urn, safe="")) <= 512
    table = lite.get(next(urn for urn in urns if urn.endswith(".a_b_c,PROD)")), aspects=None)
    lite.close()
    first, second = table["schemaMetadata"]["fields"]
    assert (first["fieldPath"], second["nativeDataType"]) == ("x,(y)", "DECIMAL(5,2)")
    shown = MarkdownIt().parseInline(first["description"])[0].children
    assert [(token.type, token.content) for token in shown] == [("text", text)]
    assert table["datasetProfile"]["rowCount"] == 1
