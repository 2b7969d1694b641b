"""Telling erased customers from others in SQL, by their keyed hashes alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.events.text_ids import id_text
from ingest_assets.formats.values import Cell, ValueReader
from ingest_assets.storage.erasure_list import ErasureList, Form

_SEPARATORS = (",", ";", "\t", "|")
# What stands in quotes, and a bare value of JSON or of a dict as Python prints it.
_ENCLOSED = (r'"((?:[^"\\]|\\.)*)"', r"'([^']*)'", r"""["']\s*:\s*([^\s"',{}\[\]]+)""")


@dataclass(frozen=True)
class Matcher:
    """It is picklable, and small however long the list is."""

    file: Path
    secrets: tuple[tuple[Form, str], ...]
    digest: str  # of the list's customers

    @classmethod
    def of(cls, erasures: ErasureList, connection: Connection, scratch: Path) -> "Matcher":
        hashes = ",".join(hash for each in erasures.customers for hash in each.hashes)
        query = "select unnest(string_split($hashes, ',')) as hash"
        sql.write(connection, query, scratch / "hashes.parquet", hashes=hashes)
        secrets = tuple((each.form, each.secret) for each in erasures.customers)
        return cls(scratch / "hashes.parquet", secrets, erasures.customers_digest)

    def erased(self, connection: Connection, rows: str, values: Mapping[Form, str], name: str) -> str | None:
        """A condition on `rows` for the erased customers, or None if it has none. `name` is free for tables."""
        conditions = []
        for index, (form, secret) in enumerate(each for each in self.secrets if each[0] in values):
            # A file has far fewer customers than rows, and a hash costs more than a lookup.
            customers = f"select distinct {values[form]} as customer from {rows}"
            is_listed = f"md5({sql.literal(secret)} || customer) in (select hash from {sql.parquet([self.file])})"
            found = f"create or replace temp table {name}_{index} as select * from ({customers}) where {is_listed}"
            if sql.rows(connection, found)[0][0]:
                conditions.append(f"({values[form]}) in (select customer from {name}_{index})")
        return f"coalesce({' or '.join(conditions)}, false)" if conditions else None

    def erased_in(self, connection: Connection, rows: str, cell: Cell, options: Dataset, name: str) -> str | None:
        """The same for a delivered column."""
        # A code for missing values must not hide an id.
        options = options.model_copy(update={"null_values": []})
        reader = ValueReader(connection, rows, options, "UTC")
        return self.erased(connection, rows, {"integer": reader.id(cell), "text": id_text(reader, cell, options)}, name)

    def rows_holding_an_id(self, connection: Connection, rows: str, width: int, options: Dataset) -> str | None:
        """A query for the `_line` of those landed `rows` in which some field is an erased id."""
        texts = ", ".join([*(f"c{index}::varchar" for index in range(width)), "_text"])
        lines = r"regexp_split_to_array(text, '[\r\n]+')"
        marks = dict.fromkeys([*_SEPARATORS, *([options.delimiter] if options.delimiter else [])])
        splits = ", ".join(f"string_split(line, {sql.literal(mark)})" for mark in marks)
        enclosed = ", ".join(f"regexp_extract_all(line, {sql.literal(pattern)}, 1)" for pattern in _ENCLOSED)
        connection.execute(f"""
            create or replace temp table fields as
            select distinct _line, unnest([field, trim(field, ' "''[]{{}}')]) as field
            from (
                select _line, unnest(list_concat([line], {splits}, {enclosed})) as field
                from (select _line, unnest({lines}) as line from (select _line, unnest([{texts}]) as text from {rows}))
            )
        """)
        is_erased = self.erased_in(connection, "fields", Cell("field", "VARCHAR", ""), options, "in_fields")
        return is_erased and f"select distinct _line from fields where {is_erased}"
