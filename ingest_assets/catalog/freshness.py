"""Whether the datasets that should keep arriving do."""

from collections.abc import Mapping
from datetime import UTC, datetime

from ingest_assets.core.settings import Settings
from ingest_assets.core.zones import today_in
from ingest_assets.planning.checks import Finding, warning_check
from ingest_assets.planning.plan import Plan


def delay_limits(settings: Settings) -> dict[str, float]:
    today = today_in(settings.day_time_zone)
    delivering = {name: each for name, each in settings.sections.items() if (each.ends or today) >= today}
    return {name: hours for name, section in sorted(delivering.items()) if (hours := section.max_delay_hours)}


def overdue_datasets(settings: Settings, watermarks: Mapping[str, datetime]) -> list[str]:
    now = datetime.now(UTC).replace(tzinfo=None)
    return [
        name
        for name, hours in delay_limits(settings).items()
        if name not in watermarks or (now - watermarks[name]).total_seconds() > hours * 3600
    ]


@warning_check
def datasets_are_fresh(plan: Plan) -> list[Finding]:
    """No dataset's watermark is older than its max_delay_hours."""
    findings, watermarks, limits = [], plan.loaded.watermarks, delay_limits(plan.settings)
    for name in overdue_datasets(plan.settings, watermarks):
        state = f"its newest row is from {watermarks[name]}" if name in watermarks else "it has no rows"
        findings.append(Finding(f"{name} is overdue: {state}, and max_delay_hours is {limits[name]:g}"))
    return findings
