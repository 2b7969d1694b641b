"""A day of `clean_events`, from the typed rows of the files that have that day."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.actions import ACTION_TYPES
from ingest_assets.core.sql import Connection
from ingest_assets.events.overlap import contested_datasets
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import REJECTS, Staged, link, parts


def typed_parts(home: Home, file: LoadedFile, day: date) -> list[Path]:
    return parts(home.typed / file.typed.key / f"dt={day}")


def clean_day(home: Home, day: date, files: Sequence[LoadedFile], raw_rows: int, connection: Connection) -> Staged:
    """Links the typed rows into place, and rewrites only those of files that lose repeated or held rows."""
    folder = home.stage()
    counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for file in (file for file in files if file.is_late_on(day)):
        late = f"select count(*) from {sql.parquet(typed_parts(home, file, day))} where event_time <= $mark"
        counts["late"][file.typed.key] = sql.rows(connection, late, mark=file.watermark)[0][0]

    overlaps = set()
    for key, outcome, original, rows in _find_skipped(home, day, files, connection):
        counts[outcome][key] += rows
        overlaps |= {key, original} if original else set()
    if counts["held"]:
        sql.write(connection, sql.statement("events/list_held_events"), folder / REJECTS)

    for file in files:
        key, typed = file.typed.key, typed_parts(home, file, day)
        if key in counts["held"] or key in counts["repeated"]:
            sql.define(connection, typed_rows=f"select * from {sql.parquet(typed)}")
            sql.write(connection, sql.statement("events/keep_events"), folder / f"{key}.parquet")
        else:
            for index, part in enumerate(typed):
                link(part, folder / f"{key}-{index}.parquet")

    by_type = f"select event_type, count(*) from {sql.parquet(parts(folder))} group by all order by 2 desc, 1"
    written = sql.rows(connection, by_type) if parts(folder) else []
    clean, repeated, held = (
        sum(n for _, n in written),
        sum(counts["repeated"].values()),
        sum(counts["held"].values()),
    )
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
    home: Home, day: date, files: Sequence[LoadedFile], connection: Connection
) -> list[tuple[str, str, str | None, int]]:
    """Fills `skipped_events`, and counts it by file, outcome and the file that has the original."""
    contested = contested_datasets(day, files)
    holding = home.settings.late_rows == "hold"
    involved = [s for s in files if s.typed.dataset in contested or (holding and s.is_late_on(day))]
    if not involved:
        return []
    deliveries = {file.delivery: rank for rank, file in enumerate(involved)}
    described = ", ".join(
        f"({sql.literal(s.typed.key)}, {rank}, {deliveries[s.delivery]}, {_held_until(s, holding)})"
        for rank, s in enumerate(involved)
    )
    sql.define(
        connection,
        day_sources=f"select * from (values {described}) as sources (_source, arrival, delivery, held_until)",
        typed_rows=f"select * from {sql.parquet(p for s in involved for p in typed_parts(home, s, day))}",
    )
    connection.execute(f"create or replace temp table skipped_events as {sql.statement('events/skip_events')}")
    return sql.rows(connection, "select _source, outcome, original, count(*) from skipped_events group by all")


def _held_until(file: LoadedFile, holding: bool) -> str:
    return f"{sql.literal(file.watermark) if holding and file.watermark else 'null'}::timestamp"
