"""The SQL expressions of `where` and `computed`. One can read its own row, and nothing else."""

import json
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import connect
from ingest_assets.errors import IngestError

DOESNT_COMPILE = "doesn't compile"
# A column as an expression names it: ("events", "aid") for events.aid.
Reference = tuple[str, ...]

_ROW_ONLY = {"BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION"}
_ROW_ONLY |= {"LAMBDA", "OPERATOR", "TYPE"}
# What reads the clock, the session or the catalog, though DuckDB doesn't call it volatile.
_OUTSIDE = (
    r"(get_)?current_\w+|now|today|localtime(stamp)?|transaction_timestamp|session_user|txid_current|getenv|getvariable"
    r"|version|in_search_path|index_key|json_(de)?serialize_\w+|pg_(?!typeof)\w+|has_\w+_privilege"
)


class BadExpression(IngestError):
    """The message leaves out the key, which the caller adds."""


@lru_cache(maxsize=256)
def references(expression: str) -> tuple[Reference, ...]:
    """The columns that an expression reads. Raises BadExpression if it reads anything else, or can't be parsed."""
    with connect() as connection:
        tree = _parse(connection, expression)
        _parse(connection, enclosed(expression))
        return tuple(dict.fromkeys(_walk(tree, frozenset())))


def enclosed(expression: str) -> str:
    return f"({expression}\n)"


def _parse(connection: Connection, expression: str) -> Any:
    query = "select json_serialize_sql($text::varchar, skip_null := true, skip_empty := true)"
    parsed = json.loads(sql.rows(connection, query, text=f"select {expression}")[0][0])
    if parsed["error"]:
        raise BadExpression(f"{DOESNT_COMPILE}: {parsed['error_message']}")
    node = parsed["statements"][0]["node"]
    clauses = node.keys() - {"type", "cte_map", "select_list", "from_table", "aggregate_handling"}
    is_bare = not (clauses or node.get("cte_map")) and node.get("from_table", {}).get("type") == "EMPTY"
    if len(parsed["statements"]) > 1 or not is_bare or len(node["select_list"]) > 1:
        raise BadExpression("must be one expression over the row's columns, not a query")
    return node["select_list"][0]


def _walk(node: Any, parameters: frozenset[str]) -> Iterator[Reference]:
    """`parameters` are those of the enclosing lambdas."""
    kind = node.get("class") if isinstance(node, dict) else None
    if kind and kind not in _ROW_ONLY:
        raise BadExpression(f"may read only its own row, so it can't hold a {kind.lower().replace('_', ' ')}")
    if kind == "LAMBDA" and node.get("syntax_type") != "SINGLE_ARROW":
        yield from _walk(node["expr"], parameters | {name.lower() for name, *_ in _walk(node["lhs"], frozenset())})
        return
    names = node.get("column_names") if kind == "COLUMN_REF" else None
    if kind == "FUNCTION":
        # What stands before the name of a function is its first argument, as in name.lower().
        *names, function = node["qualified_name"]["path"]
        names = [] if names == ["main"] else names
        _check_function(function.lower(), len(node.get("arguments", ())) + bool(names))
    if names and names[0].lower() not in parameters:
        if re.fullmatch(
            r"current_(date|time(stamp)?|user|role|catalog|schema)|localtime(stamp)?|session_user", names[0].lower()
        ):
            raise BadExpression(f"may read only its own row, so it can't use {names[0]}")
        yield tuple(names)
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _walk(child, parameters)


def _check_function(name: str, arguments: int) -> None:
    of_a_row, others = _functions()
    if name in others or re.fullmatch(_OUTSIDE, name) or (name == "age" and arguments == 1):
        raise BadExpression(f"may read only its own row, so it can't call {name}()")
    if name not in of_a_row:
        raise BadExpression(f"{DOESNT_COMPILE}: DuckDB has no function {name}()")


@cache
def _functions() -> tuple[set[str], set[str]]:
    """The names of the functions of one row's values, and of the others."""
    with connect() as connection:
        found = sql.rows(
            connection, "select function_name, function_type, stability, macro_definition from duckdb_functions()"
        )
    of_a_row = {name for name, kind, *_ in found if kind in ("scalar", "macro")}
    others = {name for name, _, stability, _ in found if stability == "VOLATILE"} | (
        {row[0] for row in found} - of_a_row
    )
    outside = re.compile(rf"\b({_OUTSIDE}|from|random)\b", re.IGNORECASE)
    others |= {name for name, kind, _, body in found if kind == "macro" and outside.search(body or "")}
    return of_a_row, others | {"unnest", "unlist"}
