"""Lists that a cell holds as text: JSON, or as Python and NumPy print them."""

from ingest_assets.core import sql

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
    return f"case when json_valid({text}) then {text}::json else try_cast({respelled} as json) end"


def as_json_list(text: str) -> str:
    """SQL for a column's text as a list of JSON values, or NULL if it is no list."""
    # DuckDB itself reads [a, "it's"], and NumPy leaves out the commas: [1 2 3].
    spaced = rf"regexp_split_to_array(trim({text}, '[] '), '\s+')"
    bare = rf"if(regexp_full_match({text}, '\[[-\d.\s]+\]'), {spaced}, try_cast({text} as varchar[]))"
    return f"""case when starts_with(ltrim({text}), '[') then
        coalesce(try(from_json({as_json(text)}, '["json"]')), list_transform({bare}, lambda element: to_json(element)))
    end"""
