"""A home for tests: files in, rows out, through the core alone or through the command."""

import csv
import io
import json
import subprocess
import sys
from contextlib import contextmanager

from ingest_assets.errors import IngestError
from ingest_assets.landing import operations
from ingest_assets.planning import building
from ingest_assets.planning.catching_up import Selection, catch_up
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.runs import overwrites
from ingest_assets.reporting.catalog import open_catalog
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.engine import LocalEngine, connect
from ingest_assets.warehouse.home import Home

EVENTS = "event_time,event_type,product_id,user_id"


class CoreLauncher:
    """Does what the Dagster jobs do, and like them skips a run's later steps once one fails."""

    def __init__(self, home, engine):
        self.home, self.engine = home, engine

    def _step(self, name, work):
        try:
            work()
        except (IngestError, OSError) as error:
            return {name: str(error)}
        return {name: None}

    def land(self):
        return self._step("landed_files", lambda: operations.land(self.home, self.engine))

    def change_file(self, verb, path):
        return self._step(verb, lambda: getattr(operations, verb)(self.home, self.engine, path))

    def build_table(self, table, force):
        return self._step("readme_tables", lambda: building.build_table(self.home, self.engine, table, force))

    def build_days(self, run, force):
        steps = {}
        for asset in run.assets:
            steps |= self._step(asset, lambda asset=asset: self._build(asset, run.days, force))
            if steps[asset]:
                break
        return steps

    def _build(self, asset, days, force):
        overwrite = force or overwrites(self.home.settings, asset)
        if problems := building.build(self.home, self.engine, asset, days, overwrite).problems(asset):
            raise IngestError("\n".join(problems))


class Shop:
    def __init__(self, root):
        self.root, self.inbox = root, root / "inbox"
        self.inbox.mkdir(parents=True, exist_ok=True)

    @property
    def home(self):
        return Home.open(self.root)

    @property
    def plan(self):
        return Plan(self.home)

    def configure(self, sections="", **settings):
        """Replaces ingest.toml."""
        lines = [f"{key} = {json.dumps(value, default=str)}" for key, value in settings.items() if value is not None]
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
        home = self.home
        with self.engine() as engine:
            return catch_up(home, lambda: CoreLauncher(home, engine), Selection(**selection), change)

    def load(self, change=None, **selection):
        """A run that must succeed."""
        report = self.run(change, **selection)
        assert not report.failed, (report.errors, [attempt.line for attempt in report.attempts])
        return report

    def command(self, *arguments, **options):
        line = [sys.executable, "-m", "ingest_assets", "--home", str(self.root), *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, check=False, **options)

    def rows(self, query):
        with open_catalog(self.home) as connection:
            return sql.rows(connection, query)

    def column(self, query):
        return [value for (value,) in self.rows(query)]

    def items(self):
        """The items in clean_events, by which most tests tell rows apart."""
        return self.column("select product_id from clean_events order by all")

    def statuses(self):
        return dict(self.rows("select path, status from files"))

    def message(self, path):
        return self.column(f"select message from files where path = {sql.literal(path)}")[0]

    def histories(self):
        """Each ranking's items, without the padding."""
        return dict(self.rows("select ranking_id, actions[:action_count] from enriched_impressions"))
