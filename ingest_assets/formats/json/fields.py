"""The columns of JSON objects: one for each path to a value that is no object."""

import json
from dataclasses import dataclass, field

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats import limits
from ingest_assets.formats.landed import Landed

Steps = tuple[str, ...]


@dataclass
class Fields:
    # In the order first seen, with the type that each had there. () is for a value that is no object.
    leaves: dict[Steps, object] = field(default_factory=dict)
    objects: dict[Steps, dict[str, None]] = field(default_factory=dict)  # with their keys

    def add_from(self, connection: Connection, values: str) -> None:
        """Adds the fields of a query's rows: valid JSON in `value`, and its order in `place`."""
        shapes = f"select json_structure(value), min(place) from ({values}) group by 1 order by 2"
        for structure, _ in connection.execute(shapes).fetchall():
            self._add((), json.loads(structure))
            if len(self.leaves) > limits.COLUMNS:
                raise Refused(f"it has more than {limits.COLUMNS:,} different keys; export ids as values, not as keys")

    def _add(self, steps: Steps, structure: object) -> None:
        if not isinstance(structure, dict):
            self.leaves.setdefault(steps, structure)
            return
        self.objects.setdefault(steps, {}).update(dict.fromkeys(structure))
        for key, inner in structure.items():
            self._add((*steps, key), inner)

    @property
    def columns(self) -> dict[str, list[Steps]]:
        """By dotted name. The keys `a.b` and `a` then `b` are one column."""
        columns: dict[str, list[Steps]] = {}
        for steps in self.leaves:
            columns.setdefault(".".join(steps), []).append(steps)
        return columns

    @property
    def integer_ids(self) -> list[int]:
        """The positions of the columns that seem to hold them."""
        return [
            index
            for index, (name, paths) in enumerate(self.columns.items())
            if name.lower().endswith("id") and self.leaves[paths[0]] in ("UBIGINT", "BIGINT")
        ]

    @property
    def group_rows(self) -> int:
        return max(2048, min(122_880, 4_000_000 // max(len(self.columns), 1)))

    def landed(self, rows: int) -> Landed:
        names, types = list(self.columns), ["VARCHAR"] * len(self.columns)
        return Landed(columns=names, types=types, rows=rows, first_line=None, packed=self.integer_ids, is_json=True)

    def extraction(self, value: str) -> tuple[str, list[str]]:
        """SQL that parses a value once into `_values`, and SQL for each column from those."""
        order = {steps: index for index, steps in enumerate(self.leaves, 1)}

        def cell(steps: Steps) -> str:
            # Where the value is an object, its fields have columns of their own.
            text = f"_values[{order[steps]}]"
            return f"case when {text} not like '{{%' then {text} end" if steps in self.objects else text

        cells = [f"coalesce({', '.join(map(cell, paths))})" for paths in self.columns.values()]
        return f"json_extract_string({value}, {sql.literals(map(pointer, self.leaves))}::varchar[])", cells


def pointer(steps: Steps) -> str:
    """A JSON pointer, in which any key can be spelled."""
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps) or "$"
