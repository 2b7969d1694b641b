"""Typing a landed impressions file, in either layout, into one row a ranking."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.column_types import duckdb_type
from ingest_assets.core.kinds import Role
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.events.event_job import EventJob, Reading
from ingest_assets.events.impressions import ITEMS_AT_ONCE, LONG_RANKING
from ingest_assets.events.split_rankings import MOST_ITEMS
from ingest_assets.events.text_ids import id_text, write_keys
from ingest_assets.formats import rejects
from ingest_assets.formats.landed import landed_rows
from ingest_assets.formats.lists import as_json
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.values import Cell, ValueReader
from ingest_assets.formats.values.reader import Time
from ingest_assets.landing.records import Typed
from ingest_assets.storage.partitions import parts

_TYPED_ITEMS = "STRUCT(item_id BIGINT, is_order BOOLEAN)[]"


@dataclass(frozen=True)
class RankingsJob(EventJob):
    def summaries(self, connection: Connection, typed_rows: str) -> list[dict[str, Any]]:
        sql.define(connection, typed_rows=typed_rows)
        return sql.records(connection, sql.statement("events/summarise_rankings"))

    def write_days(self, connection: Connection, reader: ValueReader, staged: Path, warnings: list[str]) -> str | None:
        is_listed = "impressions" in self.cells
        reading = self._keys(reader, warnings)
        warnings += self.kept_warnings(reader)
        if is_listed:
            self._add_list(reader, reading, self.read_kept(reader, reading), self._lists_have_is_order(connection))
        else:
            self._add_item(reader, reading, self.read_kept(reader, reading))
        self.define_cells(connection, reading)
        step = sql.statement("events/type_listed_rankings" if is_listed else "events/type_item_rankings")
        scratch, pieces = self.home.stage(), []
        for index in (self._slices_of_lists if is_listed else self._slices_of_items)(connection, scratch):
            pieces.append(scratch / f"rankings_{index}.parquet")
            sql.write(connection, step, pieces[-1], f"{sql.FLOATS}, {sql.NO_DICTIONARIES}", source=self.key)
            internal = "_rejects, is_dropped, customer_text, item_texts"
            whole = f"select * exclude ({internal}) from {sql.parquet(pieces[-1:])} where not is_dropped"
            options = f"partition_by (dt), overwrite_or_ignore, filename_pattern 'data_{index}_{{i}}'"
            sql.write(connection, whole, staged, options)
        stored = sql.parquet(pieces)
        for role in self.text_ids:
            text = "customer_text" if role == "customer" else "unnest(item_texts)"
            texts = f"select {text} as source_id from {stored} where not is_dropped"
            write_keys(connection, f"select distinct source_id from ({texts})", staged, role)
        marked = f"from {stored} where _rejects is not null"
        is_any = sql.rows(connection, f"select 1 {marked} limit 1")
        return f"select unnest(_lines) as _line, unnest(_rejects) as _rejects {marked}" if is_any else None

    def _slices_of_lists(self, connection: Connection, scratch: Path) -> Iterator[int]:
        """Points `landed_rows` at each slice of the file in turn."""
        cell = self.cells["impressions"]
        named = f"(strlen({cell.written}) - strlen(replace({cell.written}, 'item_id', ''))) // strlen('item_id')"
        items = f"len({cell.column})" if cell.type.endswith("]") else named
        sql.define(connection, ranking_sizes=f"select _line, coalesce({items}, 0) as items from usable_rows")
        longest = _longest_ranking(connection)
        if longest <= LONG_RANKING:
            yield 0
            return
        import pyarrow.parquet as pq

        with pq.ParquetFile(self.copy, buffer_size=1 << 20, pre_buffer=False) as copy:
            before = 0
            for index, batch in enumerate(copy.iter_batches(max(ITEMS_AT_ONCE // longest, 1), use_threads=False)):
                with pq.ParquetWriter(piece := scratch / f"slice_{index}.parquet", batch.schema) as writer:
                    writer.write_batch(batch)
                moved = "_row" if self.landed.has_marks else "_line"
                rows = landed_rows([piece], self.landed, internals=True)
                sql.define(connection, landed_rows=f"select * replace ({moved} + {before} as {moved}) from ({rows})")
                yield index
                piece.unlink()
                before += 0 if self.landed.has_gaps else len(batch)

    def _slices_of_items(self, connection: Connection, scratch: Path) -> Iterator[int]:
        """Points `read_cells` at the rows of some of the rankings in turn."""
        kept = "dt, ranking_id, customer_id, customer_text, shown_at, item_id, item_text, is_order, details"
        kept += ", item_position, _line, _row, _rejects"
        sql.write(connection, f"select {kept} from read_cells", scratch / "items.parquet", sql.FEW_DICTIONARIES)
        items, key = sql.parquet([scratch / "items.parquet"]), "dt, ranking_id, customer_id"
        sizes = f"select min(_line) as _line, count(*) as items from {items}"
        keyed = "dt is not null and ranking_id is not null and customer_id is not null"
        sql.define(connection, ranking_sizes=f"{sizes} where {keyed} group by {key}")
        _longest_ranking(connection)
        slices = self.landed.rows // ITEMS_AT_ONCE + 1
        for index in range(slices):
            in_slice = f"if({keyed}, hash({key}), hash(_line)) % {slices} = {index}"
            sql.define(connection, read_cells=f"select * from {items} where {in_slice}")
            yield index

    def day(self, reader: ValueReader) -> str:
        return self._keys(reader, []).columns["dt"]

    def _keys(self, reader: ValueReader, warnings: list[str]) -> Reading:
        cells, shown = self.cells, self._shown_at(reader, warnings)
        ranking, day, clock = cells["ranking_id"], self.stated_day(reader).day, cells.get("dt") or cells.get("shown_at")
        if shown:
            is_stated = reader.is_present(cells["dt"]) if "dt" in cells else "false"
            day = f"case when {is_stated} then {day} else coalesce({day}, {shown.day}) end"
        columns = {
            "dt": day,
            "shown_at": f"({shown.instant if shown else 'null'})::timestamp",
            "ranking_id": reader.key(ranking),
            "customer_id": self.read_id(reader, cells["customer_id"], "customer"),
            "customer_text": self._text_of(reader, cells["customer_id"], "customer"),
        }
        dropping = [rejects.missing(reader, clock, "dt", "date", "date")] if clock else []
        dropping += [
            Fault("ranking_id is null", "'no ranking_id'", sql.literal(ranking.name), ranking.column),
            rejects.missing(reader, cells["customer_id"], "customer_id", "integer", "customer"),
        ]
        return Reading(
            columns, dropping, [rejects.unreadable(reader, cells["shown_at"], "shown_at", "time")] if shown else []
        )

    def _shown_at(self, reader: ValueReader, warnings: list[str]) -> Time | None:
        """A file that has its days is not refused for this column, unless `admit` finds that it is needed."""
        try:
            return reader.time(self.cells["shown_at"]) if "shown_at" in self.cells else None
        except Refused as doubt:
            if not ("dt" in self.cells or self.folder_day):
                raise
            warnings.append(f"shown_at is NULL, since {doubt}")
            self.doubts.append(doubt.problem)
            return None

    def admit(self, typed: Typed) -> None:
        settings = self.home.settings
        if typed.lacks_is_order and not settings.labels:
            raise Refused(
                f"has no {self.options.delivered_name('is_order')}, and no label is set; map it with `columns`, or "
                'take the label from later actions, with:\n[labels]\nbought = { of = "order", within = "7d" }',
                kind="columns",
            )
        if typed.unread_times and settings.needs_shown_at:
            raise Refused(typed.unread_times)

    def conclude(self, connection: Connection, staged: Path, *measured: Any) -> Typed:
        typed = super().conclude(connection, staged, *measured)
        if not (files := parts(staged)):
            return typed
        unset = "list_count(list_transform(impressions, lambda item: item.is_order)) < len(impressions)"
        lacks = bool(sql.rows(connection, f"select 1 from {sql.parquet(files)} where {unset} limit 1"))
        return typed.model_copy(update={"lacks_is_order": lacks})

    def _text_of(self, reader: ValueReader, cell: Cell, role: Role) -> str:
        return id_text(reader, cell, self.options) if role in self.text_ids else "null::varchar"

    def _details(self, position: str, kept: Mapping[str, str]) -> str:
        """SQL for what is stored of an item beside its id and label."""
        columns = self.home.settings.kept_columns(of_rankings=True)
        values = "".join(f", {sql.identifier(c.name)} := ({kept.get(c.name, 'null')})::{c.type}" for c in columns)
        return f"struct_pack(logged_position := ({position})::bigint{values})"

    def _add_item(self, reader: ValueReader, reading: Reading, kept: Mapping[str, str]) -> None:
        cells = self.cells
        reading.columns["item_id"] = self.read_id(reader, cells["item_id"], "item")
        reading.columns["item_text"] = self._text_of(reader, cells["item_id"], "item")
        reading.columns["is_order"] = reader.boolean(cells["is_order"]) if "is_order" in cells else "null::boolean"
        reading.columns["item_position"] = reader.id(cells["position"]) if "position" in cells else "null::bigint"
        reading.columns["details"] = self._details("item_position", kept)
        reading.dropping.append(rejects.missing(reader, cells["item_id"], "item_id", "integer", "item"))
        if "is_order" in cells:
            reading.dropping.append(rejects.missing(reader, cells["is_order"], "is_order", "boolean", "is_order"))
        elif "is_order" in self.options.columns:
            raise Refused(f"has no column {self.options.columns['is_order']}, which `columns` names", kind="columns")
        if "position" in cells:
            reading.dropping.append(rejects.unreadable(reader, cells["position"], "item_position", "integer"))

    def _lists_have_is_order(self, connection: Connection) -> bool:
        cell = self.cells["impressions"]
        naming = (
            f"len({cell.column}) > 0" if cell.type == _TYPED_ITEMS else f"contains({cell.column}::varchar, 'is_order')"
        )
        return bool(sql.rows(connection, f"select 1 from usable_rows where {naming} limit 1"))

    def _add_list(self, reader: ValueReader, reading: Reading, kept: Mapping[str, str], has_is_order: bool) -> None:
        """`position`, and a kept column that the file lacks, may be fields of the items."""
        cell, in_items = self.cells["impressions"], [name for name in self.options.keep if name not in kept]
        fields = {
            name: Cell(f"item.{sql.identifier(name)}", "VARCHAR", name)
            for name in ("item_id", "is_order", "position", *in_items)
        }
        shape = sql.literal(json.dumps([dict.fromkeys(fields, "varchar")]))
        item_id = self.read_id(reader, fields["item_id"], "item")
        if "item" not in self.text_ids:
            # A JSON number with a fraction has been through a float, which is exact only up to 15 digits.
            item_id = rf"case when not regexp_matches(item.item_id, '\d{{16}}\.') then {item_id} end"
        values = {
            name: _item_value(reader, fields[name], str(duckdb_type(self.options.keep[name]))) for name in in_items
        }
        details = self._details(reader.id(fields["position"]), {**kept, **values})
        has_details = "true" if self.options.keep else "contains(list_text, 'position')"

        def of_each(value: str) -> str:
            return f"list_transform(listed_items, lambda item: {value})"

        list_text = reader.text(cell) if cell.type == "VARCHAR" else f"to_json({cell.column})::varchar"
        reading.columns.update(
            list_text=list_text,
            listed_items=f"from_json({as_json('list_text')}, {shape})",
            impressions=of_each(f"{{'item_id': {item_id}, 'is_order': {reader.boolean(fields['is_order'])}}}"),
            item_texts=of_each(self._text_of(reader, fields["item_id"], "item"))
            if "item" in self.text_ids
            else "null::varchar[]",
            details=f"case when {has_details} then {of_each(details)} end",
        )
        if cell.type == _TYPED_ITEMS and not (self.options.keep or self.options.null_values or "item" in self.text_ids):
            # Such a list needs no reading, and is spelled out only for a reject.
            none = f"case when false then [{self._details('null', {})}] end"
            reading.columns.update(impressions=cell.column, details=none, listed_items="null")
        name = sql.literal(cell.name)
        for condition, reason in (
            ("impressions is null", "not a JSON list of items"),
            (
                _any_item_lacks("item_id"),
                "an item has no item_id" if "item" in self.text_ids else "an item has no integer item_id",
            ),
            (f"{has_is_order} and {_any_item_lacks('is_order')}", "an item has no true or false is_order"),
        ):
            reading.dropping.append(Fault(condition, sql.literal(reason), name, list_text))
        for key, value in values.items():
            is_bad = of_each(f"{value} is null and {reader.is_present(fields[key])}")
            reason = sql.literal(f"an item's {key} is not of its type in `keep`")
            reading.others.append(Fault(f"list_bool_or({is_bad})", reason, name, "list_text"))


def _item_value(reader: ValueReader, cell: Cell, type: str) -> str:
    """A program wrote the list, so its values have one spelling."""
    readers = {"BIGINT": reader.id, "BOOLEAN": reader.boolean, "VARCHAR": reader.text}
    return (
        readers[type](cell)
        if type in readers
        else f"try_cast({cell.column} as {'timestamptz' if type == 'TIMESTAMP' else type})"
    )


def _longest_ranking(connection: Connection) -> int:
    """Of `ranking_sizes`. One past the limit refuses the file, before any list is built."""
    [(items,)] = sql.rows(connection, "select max(items) from ranking_sizes")
    if (items or 0) > MOST_ITEMS:
        [(line,)] = sql.rows(connection, f"select min(_line) from ranking_sizes where items = {items}")
        raise Refused(
            f"line {line}: a ranking has {items:,} items, past the limit of {MOST_ITEMS:,}; "
            "check that ranking_id tells rankings apart"
        )
    return int(items or 0)


def _any_item_lacks(field: str) -> str:
    return f"len(list_filter(impressions, lambda item: item.{field} is null)) > 0"
