"""The checks, as the UI lists them. They are unpartitioned, and name the days that they fail on."""

from collections.abc import Sequence

from ingest_assets.build.update import Update
from ingest_assets.catalog.findings import FILE_CHECKS
from ingest_assets.catalog.freshness import datasets_are_fresh, delay_limits
from ingest_assets.catalog.health import currency_check, outputs_are_current
from ingest_assets.catalog.profiles import days_look_usual, judged_figures
from ingest_assets.core.phrases import listed, printable, spans
from ingest_assets.errors import framed
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.history.usability import label_figures, training_set_is_usable
from ingest_assets.planning.checks import BlockingCheck, Finding, WarningCheck
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.reporting import metadata
from ingest_assets.reporting.graph import LANDED_FILES, STATUS, Graph
from ingest_assets.reporting.notices import Checked, Metadata


def _warning_checks(graph: Graph, asset: str) -> Sequence[WarningCheck]:
    if output := graph.outputs.get(asset):
        return (*output.warning_checks, currency_check(output))
    return FILE_CHECKS if asset == LANDED_FILES else (outputs_are_current, days_look_usual)


def _blocking_checks(graph: Graph, asset: str) -> list[BlockingCheck]:
    output = graph.outputs.get(asset)
    checked = (output, *output.caches(graph.settings)) if output else ()
    return [each.blocking_check for each in checked if each.blocking_check]


def declared(graph: Graph, asset: str) -> list[WarningCheck | BlockingCheck]:
    return [*_warning_checks(graph, asset), *_blocking_checks(graph, asset)]


def warnings(graph: Graph, plan: Plan, asset: str, pending: Sequence[Finding] = ()) -> list[Checked]:
    """For the whole home, since the UI shows one result for all partitions. `pending` is as in Health."""
    return [
        _evaluation(
            asset,
            check,
            [*(pending if check is outputs_are_current else ()), *check.find(plan)],
            check.name in plan.settings.fail_on,
            _counts(graph, plan, asset, check),
        )
        for check in _warning_checks(graph, asset)
    ]


def blocking(graph: Graph, update: Update, output: DailyOutput) -> list[Checked]:
    plan, outcome = update.plan, update.report.outcome(output)
    own, evaluations = _blocking_checks(graph, output.name), []
    for cache in output.caches(plan.settings):
        if (check := cache.blocking_check) and check in own:
            findings = list(map(Finding, update.report.outcome(cache).violations.values()))
            evaluations.append(_evaluation(output.name, check, findings, True, {"rows_checked": plan[cache].rows}))
    # Days that could not be built were not measured, so the check has nothing to say of them.
    if output.blocking_check and (outcome.violations or not outcome.errors):
        findings = [
            Finding(framed(f"{day}: ", violation), [file.path for file in output.files(plan, day)], [day])
            for day, violation in outcome.violations.items()
        ]
        rows = [manifest.rows for manifest in plan[output].all_current.values()]
        covered = "each current day as it was built; the rows are those of these days, also where a sample was compared"
        counts = {"days_passed": len(rows), "rows_passed": sum(rows), "covered": covered}
        evaluations.append(_evaluation(output.name, output.blocking_check, findings, True, counts))
    return evaluations


def _counts(graph: Graph, plan: Plan, asset: str, check: WarningCheck) -> Metadata:
    if check is datasets_are_fresh:
        watermarks = plan.loaded.watermarks
        limits = [
            {"dataset": name, "newest": watermarks.get(name), "max_delay_hours": f"{hours:g}"}
            for name, hours in delay_limits(plan.settings).items()
        ]
        return {"datasets_checked": len(limits), "limits": metadata.table(limits)}
    if check is days_look_usual:
        judged = judged_figures(plan)
        days = {each.dt for each in judged}
        covered = spans(days) or "none, as it takes some weeks to know what is usual"
        return {"days_checked": len(days), "figures_checked": len(judged), "covered": covered}
    if check is training_set_is_usable:
        of_labels = {
            name or "is_order": label_figures(plan, name) for name in list[str | None](plan.settings.labels or [None])
        }
        return {
            "days_checked": len(plan[IMPRESSIONS].all_current),
            "rows_checked": plan[IMPRESSIONS].rows,
            "covered": "the rankings of the current days of impressions; `mixed` ones have a positive and a negative",
            **{f"{name}_{figure}": count for name, figures in of_labels.items() for figure, count in figures.items()},
        }
    if asset == LANDED_FILES:
        rows = sum(file.typed.rows + file.typed.dropped for file in plan.loaded.files)
        return {"files_checked": len(plan.ledger.files), "rows_checked": rows}
    if asset == STATUS:
        return {"days_checked": len(plan.days), "tables_checked": len(plan.loaded.tables)}
    output = graph.outputs[asset]
    keys = plan[output].expected
    files = {file.path for key in keys for file in output.files(plan, key)}
    return {
        f"{output.partition_noun}s_checked": len(keys),
        f"stale_{output.partition_noun}s": len(plan[output].stale),
        "files_checked": len(files),
        "rows_checked": plan[output].rows,
    }


def _evaluation(
    asset: str,
    check: WarningCheck | BlockingCheck,
    findings: Sequence[Finding],
    fails_the_run: bool,
    counts: Metadata,
) -> Checked:
    shown: Metadata = {"checked": check.description, **counts}
    messages = [metadata.for_dagster(finding.message) for finding in findings]
    if findings:
        shown |= {
            "days": spans((day for finding in findings for day in finding.days), metadata.MOST_ROWS),
            "files": listed(dict.fromkeys(path for finding in findings for path in finding.files), metadata.MOST_ROWS),
            "rows": sum(finding.rows for finding in findings),
            "findings": metadata.table([{"finding": message} for message in messages]),
        }
    description = metadata.plain(printable(listed(messages, 3))) or None
    shown = {name: value for name, value in shown.items() if value != ""}
    return Checked(asset, check.name, not findings, fails_the_run, description, shown)
