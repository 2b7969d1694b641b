"""The words that READMEs use for types, and the DuckDB type that each stands for."""

import re

_SYNONYMS = {
    "VARCHAR": "string, str, text, free text, character, characters, char, chr, varchar, nvarchar, nchar, "
    "varchar2, character varying, factor, fct, categorical, category, nominal, enum, object, alphanumeric, "
    "uuid, utf8",
    "BIGINT": "integer, integers, int, bigint, smallint, tinyint, long, long integer, whole number, serial, "
    "bigserial, int2, int4, int8, int16, int32, int64, integer64, uint8, uint16, uint32",
    "DOUBLE": "numeric, numerical, number, num, double, dbl, double precision, float, floating point, real, "
    "real number, decimal, decimal number, continuous, float4, float8, float32, float64",
    "BOOLEAN": "boolean, bool, logical, lgl, true/false, yes/no",
    "DATE": "date, date32, iso date",
    "TIMESTAMP": "timestamp, timestamptz, datetime, datetime2, datetime64, date time, date/time, dttm, "
    "date and time, posixct, posixlt, timestamp with time zone, timestamp without time zone",
}
_TYPES = {word: type_name for type_name, words in _SYNONYMS.items() for word in words.split(", ")}
_QUALIFIERS = re.compile(
    r"\b(?:(?:not|non|or) null|nullable|optional|required|unsigned|unique|primary key|positive|non negative"
    r"|iso ?8601|utc)\b|\b[ymd]{2,4}[ /.][ymd]{2}[ /.][ymd]{2,4}\b(?:[ t]hh:mm(?::ss)?)?"
)
_WORD_AND_DETAIL = re.compile(r"([^(\[]*)(?:[(\[]([^()\[\]]*)[)\]])?")
_PRECISION = re.compile(r" ?([0-9]{1,3}) ?(?:, ?([0-9]{1,3}) ?)?")
_MAX_PRECISION = 38


def duckdb_type(word: str) -> str | None:
    """The type that a word such as `int` or `decimal(10, 2)` names; None for a unit or anything else."""
    spaced = " ".join(re.sub(r"[-_`*<>]", " ", word.lower()).split())
    parts = _WORD_AND_DETAIL.fullmatch(_QUALIFIERS.sub("", spaced).strip(" .?"))
    if not parts:
        return None
    name = parts[1].strip()
    if name in ("decimal", "numeric", "number") and (digits := _PRECISION.fullmatch(parts[2] or "")):
        precision, scale = int(digits[1]), int(digits[2] or 0)
        if 0 < precision <= _MAX_PRECISION and scale <= precision:
            return f"DECIMAL({precision},{scale})"
    return _TYPES.get(name)
