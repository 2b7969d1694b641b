"""Dates and times as people spell them, and settling whether a column has the day or the month first."""

from typing import Literal

from ingest_assets.core import sql
from ingest_assets.core.sql import let
from ingest_assets.errors import Refused
from ingest_assets.formats.values import iso
from ingest_assets.formats.values.abbreviations import Abbreviations
from ingest_assets.formats.values.cells import Cell, FileRows, are_few, matches

Order = Literal["day first", "month first"] | None

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
# Excel's rule: 29 is 2029, and 30 is 1930.
CENTURY_PIVOT = 30
COMPACT_DATE = r"(?:1[6-9]|2\d)\d\d(?:0[1-9]|1[0-2])[0-3]\d"
COMPACT = rf"{COMPACT_DATE}(?:\d{{4}}|\d{{6}})?(?:\.0)?"
EPOCH = r"-?\d{9,19}(?:\.\d+)?"
OFFSET = r"[-+](?:0?\d|1[0-5])(?::?[0-5]\d)?"
REGION = r"[A-Z][a-z]+(?:/[A-Z][-+\w]*){1,2}"
FIELD = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
SPELLED = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"{FIELD}([-/ ]|\. ?){FIELD}(?:[-/]|[.,]? |[.,])(\d{{1,4}})\.?"
    r"(?:(?:t|,? |,? at )(\d\d?)(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?)? ?(?:([ap])\.?m\.?)?"
    rf" ?(z|(?:utc|gmt)?(?:{OFFSET})?|[a-z]{{3,5}}|\[?{REGION.lower()}\]?))?$"
)
PARTS = ("a", "mark", "b", "c", "hour", "minute", "second", "half", "zone")
# Rewritings that leave fewer spellings for SPELLED to know.
REWRITES = (
    (r"[\s\x{a0}\x{202f}]+", " "),
    ("\N{MINUS SIGN}", "-"),
    # After an offset, a zone's name adds nothing.
    (rf"(:\d\d(?:[.,]\d+)? ?(?:z|utc|gmt|(?:utc|gmt)?{OFFSET}))(?: [a-z]{{3,5}}| ?\[[^]]+\]| \([^)]+\))$", r"\1"),
    (r"^(\d{4})(\d\d)(\d\d)(?:\.0$|([t ])|$)", r"\1-\2-\3\4"),
    (r"^(\d{4})(\d\d)(\d\d)(\d{4}|\d{6})$", r"\1-\2-\3t\4"),
    (r"^(\d{4}-\d\d-\d\d[t ]\d\d)(\d\d)", r"\1:\2"),
    (r"^(\d{4}-\d\d-\d\d[t ]\d\d:\d\d)(\d\d)", r"\1:\2"),
    (r"^(\d{4}-\d\d-\d\dt\d\d)($|[-+z])", r"\1:00\2"),
    (r"^(\d\d?)([a-z]{3})(\d{4}|\d\d)\b", r"\1 \2 \3"),
)
# All three in digits with the year last. 24-01-13 is left out: its year may stand at either end.
NEEDS_ORDER = "strlen(_part.a) <= 2 and _part.b < 'a' and (strlen(_part.c) = 4 or _part.mark not in ('-', ' '))"


def reading(clock: str, east: str = "null", is_date: str = "false") -> str:
    """A time as written: its clock, its offset in minutes if it has one, and whether it is a bare date."""
    return f"struct_pack(clock := {clock}, east := ({east})::integer, is_date := {is_date})"


def minutes_east(text: str) -> str:
    """The offset with which a text ends, or 0."""
    parts = rf"regexp_extract({text}, '([-+])(\d\d??):?(\d\d)?$', ['sign', 'hours', 'minutes'])"
    minutes = f"{_int('_east.hours')} * 60 + {_int('_east.minutes')}"
    return let("_east", parts, f"if(_east.sign = '-', -1, 1) * ({minutes})")


def read(text: str, order: Order, known: Abbreviations) -> str:
    hour = (
        "case when _part.hour <> '' and _part.minute = '' and _part.half = '' then null "
        f"when _part.half = '' then {_int('_part.hour')} when {_int('_part.hour')} <= 12 "
        f"then {_int('_part.hour')} % 12 + if(_part.half = 'p', 12, 0) end"
    )
    clock = (
        f"try_cast({_date(order)}::varchar || ' ' || {hour} || ':' || {_int('_part.minute')} || ':' "
        "|| coalesce(nullif(replace(_part.second, ',', '.'), ''), '00') as timestamp)"
    )
    is_named = f"{matches('_part.zone', '[a-z]{3,5}')} and _part.zone not in ('utc', 'gmt')"
    written, clock = f"case when not ({is_named}) or {known.has('_part.zone')} then {clock} end", "_clock"
    # The cast knows the regions, and gives NULL for any other.
    region = f"regexp_extract({text}, '(?i){REGION}')"
    instant = f"try_cast({clock}::varchar || ' ' || {region} as timestamptz)"
    in_region = let(
        "_in",
        f"(epoch_us({clock}) - epoch_us({instant})) // 60000000",
        reading(f"if(_in is null, null, {clock})", "_in"),
    )
    east = (
        f"case when {is_named} then {known.minutes_east('_part.zone')} "
        f"when _part.zone <> '' then {minutes_east('_part.zone')} end"
    )
    found = f"""if(contains(_part.zone, '/'), {in_region}, {reading("_clock", east, "_part.hour = ''")})"""
    return let("_part", _parts(iso.in_calendar_form(text)), let("_clock", written, found))


