"""A label, and a first set of features, that suit what the samples hold."""

from collections.abc import Collection, Sequence
from typing import Any

from ingest_assets.core.actions import CLICK, ORDER
from ingest_assets.core.settings import Settings
from ingest_assets.suggest import words
from ingest_assets.suggest.samples import Key, Keys
from ingest_assets.suggest.trial import Trial


def starter_label(trials: Sequence[Trial]) -> Keys:
    """Only for rankings that have none, since the newest days must wait for it."""
    if not (unlabelled := [trial for trial in trials if trial.needs_label]):
        return {}
    actions, days = _actions(trials), [day for trial in trials for day in trial.days]
    why = "the impressions have no label; is this what success means?"
    if ORDER in actions:
        return {"bought": Key({"of": "order", "within": "7d" if (max(days) - min(days)).days >= 28 else "1d"}, why)}
    within = "30m" if all(trial.has_times for trial in unlabelled) else "1d"
    return {"clicked": Key({"of": "click", "within": within}, why)}


def starter_features(settings: Settings, trials: Sequence[Trial], attributes: Collection[str], is_wanted: bool) -> Keys:
    """Unless `is_wanted`, they are only offered, since histories need none."""
    actions = _actions(trials)
    week, month = (f"{days}d" if days <= settings.actions_lookback_days else "all" for days in (7, 30))
    windows = list(dict.fromkeys((week, month)))
    features: dict[str, dict[str, Any]] = {
        "seen": {"by": ["customer", "item"], "windows": list(dict.fromkeys((month, "all")))},
        "since_seen": {"by": ["customer", "item"], "aggregate": "seconds_since"},
        "activity": {"by": "customer", "windows": windows},
    }
    for code, action in ((CLICK, "click"), (ORDER, "order")):
        if code in actions:
            features[f"item_{action}s"] = {"by": "item", "of": action, "windows": windows}
    if groups := [name for name in attributes if words.weight(name, words.GROUPS)]:
        features["affinity"] = {
            "by": ["customer", max(groups, key=lambda name: words.weight(name, words.GROUPS))],
            "windows": [month],
        }
    question = "" if is_wanted else "does your ranker take features?"
    return {name: Key(keys, question * (name == "seen"), not is_wanted) for name, keys in features.items()}


def _actions(trials: Sequence[Trial]) -> set[int]:
    """With no log of actions at hand, the usual ones."""
    return {code for trial in trials for code in trial.actions} or {CLICK, ORDER}
