"""The home at a glance, as `training_set_status` shows it and `status --check` judges it."""

from dataclasses import astuple, dataclass
from datetime import date
from typing import Any

from ingest_assets.catalog.files import file_rows
from ingest_assets.catalog.freshness import overdue_datasets
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.phrases import listed, spans
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.landing.copies import lost_copies
from ingest_assets.landing.inbox import Inbox
from ingest_assets.landing.survey import survey
from ingest_assets.planning.checks import Finding, WarningCheck, warning_check
from ingest_assets.planning.output import DailyOutput, Output, dailies_of, outputs_of
from ingest_assets.planning.plan import Plan
from ingest_assets.profiles.counts import PROFILES
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.storage.commits import newest_or_none


@dataclass(frozen=True)
class Health:
    stale_days: list[date]
    stale_tables: list[str]
    unread: list[str]  # files that are new or changed, or whose settings are
    changed_settings: list[str]  # since the newest commit, if that leaves anything to do
    rows_by_day: dict[date, int | None]  # of enriched_impressions, and None while stale
    files: dict[str, str]  # those that need attention, and why
    overdue: list[str]
    contents: str  # a fingerprint of what the training set should hold

    @property
    def is_current(self) -> bool:
        return not (self.stale_days or self.stale_tables or self.unread)

    @property
    def fingerprint(self) -> str:
        return fingerprint(*astuple(self))

    @property
    def pending(self) -> list[Finding]:
        """What the next run will apply, of which no output knows yet."""
        unread = f"not read yet, as new or changed or with new settings: {listed(self.unread, 10)}"
        changed = f"changed in the settings, and not applied yet: {listed(self.changed_settings, 10)}"
        return [*[Finding(changed)] * bool(self.changed_settings), *[Finding(unread, self.unread)] * bool(self.unread)]


def health_of(plan: Plan, inbox: Inbox) -> Health:
    enriched = plan[ENRICHED_IMPRESSIONS]
    current = enriched.all_current
    files = {f.path: f"{f.status}: {f.message}" for f in file_rows(plan) if f.status in ("refused", "waiting")}
    files |= {path: message.removeprefix(f"{path}: ") for path, message in lost_copies(plan.ledger).items()}
    files |= dict.fromkeys(sorted(inbox.ignored), "ignored, as neither data nor a README")
    unread, stale = survey(plan.ledger, inbox, thorough=False).unread, sorted(plan.stale_days)
    commit = newest_or_none(plan.home) if unread or stale else None
    settings = plan.settings.without_addresses()
    return Health(
        stale,
        plan[README_TABLES].stale,
        unread,
        [key for key, value in settings.items() if commit.settings.get(key, value) != value] if commit else [],
        {day: current[day].rows if day in current else None for day in sorted(enriched.expected)},
        files,
        overdue_datasets(plan.settings, plan.loaded.watermarks),
        fingerprint(
            [
                sorted(plan[each].expected.items())
                for each in outputs_of(plan)
                if each.is_read_by_models or each is PROFILES
            ]
        ),
    )


def currency_check(output: Output[Any]) -> WarningCheck:
    """Dagster draws a partition green for as long as it was ever built, so each asset says here which are not."""
    noun, name_keys = output.partition_noun, output.name_keys

    def find(plan: Plan) -> list[Finding]:
        keys = [key for key in plan[output].stale if plan[output].last_built(key)]
        days = keys if isinstance(output, DailyOutput) else []
        return (
            [Finding(f"stale, and left out of the views until rebuilt: {name_keys(keys)}", days=days)] if keys else []
        )

    return WarningCheck(f"{noun}s_are_current", f"No {noun} has become stale since it was built.", find)


@warning_check
def outputs_are_current(plan: Plan) -> list[Finding]:
    """No file waits to be read, and no day or table is stale. Stale ones are left out of the views."""
    findings = [
        Finding(f"{output.name} is stale on {spans(days)}", days=days)
        for output in reversed(dailies_of(plan))
        if (days := plan[output].stale)
    ]
    tables = plan[README_TABLES].stale
    return findings + ([Finding(f"stale tables: {listed(tables)}")] if tables else [])
