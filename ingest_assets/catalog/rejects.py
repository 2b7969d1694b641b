"""The `rejects` view."""

from ingest_assets.catalog.view import View
from ingest_assets.core import sql
from ingest_assets.core.columns import LINE, PATH, Column
from ingest_assets.core.sql import Connection
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.events.raw_events import LOADED_FILES, lines_by_day
from ingest_assets.events.sessions import PAST_LIMIT, days_of_sessions
from ingest_assets.events.split_rankings import MOST_ITEMS
from ingest_assets.planning.output import dailies_of
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import REJECTS

_COLUMNS = (
    PATH,
    LINE,
    Column("column_name", "VARCHAR", "The bad cell's column, or NULL for the whole row."),
    Column("value", "VARCHAR", "The cell or row, up to 1000 characters."),
    Column("reason", "VARCHAR", "What is wrong with it."),
    Column("dropped", "BOOLEAN", "Whether the row was left out. If not, the cell became NULL."),
)


def _query(plan: Plan, _: Connection) -> str:
    """The rejects that typing and the outputs wrote, and the rows of days that are out of range."""
    home, typed = plan.home, plan.home.typed
    loaded = [file for file in plan.loaded.files if not file.version.failure and (home.typed / file.typed.key).exists()]
    files = [typed / file.typed.key / REJECTS for file in loaded if file.typed.rejects]
    files += [file for output in dailies_of(plan) for file in plan[output].all_files(REJECTS)]

    outside: dict[bool, list[str]] = {True: [], False: []}
    for file in loaded:
        for day in file.typed.days.keys() - plan.loaded.in_range(file).keys():
            outside[file.is_actions].append(f"{sql.exact(typed / file.typed.key)}/dt={day}/*.parquet")
    first_day = plan.settings.first_day
    events = lines_by_day("_line", sorted(outside[True]))
    rankings = lines_by_day("unnest(_lines)", sorted(outside[False]))
    out_of_range = f"""
        select _source, _line as line, null::varchar as column_name, dt::varchar as value, case
            when dt < date '{first_day}' then 'before first_day ({first_day}); loads once that is earlier'
            when dt < date '{plan.loaded.first_day}' then 'expired; the next `expire` deletes it'
            else 'after today, so outside the range from first_day to today; loads when its day comes'
        end as reason, true as dropped
        from ({events} union all {rankings})
    """
    listed = f"{out_of_range} union all select * from {sql.parquet(files)}" if files else out_of_range
    if cut := [
        day
        for day in plan[IMPRESSIONS].all_current
        if plan[IMPRESSIONS].files(day, PAST_LIMIT) and plan[CLEAN_EVENTS].current(day)
    ]:
        items = sql.parquet(plan[IMPRESSIONS].all_files(PAST_LIMIT))
        days = sorted({each for day in cut for each in days_of_sessions(plan, day)})
        events = sql.parquet(file for day in days for file in plan[CLEAN_EVENTS].files(day))
        listed += f"""
            union all select _source, _line, 'product_id', product_id::varchar,
                'its session is past the limit of {MOST_ITEMS:,} items, so it is an action but in no ranking', false
            from {events} as events semi join {items} as items
                on user_id = customer_id and product_id = item_id and event_time = first_time
        """
    names = ", ".join(column.name for column in _COLUMNS)
    return f"select {names} from ({listed}) as listed inner join {LOADED_FILES} as files using (_source)"


REJECTS_VIEW = View("rejects", "One row per bad cell or row of a loaded file.", lambda _: _COLUMNS, _query)
