"""What a feature means, in plain SQL over two tables: `asked`, of items shown, and `seen`, of actions or totals."""

from ingest_assets.attributes.output import Changes, with_attributes
from ingest_assets.core.declarations import DAY_SECONDS, Feature
from ingest_assets.core.fields import fields_named
from ingest_assets.core.settings import Settings
from ingest_assets.history.action_rows import day_sql, day_start_sql, with_bounds


def asked_rows(settings: Settings, changes: Changes, items: str) -> str:
    """A table of items shown, which have a `dt` and a `shown_at`, with their bounds and attributes."""
    names, ids = [each.name for each in settings.attributes], {"item": "item_id", "customer": "customer_id"}
    return with_attributes(
        f"({with_bounds(settings, items)})", settings, changes, names, ids, "2 * epoch_us(given._cutoff)"
    )


def asked_key(settings: Settings, key: str) -> str:
    """SQL for an item shown's key, as the store holds it."""
    [*fields] = fields_named(settings, [key])
    return fields[0].as_key(fields[0].from_event) if fields else "item_id"


def cutoff_of(settings: Settings, feature: Feature, days_back: int = 0) -> str:
    if feature.has_customer:
        return "asked._cutoff"
    return day_start_sql(settings, f"{day_sql(settings, 'asked._cutoff')} - {days_back}")


def in_window(settings: Settings, feature: Feature, window: str) -> str:
    """Whether a row that has the right keys and a value counts."""
    start = "asked._since"
    if (seconds := feature.seconds[window]) and feature.has_customer:
        start = f"greatest({start}, asked._cutoff - to_seconds({seconds}))"
    elif seconds:
        start = f"greatest({start}, {cutoff_of(settings, feature, seconds // DAY_SECONDS)})"
    codes = sorted(settings.codes_of(feature.of or settings.actions))
    return (
        f"seen.action_type in {codes} and seen.action_time >= {start} "
        f"and seen.counts_from <= {cutoff_of(settings, feature)}"
    )


def value_of(settings: Settings, feature: Feature, window: str) -> str:
    """Over `seen` rows that have a `_count`, a `_sum`, a `_last` and a `_place`."""
    where = f"filter (where {in_window(settings, feature, window)})"
    count, total = f"sum(seen._count) {where}", f"sum(seen._sum) {where}"
    return {
        "count": f"coalesce({count}, 0)",
        "sum": f"coalesce({total}, 0)",
        "mean": f"{total} / {count}",
        "last": f"arg_min(seen._last, seen._place) {where}",
        "seconds_since": f"min(epoch_us({cutoff_of(settings, feature)}) - epoch_us(seen.action_time)) {where} / 1e6",
    }[feature.aggregate]
