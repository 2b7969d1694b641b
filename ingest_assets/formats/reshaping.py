"""Reshaping a landed copy's rows, in this order: columns from folders, `unnest`, `where` and `computed`.

The result has the layout of a landed copy, so all that follows reads it as if it had been delivered so.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.columns import name_key
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.headers import position_of
from ingest_assets.core.kinds import ITEM_COLUMNS
from ingest_assets.core.phrases import listed
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused, first_line
from ingest_assets.formats.expressions import DOESNT_COMPILE, Reference, enclosed, references
from ingest_assets.formats.json.fields import Fields
from ingest_assets.formats.landed import Landed, landed_rows
from ingest_assets.formats.lists import as_json_list

# Not *.parquet, so that a glob over the typed rows never picks them up.
RESHAPED, FILTERED = "_reshaped.pq", "_filtered.pq"
NO_ELEMENTS = "its list is empty, so `unnest` gives no row"
AS_DELIVERED = " (as delivered)"
ELEMENT = "\x1fplace in the outermost list"
_MARKS = "_line, _fault, _short, _text"


@dataclass
class Reshaped:
    landed: Landed  # the layout of both files, with the number of rows in RESHAPED
    filtered: int = 0
    warnings: list[str] = field(default_factory=list)


@dataclass
class Reshaper:
    connection: Connection
    options: Dataset
    section: str  # its key, for messages
    may_lack_columns: bool  # as JSON does where no record of a file has a key
    numbers_elements: bool = False  # adds the column ELEMENT
    expected: Collection[str] = ()  # the columns that typing will look for
    nulls: Mapping[str, str] = field(default_factory=dict)  # the types of more columns, which are NULL throughout
    names: list[str] = field(default_factory=list)  # of c0, c1, ... in `query`
    query: str = ""
    absent: set[str] = field(default_factory=set)

    def write(self, copy: Path, landed: Landed, from_folders: Mapping[str, str | None], folder: Path) -> Reshaped:
        """Writes RESHAPED, and FILTERED if `where` leaves out any row. Raises Refused."""
        return self.write_rows(landed_rows([copy], landed), landed, from_folders, folder)

    def write_rows(self, query: str, landed: Landed, from_folders: Mapping[str, str | None], folder: Path) -> Reshaped:
        """The same from a query over the landed rows."""
        self.names, self.query = list(landed.columns), query
        added = {name: value for name, value in from_folders.items() if position_of(name, self.names) is None}
        self._select({name: f"{'null' if v is None else sql.literal(v)}::varchar" for name, v in added.items()})
        self._select({name: f"null::{type}" for name, type in self.nulls.items()})
        # A list within another's elements, as in ["orders", "orders.lines"], is unnested after it.
        lists = self.options.unnest
        depths = {name: sum(name.startswith(f"{outer}.") for outer in lists) for name in lists}
        for depth in sorted(set(depths.values())):
            self._unnest([name for name in depths if depths[name] == depth])
        if lists and (erased := [name for name in landed.removed.fields if position_of(name, self.names) is None]):
            self._select(dict.fromkeys(erased, "null::varchar"))
        self._evaluate()
        lacking = [name for name in self.expected if position_of(name, self.names) is None]
        # Without a whole row, nothing shows which keys the records or their lists' elements have.
        whole_row = f"select 1 from ({self.query}) where _fault is null and not _is_filtered limit 1"
        if lacking and self.may_lack_columns and not sql.rows(self.connection, whole_row):
            self._select(dict.fromkeys(lacking, "null::varchar"), marks=f"{_MARKS}, _is_filtered")
        cells = "".join(f"c{index}, " for index in range(len(self.names)))
        rows, filtered = f"select {cells}{_MARKS} from ({self.query})", 0
        kept = sql.write(self.connection, f"{rows} where not _is_filtered", folder / RESHAPED, sql.FEW_DICTIONARIES)
        if self.options.where:
            # To keep their order, DuckDB would hold all the rows of a delivered row group.
            options = f"{sql.FEW_DICTIONARIES}, {sql.ANY_ORDER}"
            filtered = sql.write(self.connection, f"{rows} where _is_filtered", folder / FILTERED, options)
        types = self._types(f"select * from {sql.parquet([folder / RESHAPED])}")
        absent = f"no record has {listed(sorted(self.absent))}, which [{self.section}] takes as NULL"
        return Reshaped(
            Landed(
                columns=self.names,
                types=types,
                rows=kept,
                first_line=None,
                removed=landed.removed,
                is_json=landed.is_json,
            ),
            filtered,
            [absent] if self.absent and landed.rows else [],
        )

    def _types(self, query: str = "") -> list[str]:
        described = {name: type for name, type, *_ in sql.rows(self.connection, f"describe {query or self.query}")}
        return [described[f"c{index}"] for index in range(len(self.names))]

    def _select(self, added: Mapping[str, str], without: Collection[int] = (), marks: str = _MARKS) -> None:
        """Adds columns, each given as SQL over the present ones, and leaves some out."""
        kept = [(name, f"before.c{index}") for index, name in enumerate(self.names) if index not in without]
        columns = [*kept, *added.items()]
        cells = "".join(f"{value} as c{index}, " for index, (_, value) in enumerate(columns))
        self.names, self.query = [name for name, _ in columns], f"select {cells}{marks} from ({self.query}) as before"

    def _unnest(self, names: list[str]) -> None:
        for name in names:
            if position_of(name, self.names) is None:
                self._lack("unnest", name)
                self._select({name: "null::varchar"})
        places = [at for name in names if (at := position_of(name, self.names)) is not None]
        types = self._types()
        is_native = {at: types[at].endswith("]") for at in places}
        delimiter = self.options.list_delimiter
        lists = {at: f"c{at}" if is_native[at] else as_json_list(f"c{at}::varchar", delimiter) for at in places}
        lengths = [f"coalesce(len(_list{at}), 0)" for at in places]
        faults = {
            f"_list{at} is null and trim(c{at}::varchar) <> ''": f"{self.names[at]} is not a list" for at in places
        }
        faults[f"least({', '.join(lengths)}) <> greatest({', '.join(lengths)})"] = "its lists differ in length"
        faults[f"{lengths[0]} = 0"] = NO_ELEMENTS
        fault = " ".join(f"when {condition} then {sql.literal(reason)}" for condition, reason in faults.items())
        text = f"concat_ws(' ', {', '.join(f'c{at}::varchar' for at in places)})"
        parsed = f"select *, {', '.join(f'{value} as _list{at}' for at, value in lists.items())} from ({self.query})"
        parsed = f"select *, case {fault} end as _unfit from ({parsed})"
        marks = f"coalesce(_fault, _unfit) as _fault, coalesce(_text, if(_unfit is null, null, {text})) as _text"
        elements = ", ".join(f"unnest(if(_fault is null, _list{at}, [null])) as _element{at}" for at in places)
        added: dict[str, str] = {}
        if self.numbers_elements and ELEMENT not in self.names:
            elements += f", generate_subscripts(if(_fault is null, _list{places[0]}, [null]), 1) as _place"
            added[ELEMENT] = "_place"
        self.query = f"select *, {elements} from (select * replace ({marks}) from ({parsed}))"
        for at in places:
            of_element = self._struct_fields(f"_element{at}") if is_native[at] else self._json_fields(f"_element{at}")
            added |= {".".join(filter(None, (self.names[at], name))): value for name, value in of_element.items()}
        self._yield_names(added)
        self._select(added, without=places)

    def _yield_names(self, to: Collection[str]) -> None:
        """A delivered column that loses its name to a new one still tells one row from another."""
        taken = set(map(name_key, to))
        self.names = [name + AS_DELIVERED if name_key(name) in taken else name for name in self.names]

    def _struct_fields(self, element: str) -> dict[str, str]:
        """SQL for an element's fields by their dotted names, or under no name for the element itself."""
        [(_, type, *_)] = sql.rows(self.connection, f"describe select {element} from ({self.query})")
        if not type.startswith("STRUCT") or type.endswith("]"):
            return {"": element}
        keys = [key for key, *_ in sql.rows(self.connection, f"describe select unnest({element}) from ({self.query})")]
        inner = {key: self._struct_fields(f"struct_extract({element}, {sql.literal(key)})") for key in keys}
        return {".".join(filter(None, (key, name))): value for key in keys for name, value in inner[key].items()}

    def _json_fields(self, element: str) -> dict[str, str]:
        fields = Fields()
        elements = f"select {element} as value, _line as place from ({self.query}) where {element} is not null"
        fields.add_from(self.connection, elements)
        if not fields.leaves:
            fields.leaves[()] = None
        values, cells = fields.extraction(element)
        self.query = f"select *, {values} as {element}_values from ({self.query})"
        # Fields that no element of this file has are as absent as a JSON file's.
        self.may_lack_columns = True
        return {
            name: cell.replace("_values", f"{element}_values") for name, cell in zip(fields.columns, cells, strict=True)
        }

    def _evaluate(self) -> None:
        """Adds `_is_filtered` and the computed columns. A row on which an expression fails gets that as its fault."""
        results = {key: f"_result{index}" for index, key in enumerate(self.options.expressions)}
        inputs = {key: self._compute(key, text, results[key]) for key, text in self.options.expressions.items()}
        if item := next(filter(None, (results.get(f"computed.{name}") for name in ITEM_COLUMNS)), None):
            # Some logs have a list for several items, and a plain field for one.
            needs_no_list = f"_fault = {sql.literal(NO_ELEMENTS)} and {item}.value is not null"
            cleared = ", ".join(f"if({needs_no_list}, null, {mark}) as {mark}" for mark in ("_fault", "_text"))
            self.query = f"select * replace ({cleared}) from ({self.query})"
        is_readable = f"(_fault is null or _fault = {sql.literal(NO_ELEMENTS)})"
        is_filtered = "false"
        if condition := results.get("where"):
            is_filtered = f"{is_readable} and {condition} is not null and {condition}.value is not true"
        failing = {key: f"_fault is null and {result} is null" for key, result in results.items()}
        reasons = " ".join(
            f"when {fails} then {sql.literal(f'`{key}` fails on this row')}" for key, fails in failing.items()
        )
        texts = " ".join(f"when {fails} then {inputs[key]}" for key, fails in failing.items())
        marks = f"_line, case {reasons} else _fault end as _fault, _short, case {texts} else _text end as _text"
        marks = marks.replace("_fault is null", "before._fault is null") if results else _MARKS

        types = {name: type for name, type, *_ in sql.rows(self.connection, f"describe {self.query}")}
        computed = {}
        for name in self.options.computed:
            result = results[f"computed.{name}"]
            # Parquet would hold a HUGEINT as a float, and has no type for a bare NULL.
            is_storable = not re.search(r'HUGEINT\)$|"NULL"\)$|JSON\)$', types[result])
            computed[name] = f"{result}.value" if is_storable else f"{result}.value::varchar"
        self._yield_names(computed)
        self._select(computed, marks=f"{marks}, {is_filtered.replace('_fault', 'before._fault')} as _is_filtered")

    def _compute(self, key: str, expression: str, result: str) -> str:
        """Adds a struct of the expression's `value`, which is NULL where it fails. Returns SQL for what it read."""
        import duckdb

        scope: dict[str, Any] = {}
        cells = [self._bind(key, reference, scope) for reference in references(expression)]
        named = "".join(f", {_packed(value)} as {sql.identifier(name)}" for name, value in scope.items())
        value = f"{enclosed(expression)}::boolean" if key == "where" else enclosed(expression)
        # The row goes under one odd name, so that the expression sees nothing but the columns that it names.
        row = f'select struct_pack(*columns(*)) as "\x1frow"{named} from ({self.query})'
        self.query = f'select unnest("\x1frow"), try(struct_pack(value := {value})) as {result} from ({row})'
        try:
            self.connection.execute(f"describe {self.query}").fetchall()
        except duckdb.Error as error:
            advice = (
                "; the columns of CSV and JSON are text, so cast them, as in price::double"
                if "VARCHAR" in str(error)
                else ""
            )
            raise Refused(
                f"{self.section}.{key}: {DOESNT_COMPILE}: {first_line(error)}{advice}", kind="setting"
            ) from None
        return f"concat_ws(' ', {', '.join(f'before.{cell}::varchar' for cell in cells if cell) or 'null'})"

    def _bind(self, key: str, reference: Reference, scope: dict[str, Any]) -> str:
        """Puts a column into `scope`, nested as the expression spells it, and returns its name in `query`."""
        names = [name.casefold() for name in self.names]
        steps = tuple(step.casefold() for step in reference)
        length = next((n for n in range(len(steps), 0, -1) if ".".join(steps[:n]) in names), None)
        if length and length < len(steps) and self.may_lack_columns:
            # A key that is null or an empty list throughout a file shows none of its fields.
            length = None if self._types()[names.index(".".join(steps[:length]))] == "VARCHAR" else length
        if length is None:
            self._lack(key, ".".join(reference))
        *outer, last = steps[:length]
        exact = ".".join(reference[:length])
        cell = (
            ""
            if length is None
            else f"c{self.names.index(exact) if exact in self.names else names.index(exact.casefold())}"
        )
        for step in outer:
            scope[step] = scope[step] if isinstance(scope.get(step), dict) else {}
            scope = scope[step]
        scope.setdefault(last, cell or "null::varchar")
        return cell

    def _lack(self, key: str, name: str) -> None:
        if not self.may_lack_columns:
            raise Refused(
                f"{self.section}.{key}: {DOESNT_COMPILE}: the file has no column {name}, "
                "only {cell}; put text in single quotes, and odd names in double ones",
                cell=listed(self.names, 12),
                kind="setting",
            )
        self.absent.add(name)


def _packed(value: str | dict[str, Any]) -> str:
    if isinstance(value, str):
        return value
    return f"struct_pack({', '.join(f'{sql.identifier(name)} := {_packed(inner)}' for name, inner in value.items())})"
