"""Typing a landed impressions file, in either layout, into one row a ranking."""

from dataclasses import dataclass
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.events.event_job import EventJob, Reading
from ingest_assets.formats import rejects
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
        listed = "impressions" in self.cells
        reading = self._keys(reader)
        (self._add_list if listed else self._add_item)(reader, reading)
        self.define_cells(connection, reading)
        step = sql.statement("events/type_listed_rankings" if listed else "events/type_item_rankings")
        rankings = self.home.stage() / "rankings.parquet"
        sql.write(connection, step, rankings, source=self.key)
        stored = sql.parquet([rankings])

        too_long = f"select _line, len(impressions) from {stored} where len(impressions) > $most order by 1"
        for line, items in sql.rows(connection, f"{too_long} limit 1", most=MOST_ITEMS):
            raise Refused(
                f"line {line}: a ranking has {items:,} items, past the limit of {MOST_ITEMS:,}; "
                "check that ranking_id tells rankings apart"
            )
        whole = f"select * exclude (_rejects) from {stored} where _rejects is null"
        sql.write(connection, whole, staged, "partition_by (dt)")
        return f"select unnest(_lines) as _line, unnest(_rejects) as _rejects from {stored} where _rejects is not null"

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


def _any_item_lacks(field: str) -> str:
    return f"len(list_filter(impressions, lambda item: item.{field} is null)) > 0"
