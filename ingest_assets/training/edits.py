"""Noticing an edit of ingest.toml that no run has applied, so that nobody trains on what they have just changed."""

from datetime import date
from pathlib import Path

from ingest_assets.core.names import ACTIONS_NAME, ENRICHED, FEATURES_NAME, LABELS_NAME
from ingest_assets.errors import UsageError
from ingest_assets.storage.commits import Commit, read_commit
from ingest_assets.storage.home import Home


def changed_days(root: Path, commit: Commit) -> dict[str, list[date]]:
    """Each output's days that the settings as they are would make otherwise. While a run is under way, none."""
    try:
        home = Home.open(root)
        if home.settings.without_addresses() == commit.settings or home.is_busy():
            return {}
        from ingest_assets.outputs import plan_of
        from ingest_assets.planning.guards import untyped_paths
        from ingest_assets.planning.output import dailies_of

        plan, changed = plan_of(home), {}
        planned = {} if untyped_paths(plan) else {each.name: plan[each].expected for each in dailies_of(plan)}
        for output in (ACTIONS_NAME, ENRICHED, LABELS_NAME, FEATURES_NAME):
            committed = {day: Path(part.folder).name.partition(".")[0] for day, part in commit.days(output).items()}
            expected = planned.get(output, {})
            changed[output] = [day for day in {*committed, *expected} if committed.get(day) != expected.get(day)]
        # A run may have begun since, and the plan then shows its files.
        return {} if home.is_busy() or read_commit(root).id != commit.id else changed
    except (UsageError, OSError):
        # Settings that can't be read change nothing, and a reader may have no right to the ledger or the lock.
        return {}
