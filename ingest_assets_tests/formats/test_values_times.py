from datetime import date, datetime

import pytest

from ingest_assets.errors import Refused
from ingest_assets_tests.conftest import refused
from ingest_assets_tests.formats.test_values import check, nothing, read

DAY, EVENING = datetime(2024, 1, 13), datetime(2024, 1, 13, 21, 5)


def instant(reader, cell):
    return reader.time(cell).instant


def whole_time(reader, cell):
    time = reader.time(cell)
    return f"{time.instant}, {time.day}, {time.is_date}"


def test_iso_times(connection):
    tails = [" 21:05:00 UTC", "T21:05:00Z", "t21:05z", " 21:05", "T23:05:00+02:00", " 23:05:00 +0200"]
    tails += [" 15:35-05:30", " 22:05:00+01", " 21:05:00.000 UTC\xa0", " 22:05 GMT+1", "T21:05:00+00:00"]
    expected = {f"2024-01-13{tail}": EVENING for tail in tails}
    expected |= dict.fromkeys(["20240113T210500Z", "20240113210500", "20240113T2305+0200"], EVENING)
    expected["2024-01-13T21:05:00.123456789Z"] = EVENING.replace(microsecond=123456)
    expected["2024-01-13 21:05:00,5"] = EVENING.replace(microsecond=500000)
    expected["0062-01-13"] = DAY.replace(year=62)
    check(connection, instant, expected)


def test_what_is_not_a_time(connection):
    values = ["infinity", "epoch", "24-01-13", "2024-02-30", "2024-01-13 25:00:00", "2024-01", "2024", ""]
    values += ["0000-00-00", "0000-01-01", "2024-01-13 21:05:00 EST", "2024-01-13T21:05:00+99:00", None]
    values += ["45304", "21:05", "13 Janx 2024", "2024-01-13 13:05 PM", "2024-01-13 21:0", "2024-01-13 2"]
    check(connection, instant, nothing(*values))


@pytest.mark.parametrize(
    "expected",
    [
        {"1/13/2024 9:05 PM": EVENING, "1/2/2024 12:00:00\u202fAM": datetime(2024, 1, 2)},
        {"13.01.2024 21:05": EVENING, "1.2.2024": datetime(2024, 2, 1), "13-01-2024": DAY},
        {"1/13/24 21:05": EVENING, "1/2/99": datetime(1999, 1, 2), "1/13/0062": DAY.replace(year=62)},
        {"13/01/24": DAY, "14/01/24": DAY.replace(day=14)},
        dict.fromkeys(["2024/01/13", "20240113", "2024-1-13", "13-Jan-2024", "13-JAN-24", "13JAN2024"], DAY),
        dict.fromkeys(["Jan 13, 2024", "January 13th 2024", "13 January 2024", "2024-Jan-13"], DAY),
        {"Sat, 13 Jan 2024 21:05:00 GMT": EVENING, "Sept. 3, 2024 at 9 pm": datetime(2024, 9, 3, 21)},
        {"01/01/2024": datetime(2024, 1, 1)},
        {f"2024-01-{day:02}": DAY.replace(day=day) for day in range(1, 30)} | nothing("03/04/2024", "9" * 10),
    ],
)
def test_the_column_settles_its_spelling(connection, expected):
    check(connection, instant, expected)


@pytest.mark.parametrize(
    ("values", "type"),
    [
        (["03/04/2024", "05/06/2024", "99/99/2024"], "VARCHAR"),
        (["13/01/2024", "01/13/2024"], "VARCHAR"),
        (["24/01/13", "24/01/14"], "VARCHAR"),
        (["1705179900"], "VARCHAR"),
        (["1705179900000"], "BIGINT"),
    ],
)
def test_an_open_spelling_is_refused(connection, values, type):
    with refused(f"'Amount'.*'{values[0]}'.*time_format"):
        read(connection, instant, values, type)


