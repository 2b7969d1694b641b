"""Typing a landed file of events, clicks, carts or orders."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Self

from ingest_assets.core import ids, sql
from ingest_assets.core.actions import ACTION_NAMES, ACTION_TYPES, OTHER
from ingest_assets.core.headers import position_of
from ingest_assets.core.kinds import KINDS, Role
from ingest_assets.core.phrases import listed
from ingest_assets.core.settings import FIELDS
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.events.event_job import EventJob, Reading
from ingest_assets.events.text_ids import list_ids, write_keys
from ingest_assets.formats import rejects
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.values import PlainReader, Time, ValueReader
from ingest_assets.landing.records import Typed
from ingest_assets.storage.partitions import parts

CELLS_FOR_A_WRITER, _OWN_COLUMNS = 16_000_000, 16
_DAYS = date.max.toordinal() + 1
_ID_COLUMNS: dict[Role, str] = {"customer": "user_id", "item": "product_id"}
_DOUBTFUL_DOT = r"'\.\d{3}\s*$'"


@dataclass(frozen=True)
class ActionsJob(EventJob):
    def summaries(self, connection: Connection, typed_rows: str, source: str = "''") -> list[dict[str, Any]]:
        """For the rows of several files, `source` is the column that tells them apart."""
        fields = [*(name for name in FIELDS if name in self.cells), *self.kept_cells]
        groups = {"": fields} | {name: [name] for name in fields}
        hashes = "".join(
            f", hash(hash({', '.join(['_action_hash', *map(sql.identifier, names)])})) as _hash_{index}"
            for index, names in enumerate(groups.values())
        )
        action = "hash(hash(event_time, event_type, product_id, user_id, _is_date)) as _action_hash"
        sql.define(
            connection, typed_rows=f"select *{hashes} from (select *, {action}, {source} as _group from ({typed_rows}))"
        )
        days = sql.records(connection, sql.statement("events/summarise_events"), types=[*ACTION_TYPES])
        for day in days:
            day["field_digests"] = dict(zip(groups, [*day.values()][-len(groups) :], strict=True))
            codes = {code for bit, code in enumerate([OTHER, *ACTION_TYPES.values()]) if day["type_bits"] >> bit & 1}
            day["lacks_actions"] = sorted({OTHER, *ACTION_NAMES} - codes)
        return days

    def conclude(
        self,
        connection: Connection,
        staged: Path,
        marked_rows: str | None,
        summaries: list[dict[str, Any]],
        warnings: list[str],
    ) -> Typed:
        typed = super().conclude(connection, staged, marked_rows, summaries, warnings)
        if not summaries or any(ACTION_NAMES.keys() - day["lacks_actions"] for day in summaries):
            return typed
        types = (
            f"select coalesce(event_type, '') from {sql.parquet(parts(staged))} group by 1 order by count(*) desc, 1"
        )
        return typed.model_copy(
            update={"odd_event_types": [name for (name,) in sql.rows(connection, f"{types} limit 50")]}
        )

    def write_days(self, connection: Connection, reader: ValueReader, staged: Path, warnings: list[str]) -> str:
        as_written, plain = self._list_ids(connection, reader), self._plain_reader(connection)
        reading = self._reading(plain, as_written)
        reading = reading if plain.is_proven() else self._reading(reader, as_written)
        self._write_rows(
            connection, self._typing_step(connection, reader, reading, _label(self.key)), {self.key: staged}
        )
        return self._finish_days(connection, reader, staged, warnings)

    def _write_rows(self, connection: Connection, step: str, folders: dict[str, Path]) -> None:
        """Into a folder a day, within the folder for each row's `_source`, an enum in their order."""
        from ingest_assets.core.arrow_writer import write_split

        targets = list(folders.values())
        number = f"enum_code(_source)::bigint * {_DAYS} + coalesce(dt - date '0001-01-01' + 1, 0)"

        def folder_of(number: int) -> Path:
            return targets[number // _DAYS] / f"dt={date.fromordinal(number % _DAYS) if number % _DAYS else 'NULL'}"

        width = _OWN_COLUMNS + len(self.home.settings.kept_columns(of_rankings=False))
        writers = min(self.home.settings.threads, 1 + self.landed.rows * width // CELLS_FOR_A_WRITER)
        write_split(connection, f"select * exclude (dt), {number} from ({step})", folder_of, writers, width)

    @property
    def batch_key(self) -> Hashable | None:
        if self.options.reshapes or self.from_folders or self.options.keep or self.options.unique_key:
            return None
        layout = self.landed.model_dump_json(exclude={"rows", "warnings", "removed"})
        return self.dataset, self.folder_day, layout, str(self.landed.removed.spellings)

    def write_together(self, connection: Connection, jobs: Sequence[Self]) -> list[tuple[Typed, Path]] | None:
        """Only if they are plain, since each file otherwise settles for itself how it spells times and numbers."""
        self.define_rows(connection, copies=[job.copy for job in jobs])
        plain = self._plain_reader(connection)
        reading = self._reading(plain)
        spelled = [cell for role, cell in self.cells.items() if role in ("event_time", "dt", "price")]
        is_settled = all(cell in plain.proofs or cell.is_temporal or cell.is_float for cell in spelled)
        if not (is_settled and plain.is_proven(in_one_scan=True)):
            return None
        keys = sql.literals(job.key for job in jobs)
        source = f"({keys}::enum({keys[1:-1]})[])[_copy::bigint + 1]"
        folder, step = self.home.stage(), self._typing_step(connection, plain, reading, source)
        self._write_rows(connection, step, {job.key: folder / job.key for job in jobs})

        days: dict[str, list[dict[str, Any]]] = defaultdict(list)
        if pieces := sorted(folder.glob("*/dt=[0-9]*/*.parquet")):
            for day in self.summaries(connection, sql.by_day(map(sql.exact, pieces)), "_source"):
                days[day["_group"]].append(day)
        doubtful = self._copies_with_doubtful_prices(connection)
        results = []
        for index, job in enumerate(jobs):
            staged, marked_rows, warnings = folder / job.key, None, list[str]()
            faultless = sum(day["faultless"] for day in days[job.key])
            if faultless != job.landed.rows or index in doubtful or self.text_ids:
                job.define_rows(connection)
                reader = ValueReader(connection, "spelled_rows", self.options, self.home.settings.day_time_zone)
                job._list_ids(connection, reader)
                marked_rows = job._finish_days(connection, reader, staged, warnings)
            results.append((job.conclude(connection, staged, marked_rows, days[job.key], warnings), staged))
        return results

    def _plain_reader(self, connection: Connection) -> PlainReader:
        words = [cell for role, cell in self.cells.items() if role == "event_type"]
        return PlainReader(connection, "spelled_rows", self.options, self.home.settings.day_time_zone, words)

    def _copies_with_doubtful_prices(self, connection: Connection) -> set[int]:
        if not ((price := self.cells.get("price")) and price.type == "VARCHAR"):
            return set()
        query = f"select distinct _copy from usable_rows where regexp_matches({price.column}, {_DOUBTFUL_DOT})"
        return {index for (index,) in sql.rows(connection, query)}

    def _finish_days(self, connection: Connection, reader: ValueReader, staged: Path, warnings: list[str]) -> str:
        warnings += self._warnings(connection, reader)
        # Rows without a day have a folder of their own. They are kept only as rejects.
        dayless = [folder.rename(self.home.stage() / "dayless") for folder in list(staged.glob("dt=[!0-9]*"))]
        for role in self.text_ids if parts(staged) else ():
            self._write_keys(connection, staged, role, has_dropped_rows=bool(dayless))
        return f"select _line, _rejects from {sql.parquet(part for each in (staged, *dayless) for part in parts(each))}"

    def _list_ids(self, connection: Connection, reader: ValueReader) -> list[Role]:
        """Returns the roles whose text ids need no cleaning, which is far quicker to tell from the distinct ones."""
        cells = {role: self.cells[_ID_COLUMNS[role]] for role in self.text_ids}
        return [role for role, cell in cells.items() if list_ids(connection, reader, cell, self.options, role)]

    def _write_keys(self, connection: Connection, staged: Path, role: Role, has_dropped_rows: bool) -> None:
        texts = f"select * from {role}_ids"
        if has_dropped_rows:
            kept = f"select {_ID_COLUMNS[role]} from {sql.parquet(parts(staged))}"
            texts += f" where {ids.id_key_sql('source_id')} in ({kept})"
        write_keys(connection, texts, staged, role)

    def _warnings(self, connection: Connection, reader: ValueReader) -> list[str]:
        absent = [name for name in self.options.keep if name not in self.kept_cells]
        warnings = [f"has no column {listed(absent)}, which `keep` names, so that is NULL"] if absent else []
        if (price := self.cells.get("price")) and price.type == "VARCHAR" and not self.options.decimal:
            # The first few dotted prices nearly always settle it, which spares a scan of them all.
            dotted = f"select {price.column} as text from usable_rows where contains(text, '.') limit 100"
            [(are_doubtful,)] = sql.rows(
                connection, f"select bool_and(regexp_matches(text, {_DOUBTFUL_DOT})) from ({dotted})"
            )
            if are_doubtful and reader.assumes_point(price):
                warnings.append(
                    f"every dot in {price.name} has three digits after it, and was read as a decimal mark; "
                    'set `decimal` = "." to confirm that, or "," if it marks thousands'
                )
        return warnings + self.kept_warnings(reader)

    def _typing_step(self, connection: Connection, reader: ValueReader, reading: Reading, source: str) -> str:
        aliases = self.read_kept(reader, reading)
        kept = {c.name: aliases.get(c.name, f"null::{c.type}") for c in self.home.settings.kept_columns(False)}
        fields = "".join(f", {sql.identifier(name)} := {value}" for name, value in kept.items())
        more = f"struct_pack(_row := _row{fields})"
        reading.columns.update(more_columns=more, source=source, dataset_name=_label(self.dataset))
        self.define_cells(connection, reading)
        return sql.statement("events/type_events")

    def day(self, reader: ValueReader) -> str:
        return f"coalesce({', '.join(f'({time.day})::date' for time in self._times(reader))})"

    def _times(self, reader: ValueReader) -> tuple[Time, Time]:
        """From the time column, and from the date column or the folder."""
        absent = Time("null", "null", "null")
        stated = self.stated_day(reader) if self.kind != "events" else absent
        return reader.time(self.cells["event_time"]) if "event_time" in self.cells else absent, stated

    def _reading(self, reader: ValueReader, as_written: Collection[Role] = ()) -> Reading:
        cells, (timed, stated) = self.cells, self._times(reader)

        def read_id(role: Role) -> str:
            cell = cells[_ID_COLUMNS[role]]
            return ids.id_key_sql(cell.written) if role in as_written else self.read_id(reader, cell, role)

        columns = {
            "timed_instant": f"({timed.instant})::timestamp",
            "timed_day": f"({timed.day})::date",
            "timed_is_date": f"({timed.is_date})::boolean",
            "stated_instant": f"({stated.instant})::timestamp",
            "stated_day": f"({stated.day})::date",
            "stated_is_date": f"({stated.is_date})::boolean",
            "event_type": self._event_type(reader),
            "product_id": read_id("item"),
            "user_id": read_id("customer"),
            "category_id": reader.id(cells["category_id"]) if "category_id" in cells else "null::bigint",
            "price": reader.number(cells["price"]) if "price" in cells else "null::double",
            "unique_key": self._unique_key(reader),
        }
        session = cells.get("user_session")
        columns["user_session"] = f"lower({reader.key(session, r'-1([.]0)?')})" if session else "null::varchar"
        for role in ("category_code", "brand"):
            columns[role] = reader.lowered(cells[role]) if role in cells else "null::varchar"

        clocks = [(cells[r], c) for r, c in (("event_time", "timed_day"), ("dt", "stated_day")) if r in cells]
        bad_times = [rejects.unreadable(reader, cell, column, "time") for cell, column in clocks]
        no_day = "timed_day is null and stated_day is null"
        dropping = [Fault(f"{no_day} and {f.condition}", f.reason, f.column_name, f.value) for f in bad_times]
        dropping += [Fault(no_day, "'no time'", sql.literal(cell.name), cell.column) for cell, _ in clocks[:1]]
        others = [
            rejects.missing(reader, cells["user_id"], "user_id", "integer", "customer"),
            rejects.missing(reader, cells["product_id"], "product_id", "integer", "item"),
            *bad_times,
        ]
        if "category_id" in cells:
            others.append(rejects.unreadable(reader, cells["category_id"], "category_id", "integer"))
        if "price" in cells:
            others.append(rejects.unreadable(reader, cells["price"], "price", "number"))
        return Reading(columns, dropping, others)

    def _event_type(self, reader: ValueReader) -> str:
        if fixed := KINDS[self.kind].event_type:
            return sql.literal(fixed)
        delivered = reader.lowered(self.cells["event_type"])
        mapping = self.options.event_types.items()
        branches = " ".join(f"when {sql.literal(name)} then {sql.literal(to)}" for name, to in mapping)
        return f"case {delivered} {branches} else {delivered} end" if mapping else delivered

    def _unique_key(self, reader: ValueReader) -> str:
        """NULL where any of its columns is."""
        values = []
        for name in self.options.unique_key:
            if (at := position_of(self.options.delivered_name(name), self.landed.columns)) is None:
                raise Refused(f"has no column {name}, which `unique_key` names; correct one of them", kind="columns")
            values.append(reader.key(self.cell(at)))
        return " || chr(31) || ".join(values) or "null::varchar"


def _label(text: str) -> str:
    """As an enum, which DuckDB writes as text without looking at every row."""
    return f"{sql.literal(text)}::enum({sql.literal(text)})"
