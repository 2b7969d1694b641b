"""The rarer forms of ISO 8601, rewritten to a calendar date with hours, minutes and seconds."""

from ingest_assets.core import sql
from ingest_assets.core.sql import let
from ingest_assets.formats.values.cells import matches

WEEK = r"(\d{4})-?[Ww](\d\d)-?([1-7])([Tt ].*)?"
# Seven digits alone are a day of the year only in years that data has.
ORDINAL = r"(\d{4}-|19\d\d|20\d\d)(\d{3})([Tt ].*)?"
# Only after a T, since 21.05 after a space is five past nine.
FRACTION = r"(\d{4}-?\d\d-?\d\d[Tt])(\d\d):?(\d\d)?[.,](\d+)([-+Zz].*)?"


def in_calendar_form(text: str) -> str:
    """Week dates, ordinal dates, and fractions of an hour or a minute are rewritten. Other text stays."""
    # 4 January is always in week 1.
    monday = "date_trunc('week', make_date(_iso.year::integer, 1, 4))::date"
    by_week = _dated(f"{monday} + (_iso.week::integer - 1) * 7 + _iso.day::integer - 1", "isoyear")
    by_day = _dated("make_date(_iso.year[:4]::integer, 1, 1) + _iso.day::integer - 1", "year")
    part = "floor(('0.' || _iso.digits)::decimal(19, 18) * if(_iso.minute = '', 3600, 60) * 1000000)::bigint"
    clock = f"try_cast(_iso.hour || ':' || lpad(_iso.minute, 2, '0') as time) + to_microseconds({part})"
    dated = f"""case
        {_when("_written", WEEK, ["year", "week", "day", "rest"], by_week)}
        {_when("_written", ORDINAL, ["year", "day", "rest"], by_day)}
        else _written end"""
    by_clock = f"_iso.date || ({clock}) || _iso.zone"
    timed = f"""case
        {_when("_dated", FRACTION, ["date", "hour", "minute", "digits", "zone"], by_clock)}
        else _dated end"""
    return let("_dated", let("_written", text, dated), timed)


def _when(text: str, pattern: str, names: list[str], rewritten: str) -> str:
    parts = f"regexp_extract({text}, {sql.literal(f'^{pattern}$')}, {sql.literals(names)})"
    return f"when {matches(text, pattern)} then {let('_iso', parts, f'try({rewritten})')}"


def _dated(day: str, year_of: str) -> str:
    """NULL for a week 53 or a day 366 that the year lacks."""
    return f"case when {year_of}({day}) = _iso.year[:4]::integer then ({day})::varchar || _iso.rest end"
