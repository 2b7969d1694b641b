"""Random columns, read by the SQL and by plain Python."""

import re
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ingest_assets.core.zones import zone_named
from ingest_assets_tests.formats.test_values import cents, read
from ingest_assets_tests.formats.test_values_times import instant, whole_time

ZONES = ["Europe/Berlin", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe", "Asia/Kathmandu"]
# Their rules changed in 2026, so hosts and releases of DuckDB differ on them.
ZONES += ["America/Vancouver", "Africa/Casablanca"]
NUMERALS = st.from_regex(r"[-+]?[0-9]{1,21}(\.[0-9]{0,2}0{0,3})?([eE][-+]?[0-9])?", fullmatch=True)
NOISE = st.text("0123456789+-._xe ", max_size=6)
MOMENTS = st.datetimes(datetime(1000, 1, 2), datetime(9999, 12, 30))
# Shrinking a whole column takes minutes, and a failure already names its cell.
few = settings(max_examples=15, phases=[Phase.generate])


def column(values):
    return st.lists(values, min_size=20, max_size=60)


def naive_utc(moment):
    return moment.astimezone(UTC).replace(tzinfo=None)


@few
@given(column(NUMERALS | NOISE | st.integers(2**63 - 3, 2**63 + 3).map(str)))
def test_ids_equal_pythons(connection, texts):
    not_thousands = r"(?![-+]?[1-9]\d{0,2}\.000 *$)"
    wholes = [re.fullmatch(rf" *{not_thousands}([-+]?\d+)(\.0*)? *", text) for text in texts]
    exact = [m if m and not (m[2] and abs(int(m[1])) >= 2**53) else None for m in wholes]
    expected = [int(m[1]) if m and -(2**63) <= int(m[1]) < 2**63 else None for m in exact]
    assert read(connection, "id", texts) == expected


@few
@given(column(NUMERALS))
def test_numbers_equal_pythons(connection, texts):
    exact = [Fraction(Decimal(text)) for text in texts]
    assert read(connection, "number", texts) == list(map(float, texts))
    assert read(connection, cents, texts) == [
        Decimal(text) if abs(value) < 10**4 and (value * 100).denominator == 1 else None
        for text, value in zip(texts, exact, strict=True)
    ]
    for found, value in zip(read(connection, "integer", texts), exact, strict=True):
        assert found == value or (found is None and (value.denominator > 1 or abs(value) >= 10**11))


@few
@given(
    column(st.decimals(-(10**9), 10**9, places=2)),
    st.sampled_from([",.", ".,", " ,", "\xa0,", "'.", ("", ",")]),
)
def test_amounts_survive_every_notation(connection, amounts, marks):
    texts = [f"{amount:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]}) for amount in amounts]
    assert read(connection, lambda reader, cell: reader.number(cell, "DECIMAL(12,2)"), texts) == amounts


@few
@given(column(st.tuples(MOMENTS, st.integers(-720, 840), st.sampled_from("T "), st.booleans())))
def test_offsets_are_converted(connection, drawn):
    moments = [moment.replace(tzinfo=timezone(timedelta(minutes=east))) for moment, east, _, _ in drawn]
    texts = [
        moment.isoformat(mark) if is_iso else f"{moment:%Y-%m-%d %H:%M:%S.%f %z}"
        for moment, (_, _, mark, is_iso) in zip(moments, drawn, strict=True)
    ]
    assert read(connection, instant, texts) == list(map(naive_utc, moments))


@few
@given(
    column(MOMENTS),
    st.sampled_from(["%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S", "%Y/%m/%d %X", "%d-%b-%Y %X", "%A, %B %d, %Y %X"]),
)
def test_times_survive_every_spelling(connection, moments, pattern):
    moments = [datetime(2024, 1, 13), *(moment.replace(microsecond=0) for moment in moments)]
    assert read(connection, instant, [moment.strftime(pattern) for moment in moments]) == moments


@pytest.mark.parametrize("name", ZONES)
def test_zones_equal_pythons_through_changes_of_the_clocks(connection, name):
    zone = zone_named(name)
    days = [date(year, 1, 1) + timedelta(days) for year in (1998, 2018, 2026) for days in range(365)]
    midnights = [datetime(day.year, day.month, day.day) for day in days]
    clocks = [midnight + timedelta(minutes=m) for midnight in midnights for m in (0, 30, 105, 150, 210, 1410)]

    def in_zone(clock):
        # A time that the clocks repeat or skip is the later of its two readings.
        return max(naive_utc(clock.replace(tzinfo=zone, fold=fold)) for fold in (0, 1))

    def day_of(moment):
        return moment.replace(tzinfo=UTC).astimezone(zone).date()

    texts = [*map(str, clocks), *(f"{clock} UTC" for clock in clocks), *map(str, days)]
    assert read(connection, whole_time, texts, zone=name) == [
        *((in_zone(clock), day_of(in_zone(clock)), False) for clock in clocks),
        *((clock, day_of(clock), False) for clock in clocks),
        *((in_zone(midnight), midnight.date(), True) for midnight in midnights),
    ]
