"""Typing a landed file as its README describes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.column_types import duckdb_type
from ingest_assets.core.columns import Column, name_key
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.headers import position_of
from ingest_assets.core.kinds import KINDS
from ingest_assets.core.phrases import counted, listed
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats import rejects
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.typed_cells import read_as, wanted_for
from ingest_assets.formats.values import ValueReader
from ingest_assets.landing.records import Description, Typed
from ingest_assets.landing.typing_job import TypingJob
from ingest_assets.readme_tables.assembly import EXPANDED, properties
from ingest_assets.readme_tables.schema import Described, Match
from ingest_assets.storage.partitions import REJECTS

KEPT = "_fault is null or _short"
# Renamed once written: a table's own `year` column must keep its type and its place in the files.
YEAR_FOLDER = "_year"
_NUMERIC = ("BIGINT", "DOUBLE", "DECIMAL")


@dataclass(frozen=True)
class TableJob(TypingJob):
    match: Match
    name_warning: str

    def inputs(self) -> tuple[object, ...]:
        return self.path, self.match, self.name_warning, self.home.settings.extra_columns

    def write(self, connection: Connection, staged: Path) -> Typed:
        self.define_rows(connection, KEPT)
        columns = self._columns()
        options = self._options(connection, columns)
        values: dict[str, str] = {}
        faults: list[Fault] = []
        assumed, timed = [], []
        for index, (column, position) in enumerate(columns):
            reader = ValueReader(connection, "spelled_rows", options, "UTC", column.missing_codes)
            values[f"v{index}"], fault = self._read(reader, column, position, f"v{index}")
            faults += fault
            if (
                position is not None
                and wanted_for(column.type) == "number"
                and reader.assumes_point(self.cell(position))
            ):
                assumed.append(column.name)
            if (
                position is not None
                and wanted_for(column.type) == "date"
                and reader.has_times_of_day(self.cell(position))
            ):
                timed.append(column.name)
        selected = ", ".join(f"{expression} as {alias}" for alias, expression in values.items())
        sql.define(connection, read_cells=f"select *, {selected} from landed_rows")

        description = Description(
            title=self.match.title,
            text=self.match.description,
            columns=[Column(name=c.name, type=c.type or "VARCHAR", description=c.description) for c, _ in columns],
            disagreements=self.match.warnings,
        )
        rows = self._write_rows(connection, description, staged)
        marks = rejects.rejects_of_row([Fault(f"not ({KEPT})", "_fault")], faults)
        marked_rows = f"select _line, {marks} as _rejects from read_cells"
        listed_count, dropped = rejects.write_rejects(connection, marked_rows, staged, self.key)
        warnings = self._warnings(connection, [column for column, _ in columns], assumed)
        if timed:
            warnings.append(
                f"the times of day in {listed(timed)} are left off, since the type is date; to keep them, make it "
                f"timestamp in the README, or with `types` in [datasets.{self.dataset}]"
            )
        if listed_count > dropped:
            warnings += _remedies(connection, staged)
        return Typed(
            key=self.key,
            dataset=self.dataset,
            kind="table",
            rows=rows,
            dropped=dropped,
            rejects=listed_count,
            description=description,
            customer_column=self._customer_column(),
            warnings=warnings,
        )

    def _customer_column(self) -> str | None:
        """The file's name for the column that `customer_column` names, as the README or the file does."""
        if not (name := self.options.customer_column):
            return None
        at = self.customer_position(self.landed.columns)
        if at is None and not self.match.label:
            raise Refused(f"datasets.{self.dataset}.customer_column names {name}, which the file doesn't have")
        return None if at is None else self.landed.columns[at]

    def customer_position(self, columns: Sequence[str]) -> int | None:
        if not (name := self.options.customer_column):
            return None
        described = position_of(name, [column.name for column in self.match.columns])
        return position_of(name, columns) if described is None else self.match.positions[described]

    def _columns(self) -> list[tuple[Described, int | None]]:
        """The table's columns with their header positions, after `extra_columns` and `types`."""
        columns = list(zip(self.match.columns, self.match.positions, strict=True))
        if self.home.settings.extra_columns == "expand":
            columns += [
                (Described(name=self.landed.columns[index], description=EXPANDED), index) for index in self.match.extra
            ]
        for column, _ in columns:
            if column.name.lower() in ("_file", "_line", YEAR_FOLDER):
                raise Refused(f"the column name {column.name} is kept for the table's own use; rename it")
        for name, word in self.options.types.items():
            setting = f"datasets.{self.dataset}.types.{name}"
            if not (chosen := duckdb_type(word)):
                raise Refused(f"{setting}: {word!r} is not a type; use one like 'integer' or 'numeric'")
            named = [i for i, (column, _) in enumerate(columns) if column.name == name]
            for index in named or [i for i, (c, _) in enumerate(columns) if name_key(c.name) == name_key(name)]:
                columns[index] = columns[index][0].model_copy(update={"type": chosen}), columns[index][1]
        return columns

    def _options(self, connection: Connection, columns: list[tuple[Described, int | None]]) -> Dataset:
        numeric = [(c, at) for c, at in columns if (c.type or "").startswith(_NUMERIC) and at is not None]
        codes = [code for column, _ in numeric for code in column.missing_codes]
        reader = ValueReader(connection, "spelled_rows", self.options, "UTC", codes)
        return self.options.model_copy(update={"decimal": reader.shared_point([self.cell(at) for _, at in numeric])})

    def _read(
        self, reader: ValueReader, column: Described, position: int | None, alias: str
    ) -> tuple[str, list[Fault]]:
        column_type = column.type or "VARCHAR"
        if position is None:
            return f"null::{column_type}", []
        return read_as(reader, self.cell(position), column_type, alias)

    def _write_rows(self, connection: Connection, description: Description, staged: Path) -> int:
        columns = description.columns
        selected = [f"v{index} as {sql.identifier(column.name)}" for index, column in enumerate(columns)]
        selected += [f"{sql.literal(self.path)} as _file", "_line"]
        options, target = properties(description), staged / "data_0.parquet"
        # Expanded columns vary from file to file, and all of a table's files must be partitioned alike.
        if year := _year(columns[: len(self.match.columns)]):
            selected.append(f"{year} as {YEAR_FOLDER}")
            options, target = f"{options}, partition_by ({YEAR_FOLDER})", staged
        rows = sql.write(connection, f"select {', '.join(selected)} from read_cells where {KEPT}", target, options)
        # Hive readers let a folder's value override a column of its name, which only an integer survives.
        clashes = any(column.name.lower() == "year" and column.type != "BIGINT" for column in columns)
        for folder in list(staged.glob(f"{YEAR_FOLDER}=*")):
            folder.rename(staged / folder.name.replace(YEAR_FOLDER, "calendar_year" if clashes else "year", 1))
        return rows

    def _warnings(self, connection: Connection, columns: list[Described], assumed: list[str]) -> list[str]:
        untyped = {f"v{index}": column.name for index, column in enumerate(columns) if column.type is None}
        # Leading zeros mark a code, not a number.
        number = r"'[-+]?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?'"
        tests = [f"bool_and(regexp_full_match(nullif({alias}, 'NA'), {number}))" for alias in untyped]
        query = f"select {', '.join(['count(*) filter (where _short)', *tests])} from read_cells where {KEPT}"
        short_rows, *is_numeric = sql.rows(connection, query)[0]
        warnings = [*([self.name_warning] if self.name_warning else []), *self.match.respelled]
        # A section may serve several layouts, each with only some of its columns.
        keys = {name_key(column.name) for column in columns}
        if not self.match.label and (unknown := [name for name in self.options.types if name_key(name) not in keys]):
            warnings.append(f"datasets.{self.dataset}.types names {listed(unknown)}, which the table doesn't have")
        if assumed:
            warnings.append(
                f"every dot in {listed(assumed)} has three digits after it, and was read as a decimal mark; "
                f'set `decimal` to "." in [datasets.{self.dataset}] to confirm that, or "," if it marks thousands'
            )
        if {name_key(name) for [name] in KINDS["events"].required} <= set(map(name_key, self.landed.columns)):
            warnings.append("has the columns of events, but its README makes it a table; move events into events/")
        if short_rows:
            warnings.append(f"{counted(short_rows, 'short row')} filled with NULL")
        if numeric := [name for name, found in zip(untyped.values(), is_numeric, strict=True) if found]:
            warnings.append(
                f"the README gives no type for {listed(numeric)}, so they are text but look numeric; "
                f"give one there, or set `types` in [datasets.{self.dataset}]"
            )
        return warnings


def _remedies(connection: Connection, staged: Path) -> list[str]:
    """The first bad cell that a setting might read, so that the key is named without a look at `rejects`."""
    query = f"""
        select line, column_name, reason from {sql.parquet([staged / REJECTS])}
        where not dropped and contains(reason, '`') order by all limit 1"""
    return [f"line {line}, {column}: {reason}" for line, column, reason in sql.rows(connection, query)]


def _year(columns: list[Column]) -> str | None:
    """SQL for a row's year, from a year column or else the first date."""
    for index, column in enumerate(columns):
        if name_key(column.name) in ("year", "yr") and column.type not in ("DATE", "TIMESTAMP"):
            if column.type == "BIGINT":
                return f"v{index}"
            return rf"try_cast(regexp_extract(v{index}::varchar, '^(\d{{1,4}})(\.0*)?$', 1) as integer)"
    dates = [index for index, column in enumerate(columns) if column.type in ("DATE", "TIMESTAMP")]
    return f"year(v{dates[0]})" if dates else None
