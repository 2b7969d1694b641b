"""Lists that a cell holds as text: JSON, as Python, NumPy and PostgreSQL print them, or with a delimiter."""

from ingest_assets.core import sql
from ingest_assets.core.sql import let
from ingest_assets.formats.json.mending import mended

_PYTHON_SPELLINGS = {
    "'": '"',
    r"\b(?:np\.)?True_?\b": "true",
    r"\b(?:np\.)?False_?\b": "false",
    r"\bNone\b": "null",
    r"np\.u?int\d+\((-?\d+)\)": r"\1",
    r"\}\s+\{": "},{",
}


def as_json(text: str) -> str:
    """SQL for a column's text as JSON, or NULL."""
    respelled = text
    for pattern, replacement in _PYTHON_SPELLINGS.items():
        respelled = f"regexp_replace({respelled}, {sql.literal(pattern)}, {sql.literal(replacement)}, 'g')"
    as_sent = f"case when json_valid({mended(text)}) then {text} else {respelled} end"
    return f"try_cast({let('_json', as_sent, mended('_json'))} as json)"


def as_json_list(text: str, delimiter: str | None) -> str:
    """SQL for a column's text as a list of JSON values, or NULL if it is no list. An object is a list of one."""

    def of_texts(texts: str) -> str:
        return f"list_transform({texts}, lambda element: to_json(element))"

    # DuckDB itself reads [a, "it's"], and NumPy leaves out the commas: [1 2 3].
    spaced = rf"regexp_split_to_array(trim({text}, '[] '), '\s+')"
    bare = rf"if(regexp_full_match({text}, '\[[-\d.\s]+\]'), {spaced}, try_cast({text} as varchar[]))"
    delimited = f"string_split({text}, {sql.literal(delimiter)})" if delimiter and delimiter != " " else spaced
    return rf"""case
        when starts_with(ltrim({text}), '[')
            then coalesce(try(from_json({as_json(text)}, '["json"]')), {of_texts(bare)})
        when regexp_full_match({text}, '\{{[-\w., ]*\}}')
            then {of_texts(f"try_cast('[' || trim({text}, '{{}}') || ']' as varchar[])")}
        when starts_with(ltrim({text}), '{{') then nullif([{as_json(text)}], [null::json])
        {f"when trim({text}) <> '' then {of_texts(delimited)}" if delimiter else ""}
    end"""
