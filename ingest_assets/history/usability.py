"""Whether the rankings are something that a model can learn from."""

from collections import Counter

from ingest_assets.core.names import LABELS_NAME
from ingest_assets.core.phrases import spans
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.planning.checks import Finding, warning_check
from ingest_assets.planning.plan import Plan


def label_figures(plan: Plan, name: str | None) -> Counter[str]:
    """Counts of the current days' rankings, for a label or for is_order."""
    output, figures = LABELS_NAME if name else IMPRESSIONS.name, Counter[str]()
    for manifest in next(plan[each] for each in plan.planned if each.name == output).all_current.values():
        counts = manifest.facts["labels"][name or "is_order"]
        figures.update(counts, labelled_days=int(counts["labelled_rankings"] > 0), mixed_days=int(counts["mixed"] > 0))
    return figures


@warning_check
def training_set_is_usable(plan: Plan) -> list[Finding]:
    """A ranking has both a positive and a negative item on a quarter of the days, and no file displaced any."""
    rankings = plan[IMPRESSIONS]
    if rankings.stale:
        return _displaced(plan)
    if not rankings.rows:
        return [Finding(f"there are actions but no rankings; {_remedy(plan)}")] if plan[ACTIONS].rows else []
    findings = []
    for name in list[str | None](plan.settings.labels or [None]):
        figures = label_figures(plan, name)
        of = f" for the label {name}" if name else ""
        if 0 < 4 * figures["mixed_days"] < figures["labelled_days"]:
            findings.append(
                Finding(
                    f"only {figures['mixed']:,} of {figures['labelled_rankings']:,} rankings have both a positive and "
                    f"a negative item{of}, on {figures['mixed_days']:,} of {figures['labelled_days']:,} days; "
                    "check that the label means success, and that every day's log has it"
                )
            )
        elif not figures["mixed"] and (figures["labelled_rankings"] or figures["open_rankings"] or not name):
            findings.append(
                Finding(f"no ranking has both a positive and a negative item{of}, since {_cause(plan, name, figures)}")
            )
    return findings + _displaced(plan)


def _cause(plan: Plan, label: str | None, figures: Counter[str]) -> str:
    if figures["with_a_positive"]:
        return "positives stand beside no others; add clicks or impressions, or use `ranking_batches(negatives=N)`"
    if label and not figures["labelled_rankings"]:
        return "all are open; load later actions, or set `ends` for a dataset that delivers no more"
    if label:
        return "no such action follows an item shown; check `of`, `within`, and that both logs have the same ids"
    if plan.loaded.from_sessions:
        return 'no session has an order; map the event type that counts as success to "order" with `event_types`'
    return "no is_order is true; give it the label that counts as success, with `columns` or `computed`"


def _remedy(plan: Plan) -> str:
    if plan.loaded.from_sessions:
        return "no action has a user_session, so set `session_gap_minutes` = 30, or put files in impressions/"
    return 'no impressions file has any, so add one, or set `impressions_from` = "sessions"'


def _displaced(plan: Plan) -> list[Finding]:
    """Rankings were derived if events with sessions were loaded in an earlier scan than any impressions file."""
    files = [file for file in plan.loaded.files if file.typed.kind == "impressions"]
    if plan.settings.impressions_from != "auto" or not files:
        return []
    first_arrival, by_gap = min(file.version.found for file in files), plan.settings.session_gap_minutes is not None
    days = [
        day
        for day, of_day in plan.loaded.events.items()
        if any(file.version.found < first_arrival and (by_gap or file.typed.days[day].has_sessions) for file in of_day)
    ]
    message = (
        f"{files[0].path} has displaced the rankings that were derived from sessions on {spans(days)}; "
        'set `impressions_from` = "files" to confirm that, or "sessions" to get them back'
    )
    return [Finding(message)] if days else []
