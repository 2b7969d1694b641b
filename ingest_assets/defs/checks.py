"""The checks, as the UI lists them. They are unpartitioned, and name the days that they fail on."""

from collections.abc import Iterable, Sequence
from datetime import date

import dagster as dg

from ingest_assets.build.commit import Outcome
from ingest_assets.core.phrases import listed, printable, spans
from ingest_assets.defs import metadata
from ingest_assets.planning.checks import BlockingCheck, Finding, WarningCheck
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan


def specs(asset: str, checks: Iterable[WarningCheck | BlockingCheck | None]) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            check.name, asset=asset, description=check.description, blocking=isinstance(check, BlockingCheck)
        )
        for check in checks
        if check
    ]


def warning_results(plan: Plan, checks: Iterable[WarningCheck]) -> list[dg.AssetCheckResult]:
    """For the whole home, since the UI shows one result for all partitions."""
    return [_result(check.name, check.find(plan), dg.AssetCheckSeverity.WARN) for check in checks]


def blocking_results(plan: Plan, output: DailyOutput, outcome: Outcome[date]) -> list[dg.AssetCheckResult]:
    severity = dg.AssetCheckSeverity.ERROR
    of_caches = [_result(name, list(map(Finding, found)), severity) for name, found in outcome.cache_violations.items()]
    # Days that could not be built were not measured, so the check has nothing to say of them.
    if not output.blocking_check or (outcome.errors and not outcome.violations):
        return of_caches
    findings = [
        Finding(f"{day}: {violation}", [file.path for file in output.files(plan, day)], [day])
        for day, violation in outcome.violations.items()
    ]
    rows = [manifest.rows for day in (*outcome.built, *outcome.skipped) if (manifest := plan[output].current(day))]
    return [
        *of_caches,
        _result(output.blocking_check.name, findings, severity, days_passed=len(rows), rows_passed=sum(rows)),
    ]


def _result(
    name: str, findings: Sequence[Finding], severity: dg.AssetCheckSeverity, **measured: int
) -> dg.AssetCheckResult:
    shown: metadata.Metadata = dict(measured)
    if findings:
        shown |= {
            "days": spans((day for finding in findings for day in finding.days), metadata.MOST_ROWS),
            "files": listed(dict.fromkeys(path for finding in findings for path in finding.files), metadata.MOST_ROWS),
            "rows": sum(finding.rows for finding in findings),
            "findings": metadata.table([{"finding": finding.message} for finding in findings]),
        }
    return dg.AssetCheckResult(
        check_name=name,
        passed=not findings,
        severity=severity,
        description=metadata.plain(printable(listed((finding.message for finding in findings), 3))) or None,
        metadata={key: value for key, value in shown.items() if value != ""},
    )