@pytest.mark.parametrize(
    ("time_format", "type", "expected"),
    [
        ("epoch_s", "VARCHAR", {"1705179900": EVENING, " 1705179900.0": EVENING, "1705179900000": None}),
        ("epoch_ms", "VARCHAR", {"1705179900000": EVENING, "2024-01-13T21:05Z": EVENING, "9" * 30: None}),
        ("epoch_ms", "BIGINT", {"1705179900000": EVENING, str(2**63 - 1): None}),
        ("epoch_s", "DOUBLE", {"1705179900.25": EVENING.replace(microsecond=250000), "nan": None}),
        ("epoch_s", "INTEGER", {"20240113": datetime(2024, 1, 12, 23)}),
        ("epoch_s", "TIMESTAMP", {"2024-01-13 22:05:00": EVENING}),
        (
            "%d/%m/%Y %H:%M",
            "VARCHAR",
            {"13/01/2024 22:05": EVENING, "13/01/24 22:05": EVENING, "epoch": None},
        ),
        ("%m/%d/%Y %H:%M", "VARCHAR", dict.fromkeys(["01/02/2024", "2024-01-02"], datetime(2024, 1, 1, 23))),
        ("%d/%b/%Y:%H:%M:%S %z", "VARCHAR", {"14/Jan/2024:02:35:00 +0530": EVENING}),
        ("%Y-%m-%dT%H:%M:%SZ", "VARCHAR", {"2024-01-13T21:05:00Z": EVENING}),
    ],
)
def test_time_format(connection, time_format, type, expected):
    check(connection, instant, expected, type, zone="Europe/Berlin", time_format=time_format)


@pytest.mark.parametrize("pattern", ["%Y-%Q", "%H:%M", "%Y-%M-%d", "%Y'%"])
def test_a_bad_pattern_is_refused(connection, pattern):
    with pytest.raises(Refused, match="time_format"):
        read(connection, instant, ["2024-01-13"], time_format=pattern)


@pytest.mark.parametrize(
    ("value", "type", "time_format", "expected"),
    [
        ("2024-01-13", "VARCHAR", None, (DAY.replace(hour=5), DAY.date(), True)),
        ("2024-01-13", "DATE", None, (DAY.replace(hour=5), DAY.date(), True)),
        ("13|01|2024", "VARCHAR", "%d|%m|%Y", (DAY.replace(hour=5), DAY.date(), True)),
        ("2024-01-13 09:00:00", "VARCHAR", None, (DAY, date(2024, 1, 12), False)),
        ("2024-01-13 09:00:00", "TIMESTAMP_MS", None, (DAY, date(2024, 1, 12), False)),
        ("2024-01-13 09:00:00.0000009", "TIMESTAMP_NS", None, (DAY, date(2024, 1, 12), False)),
        ("2024-01-13 01:00:00+01", "TIMESTAMP WITH TIME ZONE", None, (DAY, date(2024, 1, 12), False)),
        *(
            ("infinity", type, None, (None, None, False))
            for type in ("VARCHAR", "DATE", "TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMP WITH TIME ZONE")
        ),
    ],
)
def test_times_are_in_the_datasets_zone_and_dates_in_the_days(connection, value, type, time_format, expected):
    options = {"zone": "America/New_York", "time_zone": "Asia/Tokyo", "time_format": time_format}
    assert read(connection, whole_time, [value], type, **options) == [expected]


def test_a_date_is_never_shifted(connection):
    expected = dict.fromkeys(["2024-01-13", "2024-01-13T23:30:00-08:00", "2024-01-13 00:30 +0900"], DAY.date())
    check(connection, "date", expected, zone="Asia/Tokyo")
    check(connection, "date", {"13.01.2024 00:30+09:00": DAY.date()}, time_format="%d.%m.%Y %H:%M%z")


@pytest.mark.parametrize("type", ["VARCHAR", "DATE", "TIMESTAMP"])
def test_a_date_can_be_a_code_for_missing(connection, type):
    check(connection, instant, {"1900-01-01": None, "2024-01-13": DAY}, type, null_values=["1900-01-01", "x"])


