"""`readme_tables`: a partition and a view for each table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.phrases import counted
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import Engine, LocalEngine, attempt
from ingest_assets.errors import Problem
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.planning.checks import Finding, warning_check
from ingest_assets.planning.output import LOGIC_VERSION, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.assembly import assemble, describe, table_rows
from ingest_assets.storage.home import TABLES
from ingest_assets.storage.partitions import Staged


@warning_check
def columns_match_readme(plan: Plan) -> list[Finding]:
    """The files have the README's columns and no others, and no cell was rejected."""
    findings = []
    for file in (file for files in plan.loaded.tables.values() for file in files):
        typed = file.typed
        disagreements = typed.description.disagreements if typed.description else []
        findings += [Finding(f"{file.path}: {text}", [file.path]) for text in disagreements]
        if typed.rejects:
            counts = {"dropped row": typed.dropped, "bad cell": typed.bad_cells}
            message = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
            findings.append(Finding(f"{file.path}: {message}; see `rejects`", [file.path], rows=typed.rejects))
    return findings


class ReadmeTables(Output[str]):
    name = "readme_tables"
    description = "One partition per table, and one row per row of its CSV files, typed as their README says."
    partition_noun = "table"
    left_out: ClassVar = {"outdated": "outdated by a later row of their unique_key"}
    warning_checks = (columns_match_readme,)

    def link_folder(self, settings: Settings, key: str) -> str:
        return f"{TABLES}/{key}"

    def files(self, plan: Plan, key: str) -> Sequence[LoadedFile]:
        return plan.loaded.tables.get(key, ())

    def untyped_files(self, plan: Plan, key: str) -> Sequence[LoadedFile]:
        return [file for file in self.files(plan, key) if file.version.failure]

    def inputs(self, plan: Plan) -> dict[str, str]:
        tables = plan.loaded.tables.items()
        return {table: fingerprint(LOGIC_VERSION, [file.typed.key for file in files]) for table, files in tables}

    def stage(self, plan: Plan, engine: Engine, keys: Sequence[str]) -> Iterator[tuple[str, Staged | Problem]]:
        """In this process, since it mostly links files."""
        units = [partial(attempt, partial(assemble, plan.home, self.files(plan, table))) for table in keys]
        return zip(keys, LocalEngine(engine.connection).map(units), strict=True)

    def view(self, plan: Plan, table: str) -> str:
        return table_rows(plan[self].files(table), describe(self.files(plan, table)).columns)


README_TABLES = ReadmeTables()


def table_advice(plan: Plan) -> list[Finding]:
    """Warnings about tables that no check covers."""
    advice: dict[str, list[str]] = defaultdict(list)
    for table, files in plan.loaded.tables.items():
        for file in files:
            for text in file.typed.warnings:
                advice[f"{table}: {text}"].append(file.path)
        facts = plan[README_TABLES].facts(table)
        if repeats := facts.get("key_repeats"):
            key, rows = ", ".join(facts["key"]), counted(repeats, "row")
            message = f"{table}: the likely key ({key}) repeats across files in {rows}; all are kept"
            advice[message] = [file.path for file in files]
    return [Finding(message, files) for message, files in advice.items()]