def settle(rows: FileRows, cell: Cell) -> Order:
    if not rows.has(f"{cell.written} not like '____-__-__%' and {cell.written} <> ''"):
        return None
    year_first = _make_date(_year("_part.a"), _int("_part.b"), _int("_part.c"))
    dates = (
        f"case when {NEEDS_ORDER} then struct_pack(dmy := {_year_last('_part.a', '_part.b')}, "
        f"mdy := {_year_last('_part.b', '_part.a')}, ymd := if(strlen(_part.c) = 2, {year_first}, null)) end"
    )
    is_epoch = f"{matches('_text', EPOCH)} and not {matches('_text', COMPACT)}"
    total, epochs, epoch, ordered, day_first, month_first, either, looks_year_first = rows.summary(
        cell,
        f"""count(*), count(*) filter ({is_epoch}), min(_text) filter ({is_epoch}),
        count(coalesce(_value.dmy, _value.mdy)),
        min(_text) filter (_value.dmy is not null and _value.mdy is null),
        min(_text) filter (_value.mdy is not null and _value.dmy is null),
        min(_text) filter (_value.dmy <> _value.mdy),
        count(_value.ymd) = count(_value.dmy)
            and max(_value.ymd) - min(_value.ymd) < max(_value.dmy) - min(_value.dmy)""",
        f"case when _text not like '____-__-__%' then {let('_part', _parts('_text'), dates)} end",
    )
    if not are_few(epochs, total):
        raise Refused(
            f"column {cell.name!r} has numbers like {{cell}} for times; "
            f'set `time_format` to "{_epoch_unit(epoch)}" for this dataset, which fits their size',
            cell=repr(epoch),
            column=cell.name,
        )
    if day_first and month_first:
        problem = "both dates with the day first and dates with the month first ({cell})"
    elif day_first and looks_year_first:
        problem = "dates like {cell}, which may start with the day or the year"
    elif day_first or month_first:
        return "day first" if day_first else "month first"
    elif either:
        problem = "dates like {cell}, which may start with the day or the month"
    else:
        return None
    if are_few(ordered, total):
        return None
    raise Refused(
        f"column {cell.name!r} has {problem}; "
        'set `time_format` for this dataset, such as "%d/%m/%Y" or "%m/%d/%Y %H:%M"',
        cell=" and ".join(map(repr, [*filter(None, (day_first, month_first))] or [either])),
        column=cell.name,
    )


def _epoch_unit(number: str) -> str:
    """The unit in which the number is a time between 1973 and the year 5138."""
    digits = len(number.lstrip("-").partition(".")[0])
    return "epoch_s" if digits <= 11 else "epoch_ms" if digits <= 14 else "epoch_us" if digits <= 17 else "epoch_ns"


def _parts(text: str) -> str:
    text = f"lower({text})"
    for pattern, replacement in REWRITES:
        text = f"regexp_replace({text}, '{pattern}', '{replacement}', 'g')"
    return f"regexp_extract({text}, '{SPELLED}', {sql.literals(PARTS)})"


def _date(order: Order) -> str:
    day, month = ("_part.b", "_part.a") if order == "month first" else ("_part.a", "_part.b")
    is_settled = "true" if order else f"{_int(day)} = {_int(month)}"
    return f"""(case
        when _part.a >= 'a' then {_year_last("_part.b", "_part.a")}
        when strlen(_part.a) = 4 then {_make_date(_int("_part.a"), _month("_part.b"), _int("_part.c"))}
        when _part.b >= 'a' then {_year_last("_part.a", "_part.b")}
        when {NEEDS_ORDER} and {is_settled} then {_year_last(day, month)}
    end)"""


def _year_last(day: str, month: str) -> str:
    return _make_date(_year("_part.c"), _month(month), _int(day))


def _make_date(year: str, month: str, day: str) -> str:
    return f"try_cast(nullif({year}, 0) || '-' || {month} || '-' || {day} as date)"


def _year(digits: str) -> str:
    century = f"case strlen({digits}) when 4 then 0 when 2 then if({digits} < '{CENTURY_PIVOT}', 2000, 1900) end"
    return f"({_int(digits)} + {century})"


def _month(field: str) -> str:
    names = sql.literal(" ".join([*MONTHS, *(month[:3] for month in MONTHS)]))
    position = f"list_position(split({names}, ' '), replace({field} || '.', 'sept.', 'sep.')[:-2])"
    return f"coalesce(try_cast({field} as integer), ({position} - 1) % 12 + 1)"


def _int(digits: str) -> str:
    return f"coalesce(try_cast({digits} as integer), 0)"