def test_the_rarer_forms_of_iso_8601(connection):
    expected = dict.fromkeys(["2024-W02-6", "2024W026", "2024-013", "2024013"], DAY)
    evenings = ["2024-W02-6T21:05", "2024W026T210500Z", "2024-013T22:05:00+01:00", "2024013T2105", "20240113T2105"]
    expected |= dict.fromkeys(evenings, EVENING) | nothing("2024-W53-1", "2023-366", "2024-W00-1", "2024-W02-8")
    expected |= {"2020-W53-7": datetime(2021, 1, 3), "2025-W01-1": datetime(2024, 12, 30)}
    expected |= {"2024-366": datetime(2024, 12, 31), "2024-01-12T24:00:00": DAY, "2024-01-13T21": DAY.replace(hour=21)}
    expected |= dict.fromkeys(["2024-01-13T21:05:00,25Z", "20240113T220500,25+01"], EVENING.replace(microsecond=250000))
    expected |= {"2024-01-13T21:05,5": EVENING.replace(second=30), "2024-01-13T21,5": EVENING.replace(minute=30)}
    check(connection, instant, expected)


@pytest.mark.parametrize(
    ("zone", "time_format", "expected"),
    [
        ("America/New_York", None, {"2024-11-03 01:30:00 EDT": "05:30", "2024-11-03 01:30:00 EST": "06:30"}),
        ("America/Chicago", None, {"Nov 3, 2024 1:30 AM CST": "07:30", "2024-11-03 01:30:00 UTC": "01:30"}),
        ("Asia/Shanghai", None, {"2024-11-03 09:30:00 CST": "01:30"}),
        ("Asia/Kolkata", None, {"2024-11-03T09:30:00 IST": "04:00"}),
        ("Europe/London", None, {"2024-10-27 01:30 BST": "00:30", "2024-10-27 01:30 GMT": "01:30"}),
        ("Europe/Paris", None, {"2024-07-01 12:00:00 CET": "11:00", "2024-07-01 12:00:00 PDT": None}),
        (
            "Europe/London",
            "%a %b %d %H:%M:%S %Z %Y",
            {"Sun Oct 27 01:30:00 BST 2024": "00:30", "Sun Oct 27 01:30:00 GMT 2024": "01:30"},
        ),
    ],
)
def test_an_abbreviation_is_that_of_the_time_zone(connection, zone, time_format, expected):
    def clock(reader, cell):
        return f"strftime({instant(reader, cell)}, '%H:%M')"

    check(connection, clock, expected, time_zone=zone, time_format=time_format)


@pytest.mark.parametrize("time_format", [None, "%Y-%m-%d %H:%M:%S %Z"])
def test_abbreviations_of_another_zone_name_the_key(connection, time_format):
    with pytest.raises(Refused, match="`time_zone`"):
        read(connection, instant, ["2024-07-01 12:00:00 CEST"], time_zone="Asia/Tokyo", time_format=time_format)


def test_a_spreadsheets_day_numbers(connection):
    expected = {"45304": DAY, "45304.8784722222": EVENING, "45304,87847222": EVENING, "45304.878472": EVENING}
    expected |= {"59": datetime(1900, 2, 28), "61": datetime(1900, 3, 1), "2024-01-13 21:05:00": EVENING}
    check(connection, instant, expected | nothing("60", "0", "-1", "99999999", "soon"), time_format="excel")
    assert read(connection, instant, [45304.878472222222], "DOUBLE", time_format="excel") == [EVENING]
    assert read(connection, instant, [45304.5], "DOUBLE", time_format="excel", time_zone="Asia/Tokyo") == [
        DAY.replace(hour=3)
    ]
    assert read(connection, "date", [45304], "BIGINT", time_format="excel") == [DAY.date()]


@pytest.mark.parametrize("type", ["VARCHAR", "BIGINT"])
@pytest.mark.parametrize(("unit", "count"), [("epoch_us", 1705190399_999999), ("epoch_ns", 1705190399_999999_999)])
def test_fine_epochs_stay_in_their_day(connection, unit, count, type):
    assert read(connection, instant, [count], type, time_format=unit) == [datetime(2024, 1, 13, 23, 59, 59, 999999)]
    with pytest.raises(Refused, match=f"`time_format`.*{unit}"):
        read(connection, instant, [count], type)
