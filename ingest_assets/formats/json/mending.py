"""Respelling JSON text where DuckDB's parser would change a value, or refuse a whole record for one."""

from ingest_assets.core import sql

# A float would lose these numbers' last digits or zeros, and an id needs them.
_LOSSY = r"-?(?:\d+\.\d{8,}|\d{8,}\.\d+|\d+\.\d+0)\b"
_SURROGATE, _MARK = r"[dD][89a-fA-F][0-9a-fA-F]{2}", "\x01"
_ODD_VALUE = rf"(?:{_LOSSY}|-?[Nn]a[Nn])\s*[,}}\]]"
# By their first character, which is sooner ruled out alone. As one pattern, they take twice as long.
_SIGNS = {":": rf":\s*{_ODD_VALUE}", "[": rf"\[(?s:.*){_ODD_VALUE}", "\\": r"\\u[dD]"}


def mended(text: str) -> str:
    """SQL for the text with such numbers as strings, NaN as null, and U+FFFD for half a character.

    A pattern here can't look ahead. So each also matches what it must step over, and marks what it is after.
    """
    steps = (
        (rf'({_LOSSY}|-?[Nn]a[Nn])|("(?:[^"\\]|\\.)*"|[-+.\w]+)', rf"{_MARK}\1{_MARK}\2"),
        (f"{_MARK}-?[Nn]a[Nn]{_MARK}", "null"),
        (f"{_MARK}{_MARK}", ""),
        (_MARK, '"'),
        (rf"(\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\[^u])|(\\u){_SURROGATE}", rf"\1{_MARK}\2{_MARK}"),
        (rf"{_MARK}\\u{_MARK}", "\N{REPLACEMENT CHARACTER}"),
        (_MARK, ""),
    )
    respelled = text
    for pattern, replacement in steps:
        respelled = f"regexp_replace({respelled}, {sql.literal(pattern)}, {sql.literal(replacement)}, 'g')"
    has_sign = " or ".join(
        f"if(contains({text}, {sql.literal(start)}), regexp_matches({text}, {sql.literal(sign)}), false)"
        for start, sign in _SIGNS.items()
    )
    return f"case when ({has_sign}) and not contains({text}, {sql.literal(_MARK)}) then {respelled} else {text} end"
