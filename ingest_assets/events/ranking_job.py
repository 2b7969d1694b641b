"""Typing a landed impressions file, in either layout, into one row a ranking."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.events.event_job import EventJob, Reading
from ingest_assets.events.impressions import ITEMS_AT_ONCE, LONG_RANKING
from ingest_assets.formats import rejects
from ingest_assets.formats.landed import landed_rows
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.values import Cell, ValueReader

MOST_ITEMS = 10_000
# How Python and NumPy print what JSON spells otherwise.
_PYTHON_SPELLINGS = {
    "'": '"',
    r"\b(?:np\.)?True_?\b": "true",
    r"\b(?:np\.)?False_?\b": "false",
    r"\bNone\b": "null",
    r"np\.u?int\d+\((-?\d+)\)": r"\1",
    r"\}\s+\{": "},{",
}


@dataclass(frozen=True)
class RankingsJob(EventJob):
    def summary_step(self) -> str:
        return "events/summarise_rankings"

    def write_days(self, connection: Connection, reader: ValueReader, staged: Path) -> str:
        is_listed = "impressions" in self.cells
        reading = self._keys(reader)
        (self._add_list if is_listed else self._add_item)(reader, reading)
        self.define_cells(connection, reading)
        step = sql.statement("events/type_listed_rankings" if is_listed else "events/type_item_rankings")
        scratch, pieces = self.home.stage(), []
        for index in (self._slices_of_lists if is_listed else self._slices_of_items)(connection, scratch):
            pieces.append(scratch / f"rankings_{index}.parquet")
            sql.write(connection, step, pieces[-1], source=self.key)
            whole = f"select * exclude (_rejects) from {sql.parquet(pieces[-1:])} where _rejects is null"
            sql.write(
                connection,
                whole,
                staged,
                f"partition_by (dt), overwrite_or_ignore, filename_pattern 'data_{index}_{{i}}'",
            )
        stored = sql.parquet(pieces)
        return f"select unnest(_lines) as _line, unnest(_rejects) as _rejects from {stored} where _rejects is not null"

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
            landed, piece = self.landed, scratch / "slice.parquet"
            for index, batch in enumerate(copy.iter_batches(max(ITEMS_AT_ONCE // longest, 1), use_threads=False)):
                with pq.ParquetWriter(piece := piece.with_stem(f"slice_{index}"), batch.schema) as writer:
                    writer.write_batch(batch)
                sql.define(connection, landed_rows=landed_rows([piece], landed, internals=True))
                yield index
                piece.unlink()
                if landed.first_line is not None:
                    landed = landed.model_copy(update={"first_line": landed.first_line + len(batch)})

    def _slices_of_items(self, connection: Connection, scratch: Path) -> Iterator[int]:
        """Points `read_cells` at the rows of some of the rankings in turn."""
        kept = "dt, ranking_id, customer_id, item_id, is_order, item_position, _line, _rejects"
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

    def _keys(self, reader: ValueReader) -> Reading:
        cells = self.cells
        ranking = cells["ranking_id"]
        columns = {
            "dt": self.stated_day(reader).day,
            "ranking_id": reader.text(ranking),
            "customer_id": reader.id(cells["customer_id"]),
        }
        dropping = [rejects.missing(reader, cells["dt"], "dt", "date", "date")] if "dt" in cells else []
        dropping += [
            Fault("ranking_id is null", "'no ranking_id'", sql.literal(ranking.name), ranking.column),
            rejects.missing(reader, cells["customer_id"], "customer_id", "integer", "customer"),
        ]
        return Reading(columns, dropping, [])

    def _add_item(self, reader: ValueReader, reading: Reading) -> None:
        cells = self.cells
        reading.columns["item_id"] = reader.id(cells["item_id"])
        reading.columns["is_order"] = reader.boolean(cells["is_order"])
        reading.columns["item_position"] = reader.id(cells["position"]) if "position" in cells else "0"
        reading.dropping.append(rejects.missing(reader, cells["item_id"], "item_id", "integer", "item"))
        reading.dropping.append(rejects.missing(reader, cells["is_order"], "is_order", "boolean", "is_order"))
        if "position" in cells:
            reading.dropping.append(rejects.unreadable(reader, cells["position"], "item_position", "integer"))

    def _add_list(self, reader: ValueReader, reading: Reading) -> None:
        cell = self.cells["impressions"]
        text = reader.text(cell) if cell.type == "VARCHAR" else f"to_json({cell.column})::varchar"
        respelled = "list_text"
        for pattern, replacement in _PYTHON_SPELLINGS.items():
            respelled = f"regexp_replace({respelled}, {sql.literal(pattern)}, {sql.literal(replacement)}, 'g')"
        as_json = f"case when json_valid(list_text) then list_text::json else try_cast({respelled} as json) end"
        item_id = reader.id(Cell("item.item_id", "VARCHAR", "item_id"))
        is_order = reader.boolean(Cell("item.is_order", "VARCHAR", "is_order"))
        # A JSON number with a fraction has been through a float, which is exact only up to 15 digits.
        exact_id = rf"case when not regexp_matches(item.item_id, '\d{{16}}\.') then {item_id} end"
        reading.columns["list_text"] = text
        reading.columns["impressions"] = (
            f"""list_transform(from_json({as_json}, '[{{"item_id": "varchar", "is_order": "varchar"}}]'), """
            f"lambda item: {{'item_id': {exact_id}, 'is_order': {is_order}}})"
        )
        name = sql.literal(cell.name)
        for condition, reason in (
            ("impressions is null", "not a JSON list of items"),
            (_any_item_lacks("item_id"), "an item has no integer item_id"),
            (_any_item_lacks("is_order"), "an item has no true or false is_order"),
        ):
            reading.dropping.append(Fault(condition, sql.literal(reason), name, "list_text"))


def _longest_ranking(connection: Connection) -> int:
    """Of `ranking_sizes`. One past the limit refuses the file, before any list is built."""
    [(line, items)] = sql.rows(connection, "select arg_max(_line, (items, -_line)), max(items) from ranking_sizes")
    if (items or 0) > MOST_ITEMS:
        raise Refused(
            f"line {line}: a ranking has {items:,} items, past the limit of {MOST_ITEMS:,}; "
            "check that ranking_id tells rankings apart"
        )
    return int(items or 0)


def _any_item_lacks(field: str) -> str:
    return f"len(list_filter(impressions, lambda item: item.{field} is null)) > 0"
