"""The queries behind the catalog's views. Each leaves out the days that are stale."""

from collections import defaultdict
from pathlib import Path

from ingest_assets.events.layout import find_columns
from ingest_assets.intake.landed import landed_rows
from ingest_assets.intake.routing import Router
from ingest_assets.intake.sources import Source
from ingest_assets.kinds import EVENT_COLUMNS
from ingest_assets.outputs import COLUMNS
from ingest_assets.planning.plan import Plan
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.publishing import REJECTS

SOURCES = "_ingest.sources"


def daily_rows(plan: Plan, asset: str) -> str:
    """A glob rather than a list of files, so a connection that stays open outlives a rebuild."""
    published = plan.published(asset)
    current = {day: manifest for day in published if (manifest := plan.current(asset, day))}
    if not any(name.endswith(".parquet") for manifest in current.values() for name in manifest.files):
        return sql.no_rows(COLUMNS[asset])
    folders = [f"{sql.exact(plan.home.output(asset))}/dt=*"]
    if len(current) < len(published):
        # A stale day may be damaged, so it must not even be opened.
        folders = [sql.exact(plan.home.partition(asset, day)) for day in sorted(current) if current[day].files]
    names = ", ".join(column.name for column in COLUMNS[asset])
    return f"select {names} from ({sql.by_day(f'{folder}/*.parquet' for folder in folders)})"


def only_day(source: Source) -> object:
    """The day of all of a source's rows, if they have just one."""
    return next(iter(source.typed.days)) if len(source.typed.days) == 1 and not source.typed.dropped else None


def raw_events(plan: Plan) -> str:
    """Reads the landed copies themselves, and takes each row's day from the typed rows."""
    sources = [source for source in plan.loaded.sources if source.is_actions]
    if not sources:
        return sql.no_rows(COLUMNS["raw_events"])
    layouts: dict[tuple[object, ...], list[Source]] = defaultdict(list)
    for source in sources:
        landed = source.version.landed
        layouts[source.typed.dataset, *landed.columns, *landed.types, *landed.packed, landed.first_line].append(source)
    delivered = " union all ".join(delivered_rows(plan, group) for group in layouts.values())
    mixed = [plan.home.typed / s.typed.key for s in sources if s.typed.days and not only_day(s)]
    days = _lines_by_day("_line", [f"{sql.exact(folder)}/dt=*/*.parquet" for folder in mixed])
    stale = sql.literals(sorted(plan.stale("raw_events")))
    return f"""
        select * from (
            select {", ".join(EVENT_COLUMNS)}, other_columns, sources.dataset,
                coalesce(sources.only_day, days.dt) as dt, sources.path as _file, _line
            from ({delivered}) as delivered
            inner join {SOURCES} as sources using (_source)
            left join ({days}) as days using (_source, _line)
        ) where dt is null or not list_contains({stale}::date[], dt)
    """


def delivered_rows(plan: Plan, sources: list[Source]) -> str:
    """The landed rows of files that have one dataset and one header."""
    router = Router(plan.settings, {})
    dataset, landed = sources[0].typed.dataset, sources[0].version.landed
    positions = find_columns(router.kind(dataset), router.datasets[dataset], landed.columns, True)
    placed = [f"{f'c{positions[name]}' if name in positions else 'null'}::varchar as {name}" for name in EVENT_COLUMNS]
    others = sorted(set(range(len(landed.columns))) - {positions.get(name) for name in EVENT_COLUMNS})
    names, values = (
        sql.literals(landed.columns[i] for i in others),
        ", ".join(f"c{i}::varchar" for i in others),
    )
    keys = sql.literals(source.typed.key for source in sources)
    copies = [plan.home.landed / source.version.copy_name for source in sources]
    return (
        f"select {', '.join(placed)}, map({names}::varchar[], [{values}]::varchar[]) as other_columns, "
        f"{keys}[_copy::bigint + 1] as _source, _line from ({landed_rows(copies, landed)})"
    )


def _lines_by_day(line: str, patterns: list[str]) -> str:
    if not patterns:
        return "select '' as _source, 0::bigint as _line, null::date as dt where false"
    return f"select _source, {line} as _line, dt from ({sql.by_day(patterns)})"


def rejects(plan: Plan) -> str:
    home = plan.home
    files: list[Path] = [home.typed / s.typed.key / REJECTS for s in plan.loaded.sources if s.typed.rejects]
    for asset, fact in (("clean_events", "held"), ("impressions", "resent")):
        files += [
            home.partition(asset, day) / REJECTS for day in plan.expected[asset] if fact in plan.facts(asset, day)
        ]

    outside: dict[bool, list[str]] = {True: [], False: []}
    for source in plan.loaded.sources:
        for day in source.typed.days.keys() - plan.loaded.in_range(source).keys():
            outside[source.is_actions].append(f"{sql.exact(home.typed / source.typed.key)}/dt={day}/*.parquet")
    first_day = plan.settings.first_day
    events = _lines_by_day("_line", sorted(outside[True]))
    rankings = _lines_by_day("unnest(_lines)", sorted(outside[False]))
    out_of_range = f"""
        select _source, _line as line, null::varchar as column_name, dt::varchar as value, case
            when dt < date '{first_day}' then 'before first_day ({first_day}); loads once that is earlier'
            else 'after today, so outside the range from first_day to today; loads when its day comes'
        end as reason, true as dropped
        from ({events} union all {rankings})
    """
    listed = f"{out_of_range} union all select * from {sql.parquet(files)}" if files else out_of_range
    names = ", ".join(column.name for column in COLUMNS["rejects"])
    return f"select {names} from ({listed}) as listed inner join {SOURCES} as sources using (_source)"
