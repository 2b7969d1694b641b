"""A day of `clean_events`, from the typed rows of the files that have that day."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.actions import ACTION_TYPES
from ingest_assets.core.kinds import EVENT_COLUMNS
from ingest_assets.core.sql import Connection
from ingest_assets.events.overlap import contested_datasets, keyed_files
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import REJECTS, Staged, link, parts


def typed_parts(home: Home, file: LoadedFile, day: date) -> list[Path]:
    return parts(home.typed / file.typed.key / f"dt={day}")


def clean_day(
    home: Home,
    day: date,
    files: Sequence[LoadedFile],
    earlier: Sequence[LoadedFile],
    raw_rows: int,
    connection: Connection,
) -> Staged:
    """Links the typed rows into place, and rewrites only those of files that lose rows.

    `earlier` are the files of the day before that have a `unique_key`.
    """
    folder = home.stage()
    counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for file in (file for file in files if file.is_late_on(day)):
        late = f"select count(*) from {sql.parquet(typed_parts(home, file, day))} where event_time <= $mark"
        counts["late"][file.typed.key] = sql.rows(connection, late, mark=file.watermark)[0][0]

    overlaps = set()
    for key, outcome, original, rows in _find_skipped(home, day, files, earlier, connection):
        counts[outcome][key] += rows
        overlaps |= {key, original} if original else set()
    if counts["held"]:
        sql.write(connection, sql.statement("events/list_held_events"), folder / REJECTS)

    for file in files:
        key, typed = file.typed.key, typed_parts(home, file, day)
        if any(key in counts[outcome] for outcome in ("held", "repeated", "outdated")):
            sql.define(connection, typed_rows=f"select * from {sql.parquet(typed)}")
            sql.write(connection, sql.statement("events/keep_events"), folder / f"{key}.parquet")
        else:
            for index, part in enumerate(typed):
                link(part, folder / f"{key}-{index}.parquet")

    by_type = f"select event_type, count(*) from {sql.parquet(parts(folder))} group by all order by 2 desc, 1"
    written = sql.rows(connection, by_type) if parts(folder) else []
    clean = sum(n for _, n in written)
    repeated = sum(counts["repeated"].values()) + sum(counts["outdated"].values())
    held = sum(counts["held"].values())
    other_types = [(name or "(empty)", rows) for name, rows in written if name not in ACTION_TYPES]
    facts: dict[str, object] = {
        **{outcome: dict(by_source) for outcome, by_source in counts.items() if by_source},
        "overlapping": sorted(overlaps),
        "action_event_types": {name: rows for name, rows in written if name in home.settings.actions},
        "other_event_types": dict(other_types[:50]),
    }
    accounted = f"{raw_rows:,} raw rows, but {clean:,} clean + {repeated:,} repeated + {held:,} held"
    return Staged(folder, clean, facts, "" if raw_rows == clean + repeated + held else accounted)


def _find_skipped(
    home: Home, day: date, files: Sequence[LoadedFile], earlier: Sequence[LoadedFile], connection: Connection
) -> list[tuple[str, str, str | None, int]]:
    """Fills `skipped_events`, and counts it by file, outcome and the file that has the original."""
    settings, contested = home.settings, contested_datasets(day, files)
    holding = settings.late_rows == "hold"
    ranks = {file.typed.key: rank for rank, file in enumerate(keyed_files(settings, files))}
    involved = [
        file
        for file in files
        if file.typed.dataset in contested or file.typed.key in ranks or (holding and file.is_late_on(day))
    ]
    if not involved:
        return []
    deliveries = {file.delivery: rank for rank, file in enumerate(involved)}
    described = ", ".join(
        f"({sql.literal(file.typed.key)}, {arrival}, {deliveries[file.delivery]}, {_held_until(file, holding)}, "
        f"{ranks.get(file.typed.key, 0)}, {bool(settings.section_of(file.typed.dataset).unnest)})"
        for arrival, file in enumerate(involved)
    )
    names = "_source, arrival, delivery, held_until, path_rank, is_unnested"
    kept = (sql.identifier(column.name) for column in settings.kept_columns(of_rankings=False))
    content = ", ".join(("dataset", *EVENT_COLUMNS, *kept, "_is_date"))
    rows = sql.parquet(part for file in involved for part in typed_parts(home, file, day))
    before = [part for file in earlier for part in typed_parts(home, file, day - timedelta(days=1))]
    sql.define(
        connection,
        day_sources=f"select * from (values {described}) as sources ({names})",
        typed_rows=f"select *, row({content}) as _content from {rows}",
        keys_of_the_day_before=f"from {sql.parquet(before)}" if before else f"from {rows} where false",
    )
    connection.execute(f"create or replace temp table skipped_events as {sql.statement('events/skip_events')}")
    return sql.rows(connection, "select _source, outcome, original, count(*) from skipped_events group by all")


def _held_until(file: LoadedFile, holding: bool) -> str:
    return f"{sql.literal(file.watermark) if holding and file.watermark else 'null'}::timestamp"
