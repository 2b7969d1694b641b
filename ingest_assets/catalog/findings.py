"""The warnings about files, and all of a home's warnings together."""

from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from ingest_assets.catalog.files import file_rows
from ingest_assets.catalog.freshness import datasets_are_fresh
from ingest_assets.catalog.profiles import days_look_usual
from ingest_assets.core.kinds import BUILT_IN_DATASETS
from ingest_assets.core.phrases import counted, listed
from ingest_assets.errors import framed
from ingest_assets.landing.copies import lost_copies
from ingest_assets.landing.customer_columns import hidden_rows, unsearched_tables
from ingest_assets.planning.checks import Finding, WarningCheck, warning_check
from ingest_assets.planning.output import Output, outputs_of
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.output import table_advice


@warning_check
def files_are_readable(plan: Plan) -> list[Finding]:
    """No file is refused or waiting, or has rows that belong to no day."""
    findings = [
        Finding(framed(f"{file.path}: {file.status}: ", file.message or ""), [file.path])
        for file in file_rows(plan)
        if file.status in ("refused", "waiting")
    ]
    findings += [Finding(message, [path]) for path, message in lost_copies(plan.ledger).items()]
    for file in plan.loaded.files:
        path, typed = file.path, file.typed
        if file.version.problem and typed is file.version.typed:
            findings.append(Finding(framed(f"{path}: ", file.version.problem), [path]))
        in_range = plan.loaded.in_range(file)
        dayless = typed.dropped + sum(rows.rows for day, rows in typed.days.items() if day not in in_range)
        if dayless and typed.kind != "table":
            why = "dropped" if dayless == typed.dropped else "dropped, before first_day or after today"
            findings.append(Finding(f"{path}: {counted(dayless, 'row')} {why}; see `rejects`", [path], rows=dayless))
    return findings


@warning_check
def erasures_are_applied(plan: Plan) -> list[Finding]:
    """No row of an erased customer waits to be deleted, and no table that seems to hold customers goes unsearched."""
    findings = [Finding(line) for line in unsearched_tables(plan.ledger)]
    if hidden := hidden_rows(plan.ledger):
        message = (
            f"{counted(sum(hidden.values()), 'row')} in {listed(hidden)} match erased customers only under changed "
            "settings, and are hidden; if the customer column is right, `forget` any erased customer again to delete "
            "them, and if not, correct it to get them back"
        )
        findings.append(Finding(message, rows=sum(hidden.values())))
    return findings


FILE_CHECKS = (files_are_readable, datasets_are_fresh, erasures_are_applied)


def file_advice(plan: Plan) -> list[Finding]:
    """Warnings about loaded files that no check covers: their rows are kept."""
    findings, shared = [], defaultdict[str, list[str]](list)
    for file in plan.loaded.files:
        for warning in file.version.warnings:
            shared[warning].append(file.path)
        for warning in () if file.typed.kind == "table" else file.typed.warnings_under(plan.settings):
            shared[warning].append(file.path)
        if (ends := plan.settings.section_of(file.typed.dataset).ends) and max(file.typed.days, default=ends) > ends:
            shared[f"has rows after {ends}, though `ends` says that none come; they are loaded"].append(file.path)
        if unused := file.typed.unused_columns:
            shared[f"nothing uses {listed(unused, 12)}; `keep` adds a column to training_examples"].append(file.path)
        if file.typed.kind != "table" and (cells := file.typed.bad_cells):
            message = f"{file.path}: {counted(cells, 'bad cell')}; see `rejects`"
            findings.append(Finding(message, [file.path], rows=cells))
    return [*(Finding(f"{listed(paths, 2)}: {warning}", paths) for warning, paths in shared.items()), *findings]


def unused_sections(plan: Plan) -> list[str]:
    """A section with no kind is taken for a README table's, so a misspelt name would do nothing in silence."""
    known = {*BUILT_IN_DATASETS, *plan.loaded.tables, *(entry.name for entry in plan.ledger.table_names)}
    known |= {name.partition("__")[0] for name in known}
    warnings = []
    for name, section in plan.settings.datasets.items():
        if plan.ledger.files and not section.kind and name not in known:
            nearest = "".join(f"; did you mean {other}?" for other in get_close_matches(name, sorted(known), n=1))
            warnings.append(f"datasets.{name}: has no kind, and no dataset or README table has that name{nearest}")
    return warnings


def warning_checks(outputs: Iterable[Output[Any]]) -> list[WarningCheck]:
    """Those that `fail_on` may name."""
    return [*FILE_CHECKS, *(check for output in outputs for check in output.warning_checks), days_look_usual]


def fatal_findings(plan: Plan) -> list[str]:
    """A line for each check in `fail_on` that fails."""
    return [
        f"{check.name} fails, and fail_on names it: {listed((finding.message for finding in findings), 3)}"
        for check in warning_checks(outputs_of(plan))
        if check.name in plan.settings.fail_on and (findings := check.find(plan))
    ]


def all_findings(plan: Plan) -> list[Finding]:
    of_outputs = [found for output in outputs_of(plan) for check in output.warning_checks for found in check.find(plan)]
    return [
        *(found for check in FILE_CHECKS for found in check.find(plan)),
        *file_advice(plan),
        *of_outputs,
        *days_look_usual.find(plan),
        *table_advice(plan),
    ]
