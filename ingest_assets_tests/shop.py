"""A home for tests: files in, rows out, through the run function or through the command."""

import csv
import io
import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from ingest_assets.build import erasing, files
from ingest_assets.build.run import run
from ingest_assets.build.update import updating
from ingest_assets.catalog.database import attach_catalog
from ingest_assets.catalog.findings import all_findings
from ingest_assets.core import sql
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import LocalEngine, connect, prepare
from ingest_assets.erasure.requests import requested_ids
from ingest_assets.errors import in_full
from ingest_assets.outputs import daily_outputs, open_home, plan_of
from ingest_assets.planning.output import dailies_of
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.selection import Selection
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.training import latest_commit

EVENTS = "event_time,event_type,product_id,user_id"


DAILY_ASSETS = tuple(output.name for output in daily_outputs(Settings()))


@dataclass
class Run:
    """An update's report, and the plan that it ended with."""

    plan: Plan
    attempts: list
    built: dict  # days, by output
    tables: list
    errors: list
    warnings: list
    failed: bool


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value)


@cache
def _reader(thread):
    """Kept, since starting a DuckDB costs more than a test's query. It must remember no file between queries."""
    return connect({"threads": "1", "enable_external_file_cache": "false", "autoinstall_known_extensions": "false"})


def treat_files_as_large(patch):
    """A CSV is then read in parallel, and typed alone."""
    patch.setattr("ingest_assets.formats.csv.SMALL_BYTES", 0)
    patch.setattr("ingest_assets.loading.typist.ROWS_TOGETHER", 0)


class Shop:
    def __init__(self, root):
        self.root, self.inbox = root, root / "inbox"
        self.inbox.mkdir(parents=True, exist_ok=True)

    @property
    def home(self):
        return open_home(self.root)

    @property
    def plan(self):
        return plan_of(self.home)

    def configure(self, sections="", **settings):
        """Replaces ingest.toml."""
        settings.setdefault("settle_seconds", 0 if "erasures" in sections else None)
        values = {
            key: json.loads(json.dumps(value, default=str)) for key, value in settings.items() if value is not None
        }
        lines = [f"{key} = {_toml(value)}" for key, value in values.items()]
        (self.root / "ingest.toml").write_text("\n".join([*lines, sections]), encoding="utf-8")

    def put(self, path, *lines):
        file = self.inbox / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return file

    def put_rows(self, path, header, rows):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([header.split(","), *rows])
        return self.put(path, text.getvalue().removesuffix("\n"))

    def put_events(self, path, *lines):
        return self.put(path, EVENTS, *lines)

    def put_rankings(self, path, *rankings):
        """Each ranking is a day, an id, a customer and its items, of which none was ordered."""
        rows = [(*key, json.dumps([{"item_id": i, "is_order": False} for i in items])) for *key, items in rankings]
        return self.put_rows(path, "dt,ranking_id,customer_id,impressions", rows)

    def put_parquet(self, path, query):
        (self.inbox / path).parent.mkdir(parents=True, exist_ok=True)
        with connect() as connection:
            sql.write(connection, query, self.inbox / path)

    @contextmanager
    def engine(self):
        with connect() as connection:
            yield LocalEngine(connection)

    def run(self, change=None, **selection):
        """`change` is a function of the update, or the name and the arguments of one in `files`."""
        with updating(self.home) as update, update.step():
            asked = (
                change if not isinstance(change, tuple) else lambda _: getattr(files, change[0])(update, *change[1:])
            )
            run(update, Selection(**selection), asked)
        report = update.report
        days = {
            output.name: report.built[output.name] for output in dailies_of(update.plan) if output.name in report.built
        }
        tables = sorted(report.built.get(README_TABLES.name, ()))
        errors = list(map(in_full, report.errors))
        return Run(update.plan, report.attempts, days, tables, errors, report.warnings, report.failed)

    def forget(self, *customers, run=True):
        ids = requested_ids(self.home.settings, map(str, customers), None)
        return self._request(lambda update: erasing.forget(update, ids), run)

    def expire(self, run=True):
        return self._request(erasing.expire, run)

    def _request(self, change, run):
        """Without `run`, as if the command were killed once it had recorded the request."""
        if run:
            return self.load(change)
        with updating(self.home) as update:
            change(update)
        return False

    def land(self):
        with updating(self.home) as update:
            return files.land(update)

    def copies(self):
        return sorted(self.home.landed.glob("*.parquet"))

    def load(self, change=None, **selection):
        """A run that must succeed."""
        report = self.run(change, **selection)
        assert not report.failed, (report.errors, [attempt.line for attempt in report.attempts])
        return report

    def command(self, *arguments, **options):
        line = [sys.executable, "-m", "ingest_assets", "--home", str(self.root), *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, check=False, **options)

    def rows(self, query):
        with _reader(threading.get_ident()).cursor() as connection:
            try:
                attach_catalog(prepare(connection), self.home)
                return sql.rows(connection, query)
            finally:
                connection.execute("use memory; detach database if exists catalog")

    def column(self, query):
        return [value for (value,) in self.rows(query)]

    def items(self):
        """The items in clean_events, by which most tests tell rows apart."""
        return self.column("select product_id from clean_events order by all")

    def statuses(self):
        return dict(self.rows("select path, status from files"))

    def message(self, path):
        return self.column(f"select message from files where path = {sql.literal(path)}")[0]

    def warnings(self):
        return "\n".join(in_full(finding.message) for finding in all_findings(self.plan))

    def histories(self):
        """Each ranking's items, without the padding."""
        return dict(self.rows("select ranking_id, actions[:action_count] from enriched_impressions"))


def caught_up(histories, shop):
    """`Histories` moves on in the background."""
    deadline = time.monotonic() + 60
    while histories.commit != latest_commit(shop.root):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return histories
