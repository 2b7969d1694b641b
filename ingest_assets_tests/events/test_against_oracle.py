"""One build of random files equals the oracle's."""

from datetime import date, datetime, time
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ingest_assets_tests.events import layouts
from ingest_assets_tests.oracle import Event, File, Oracle, Ranking
from ingest_assets_tests.shop import Shop

BIG = 2**53 + 1
# Month ends, a leap day, the day on which New York's clocks change, and both sides of a year's lookback.
DAYS = [date(2023, 3, 1), date(2023, 3, 2), *(date(2024, m, d) for m, d in ((1, 31), (2, 1), (2, 29), (3, 1), (3, 10)))]
# Midnight and the moment before it, in each zone.
CLOCKS = [time(0), time(4, 59, 59), time(5), time(18, 29, 59), time(18, 30), time(23, 59, 59, 999999)]

days = st.sampled_from(DAYS)
times = st.builds(datetime.combine, days, st.sampled_from(CLOCKS))
items = st.sampled_from([1, 2, BIG, 2**63 - 1])
customers = st.sampled_from([BIG, BIG - 1])
types = st.sampled_from(["view", "click", "cart", "add_to_cart", "purchase", "order", "remove_from_cart"])
rankings = st.builds(
    Ranking,
    st.sampled_from([*DAYS[3:], date(2024, 3, 11)]),
    st.sampled_from(["r", "R"]),
    st.sampled_from([BIG, BIG - 1, 7]),
    st.lists(st.tuples(items, st.booleans()), min_size=1, max_size=3).map(tuple),
)


def rows_of(row, most):
    return st.lists(row, min_size=most // 3, max_size=most).map(tuple)


def single(event_type):
    return rows_of(st.builds(Event, times | days, st.just(event_type), items, customers, st.none()), 6)


events = rows_of(st.builds(Event, times, types, items, customers, st.sampled_from(["s", "t", None])), 24)
inboxes = st.fixed_dictionaries(
    {"events/a.csv": events, "impressions/a.csv": rows_of(rankings, 9)},
    optional={
        "events/b.csv": events,
        "clicks/a.csv": single("click"),
        "add_to_carts/a.csv": single("cart"),
        "previous_orders/a.csv": single("order"),
        "previous_orders/b.csv": single("order"),
        "impressions/b.csv": rows_of(rankings, 3),
    },
)
choices = st.fixed_dictionaries(
    {
        "past_actions_count": st.sampled_from([2, 1, 5, 1000]),
        "actions_lookback_days": st.sampled_from([365, 1, 29, 30]),
        "day_time_zone": st.sampled_from(["America/New_York", "UTC", "Asia/Kolkata"]),
        "zero_actions_padding": st.booleans(),
        "impressions_from": st.sampled_from(["files", "sessions"]),
    }
)
EDGES = {
    "events/a.csv": (
        Event(datetime(2023, 3, 1, 23, 59, 59), "view", 1, BIG),
        Event(datetime(2023, 3, 2), "view", 2, BIG),
        *(Event(datetime(2024, 2, 29), kind, item, BIG - 1) for kind in ("view", "cart") for item in (1, 2, 2, BIG)),
        Event(datetime(2024, 3, 1), "view", 3, BIG),
    ),
    "clicks/a.csv": (Event(datetime(2024, 2, 29, 23, 59, 59), "click", 4, BIG),),
    "add_to_carts/a.csv": (Event(date(2024, 2, 1), "cart", 5, BIG),),
    "previous_orders/a.csv": (Event(date(2024, 2, 29), "order", 6, BIG - 1),),
    "impressions/a.csv": tuple(Ranking(DAYS[5], name, c, ((BIG, True),)) for name in "rR" for c in (BIG, BIG - 1, 7)),
}


@settings(max_examples=8)
@given(inboxes, choices)
@example(EDGES, {"past_actions_count": 3})
def test_a_build_equals_the_oracle(inbox, chosen):
    with TemporaryDirectory() as folder:
        shop, files = Shop(Path(folder)), {}
        shop.configure(**chosen)
        for path, rows in sorted(inbox.items()):
            layouts.put(shop, path, rows)
            dataset = path.partition("/")[0]
            files.setdefault((dataset, rows), File(dataset, rows, path))
        shop.load()
        Oracle(list(files.values()), **chosen).assert_matches(shop)
