"""The generated sample: a small shop's last six weeks, its catalogue, a README table, and on request messy files."""

import csv
import io
import json
import random
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta

from ingest_assets.core.kinds import EVENT_COLUMNS

DAYS = 42
README = "1_Shop/1.1_Stock_Levels/README.md"
CUSTOMERS, REGULAR, NEWCOMER = range(101, 161), 100, 999
CATEGORIES = ("kitchen.kettle", "kitchen.pan", "garden.hose", "garden.seeds")
BRANDS = ("Alder", "Birch", "Cedar")

SETTINGS = """
# --- The sample's catalogue, label and features
[datasets.products]
kind = "items"
columns = { item_id = "sku" }
keep = { category = "text", price = "numeric" }

[labels]
clicked = { of = ["click", "cart"], within = "1d" }

[features]
seen = { by = ["customer", "item"], windows = ["7d", "all"] }
affinity = { by = ["customer", "item_category"], windows = ["30d"] }
item_clicks = { by = "item", of = "click", windows = ["7d"] }
spend = { by = "customer", of = "order", aggregate = "sum", column = "price", windows = ["30d"] }
"""

_README = """\
# Stock levels

Units on the shelf at each stocktake, by category. The figures are generated.

## Schema

- counted_on (date): The day of the stocktake.
- category_code (string): The category, as in the events.
- units (integer): Units on the shelf. NA where the count was skipped.
- value_eur (numeric): Their value in euros.
"""


def sample_files(first_day: date) -> dict[str, str]:
    """The text of each file, by its path in the inbox. It is the same for the same first day."""
    generator = random.Random(2025)
    days = [first_day + timedelta(days=offset) for offset in range(DAYS)]
    months: dict[str, list[list[object]]] = {}
    events = {day: _events(generator, day, is_over=day != days[-1]) for day in days}
    for day in days:
        months.setdefault(f"{day:%Y-%m}", []).extend(events[day])
    contents = {f"events/{month}.csv": _csv(EVENT_COLUMNS, rows) for month, rows in months.items()}
    for start in range(0, DAYS, 7):
        week = days[start : start + 7]
        rankings = [row for day in week for row in _rankings(generator, day, events[day])]
        contents[f"impressions/week-of-{week[0]}.csv"] = _csv(
            ("dt", "ranking_id", "customer_id", "impressions"), rankings
        )
    # Prices change on Mondays, and the catalogue is exported the evening before.
    first_sunday = first_day - timedelta(days=first_day.weekday() + 1)
    for sunday in (first_sunday + timedelta(days=offset) for offset in range(0, (days[-1] - first_sunday).days, 7)):
        products = (
            [5000 + item, CATEGORIES[item % 4], _price(item, sunday + timedelta(days=1))] for item in range(200)
        )
        contents[f"products/catalogue-{sunday}.csv"] = _csv(("sku", "category", "price"), products)
    stock: list[list[object]] = [
        [day, category, units := _below(generator, 400), f"{units * 7.5:.2f}"]
        for day in days[::13]
        for category in CATEGORIES
    ]
    stock[5][2:] = "NA", "NA"
    contents["1_Shop/1.1_Stock_Levels/stock.csv"] = _csv(("counted_on", "category_code", "units", "value_eur"), stock)
    return contents | {README: _README}


def messy_files(first_day: date) -> dict[str, str]:
    """More files for the same inbox, each with a fault that exports often have."""
    dirty = _events(random.Random(1), first_day + timedelta(days=DAYS - 3))
    dirty[10][0], dirty[12][2], dirty[14][6], dirty[16][1] = "yesterday", "2.10381E+18", "#DIV/0!", " VIEW "
    dirty[18][7] = ""
    header, *rows = sample_files(first_day)[f"events/{first_day:%Y-%m}.csv"].splitlines(keepends=True)
    return {
        "events/with-bad-cells.csv": _csv(EVENT_COLUMNS, dirty),
        "events/sent-again.csv": "".join([header, *rows[:20]]),
        "events/without-customers.csv": _csv(EVENT_COLUMNS[:3], [row[:3] for row in dirty[:5]]),
        "events/summary.pdf": "Only its name matters: it is no kind of data file.\n",
    }


def _below(generator: random.Random, limit: int) -> int:
    """Of the generator's methods, only random() is promised to stay the same across Python versions."""
    return int(generator.random() * limit)


def _price(item: int, day: date) -> str:
    is_on_sale = (item + (day.toordinal() - 1) // 7) % 5 == 0
    return f"{(4.99 + item % 40) * (0.8 if is_on_sale else 1):.2f}"


def _events(generator: random.Random, day: date, is_over: bool = True) -> list[list[object]]:
    visits = [
        (REGULAR, 30),
        *((CUSTOMERS[_below(generator, len(CUSTOMERS))], 2 + _below(generator, 5)) for _ in range(6)),
    ]
    rows: list[list[object]] = []
    for visit, (customer, length) in enumerate(visits):
        time = datetime(day.year, day.month, day.day) + timedelta(seconds=_below(generator, 80_000 if is_over else 600))
        for step in range(length):
            time += timedelta(seconds=_below(generator, 200))
            # Each customer has a favourite category, and the first items are the most popular.
            item = 4 * int(50 * generator.random() ** 2) + (customer + _below(generator, 4) * _below(generator, 2)) % 4
            event_type = (*["view"] * 15, "cart", "cart", "cart", "remove_from_cart", "purchase")[_below(generator, 20)]
            if visit == 0 and step >= length - 2:
                event_type = "cart" if step < length - 1 else "purchase"
            product = [
                5000 + item,
                10 + item % 4,
                CATEGORIES[item % 4],
                BRANDS[item % 3],
                _price(item, day),
            ]
            rows.append([f"{time} UTC", event_type, *product, customer, f"s{day:%m%d}-{visit}"])
    return sorted(rows, key=lambda row: str(row[0]))


def _rankings(generator: random.Random, day: date, events: list[list[object]]) -> list[list[object]]:
    """A customer who acted that day was shown an item that they then acted on, and the others only looked."""
    chosen = {row[7]: row for row in sorted(events, key=lambda row: row[1] == "purchase")}
    lookers = 3 + _below(generator, 5) + 6 * (day.weekday() >= 5)
    customers = [
        *dict.fromkeys([REGULAR, NEWCOMER, *chosen]),
        *(CUSTOMERS[_below(generator, len(CUSTOMERS))] for _ in range(lookers)),
    ]
    rows: list[list[object]] = []
    for number, customer in enumerate(customers):
        acted, own_place = chosen.get(customer), _below(generator, 5)
        first = int(str(acted[2])) - 5000 - 37 * own_place if acted else _below(generator, 200)
        ordered = own_place if acted and acted[1] == "purchase" else None
        items = [{"item_id": 5000 + (first + 37 * place) % 200, "is_order": place == ordered} for place in range(5)]
        rows.append([day, f"R-{day:%m%d}-{number:02}", customer, json.dumps(items)])
    return rows


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
