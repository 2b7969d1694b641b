"""SQL for the actions among clean events, and for their order."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from pathlib import Path

from ingest_assets.attributes.output import Changes, attribute_digests, with_attributes
from ingest_assets.core import sql, zones
from ingest_assets.core.fields import StoredField, extra_fields, history_fields
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.settings import Settings
from ingest_assets.events.clean_events import action_contents
from ingest_assets.planning.plan import Plan


def actions_of(
    events: str,
    settings: Settings,
    codes: Collection[int] | None = None,
    fields: Sequence[StoredField] = (),
    also: Sequence[str] = (),
) -> str:
    """A query for the actions of these types, or of all. Their fields are `_field_0` and so on."""
    words = settings.event_types_of(codes) if codes else list(settings.actions)
    # Unlike a CASE or an IN, this is worked out once for each word of a file's dictionary.
    position = f"list_position({sql.literals(words)}, event_type)"
    lookup = f"({[settings.actions[word] for word in words]}::tinyint[])[{position}]"
    action_type = min(codes) if codes and len(codes) == 1 else lookup
    more = "".join(f", {field.from_event} as _field_{index}" for index, field in enumerate(fields))
    more += "".join(f", {column}" for column in also)
    return f"""
        select user_id as customer_id, event_time as action_time, ({action_type})::tinyint as action_type,
            product_id as item_id, _is_date{more}
        from {events}
        where {position} is not null and user_id is not null and product_id is not null
    """


def events_with(files: Iterable[Path], settings: Settings, changes: Changes, fields: Sequence[StoredField]) -> str:
    """A table of clean events, each with those of these fields that are attributes, as they held at its time."""
    names, moment = [field.name for field in fields], "2 * epoch_us(given.event_time) + 1"
    return with_attributes(sql.parquet(files), settings, changes, names, {"item": "product_id"}, moment)


def with_tie_order(step: str, fields: Sequence[StoredField]) -> str:
    """Puts the fields where a step's ordering ends with `$ties`."""
    return re.sub(r",\s*\$ties", "".join(f", _field_{index} desc nulls last" for index in range(len(fields))), step)


def history_values(settings: Settings) -> list[str]:
    """SQL for each history field of an action, as a history shows it."""
    stored = {field.name: field.from_stored(f"_field_{index}") for index, field in enumerate(extra_fields(settings))}
    return [stored.get(field.name, "action_time") for field in history_fields(settings)]


def day_start_sql(settings: Settings, day: str) -> str:
    return zones.day_start(settings.day_time_zone, day)


def with_bounds(settings: Settings, rankings: str) -> str:
    """A query for rankings that have a `dt`, with the start of their lookback and their cut-off."""
    fixed = settings.actions_start_date
    since = day_start_sql(settings, f"date '{fixed}'" if fixed else f"dt - {settings.actions_lookback_days}")
    start = day_start_sql(settings, "dt")
    delayed = f"coalesce(shown_at, {start}) - to_seconds({settings.cutoff_delay_seconds})"
    return f"select *, {since} as _since, {start if settings.cutoff == 'day' else delayed} as _cutoff from ({rankings})"


def day_sql(settings: Settings, instant: str) -> str:
    return zones.day_of(settings.day_time_zone, instant)


def counts_from_sql(settings: Settings) -> str:
    """SQL for the earliest cut-off before which an action lies."""
    day_end = day_start_sql(settings, f"{day_sql(settings, 'action_time')} + 1")
    return f"if(_is_date, {day_end}, action_time + interval 1 microsecond)"


def action_fingerprints(plan: Plan, fields: Sequence[StoredField]) -> dict[date, str]:
    """Of each day's actions with these fields."""
    attributes = {each.name for each in plan.settings.attributes}.intersection(field.name for field in fields)
    names = [field.name for field in fields if field.name not in attributes]
    digested, held = [*names, ""] if len(names) > 1 else names, attribute_digests(plan, attributes)

    def of_fields(day: date) -> list[list[str]]:
        return sorted(
            [file.typed.days[day].field_digests.get(name, "") for name in digested] for file in plan.loaded.events[day]
        )

    shape = plan.settings.action_types, fields
    contents = plan.once(action_contents).items()
    return {
        day: fingerprint(each, shape, of_fields(day) if names else None, held(day, False)) for day, each in contents
    }
