"""What makes labels, attributes and features fit the other settings. Each error starts with its key."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ingest_assets.core.declarations import DAY_SECONDS, Feature
from ingest_assets.core.kinds import KINDS

if TYPE_CHECKING:
    from ingest_assets.core.settings import Settings

# The columns of `training_examples`, of an export and of a batch that no setting adds.
BUILT_IN_COLUMNS = (
    *KINDS["impressions"].columns,
    *("actions", "action_types", "action_count", "logged_position", "is_sampled", "item_offsets", "action_offsets"),
)
MASK_ENDING = "_is_missing"


def check_declarations(settings: "Settings") -> None:
    """Raises ValueError."""
    for name, label in settings.labels.items():
        _check_actions(settings, f"labels.{name}.of", label.of)
    for name, feature in settings.features.items():
        _check_actions(settings, f"features.{name}.of", feature.of)
        _check_keys(settings, f"features.{name}.by", feature)
        _check_column(settings, f"features.{name}.column", feature)
        _check_windows(settings, f"features.{name}.windows", feature)
    holders = dict.fromkeys(BUILT_IN_COLUMNS, "a built-in column")
    holders |= {column.name.lower(): "`keep`" for column in settings.kept_columns(of_rankings=True)}
    of_events = {column.name.lower() for column in settings.kept_columns(of_rankings=False)}
    for key, column in _added_columns(settings):
        name = column.lower()
        if name in holders or (name in of_events and ".keep." in key):
            raise ValueError(f"{key}: gives the column {column}, as {holders.get(name, '`keep`')} does; rename one")
        if name.startswith("history_") or name.endswith(MASK_ENDING):
            raise ValueError(f"{key}: names like {column} are kept for histories and masks; rename it")
        holders[name] = key


def _added_columns(settings: "Settings") -> Iterator[tuple[str, str]]:
    yield from ((f"{settings.section_key(each.dataset)}.keep.{each.kept}", each.name) for each in settings.attributes)
    yield from ((f"labels.{name}", label.column(name).name) for name, label in settings.labels.items())
    for name, feature in settings.features.items():
        yield from ((f"features.{name}", column.name) for column in feature.columns(name))


def _check_actions(settings: "Settings", key: str, names: list[str]) -> None:
    known = ["click", "cart", "order", *settings.action_types]
    if unknown := [name for name in names if name.lower() not in known]:
        raise ValueError(f"{key}: {unknown[0]!r} is not an action; use {', '.join(known)}, or add it to action_types")


def _check_keys(settings: "Settings", key: str, feature: Feature) -> None:
    known = ["customer", "item", *(each.name for each in settings.attributes if each.role == "item")]
    if unknown := [name for name in feature.by if name not in known]:
        remedy = f"use {', '.join(known)}, or `keep` it in a dataset of items"
        raise ValueError(f"{key}: {unknown[0]!r} is no key or item attribute; {remedy}")
    if len(feature.by) > 1 + bool(feature.has_customer and feature.key):
        raise ValueError(f"{key}: takes one key, or `customer` with one other")


def _check_column(settings: "Settings", key: str, feature: Feature) -> None:
    numbers = [name for name, type in settings.field_types.items() if type.startswith(("BIGINT", "DOUBLE", "DECIMAL"))]
    if feature.aggregate in ("count", "seconds_since"):
        if feature.column is not None:
            raise ValueError(f"{key}: {feature.aggregate} takes none; set `aggregate` to sum, mean or last")
    elif feature.column not in numbers:
        what = "is missing" if feature.column is None else f"{feature.column!r} is no number of an action"
        raise ValueError(f"{key}: {what}; use {', '.join(numbers)}, or `keep` it")


def _check_windows(settings: "Settings", key: str, feature: Feature) -> None:
    for window, seconds in feature.seconds.items():
        if seconds and not settings.actions_start_date and seconds > settings.actions_lookback_days * DAY_SECONDS:
            raise ValueError(f"{key}: {window} is longer than actions_lookback_days ({settings.actions_lookback_days})")
        if seconds and seconds % DAY_SECONDS and not feature.has_customer:
            raise ValueError(f"{key}: {window} is no whole number of days, which it must be where `by` has no customer")
