"""Whether the datasets that should keep arriving do."""

from datetime import UTC, datetime, timedelta

from ingest_assets.planning.checks import Finding, warning_check
from ingest_assets.planning.plan import Plan


@warning_check
def datasets_are_fresh(plan: Plan) -> list[Finding]:
    """No dataset's watermark is older than its max_delay_hours."""
    findings, now = [], datetime.now(UTC).replace(tzinfo=None)
    for name, section in sorted({**plan.settings.datasets, **plan.settings.tables}.items()):
        newest = plan.loaded.watermarks.get(name)
        if section.max_delay_hours and (not newest or now - newest > timedelta(hours=section.max_delay_hours)):
            state = f"its newest row is from {newest}" if newest else "it has no rows"
            findings.append(Finding(f"{name} is overdue: {state}, and max_delay_hours is {section.max_delay_hours:g}"))
    return findings
