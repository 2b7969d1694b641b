"""Logs that no recipe covers give their actions through `suggest` alone."""

import json
from datetime import datetime

import pytest

from ingest_assets.suggest.document import as_toml, merge_into
from ingest_assets.suggest.proposal import propose
from ingest_assets_tests.logs.shapes import ACTS, CLICK, ORDER, grouped

OF_A_DAY = [act for act in ACTS if act.type in (CLICK, ORDER) and act.time.day == 13]
CLICKS, ORDERS = ([act for act in OF_A_DAY if act.type == type] for type in (CLICK, ORDER))
ACTIONS = "select customer_id, item_id, action_type, action_time from actions"


def table(header, line, acts=OF_A_DAY, words=("viewed", "bought")):
    rows = (line.format(a=a, t=a.time, n=n, word=words[a.type == ORDER]) for n, a in enumerate(acts))
    return [header, *rows]


def visits(acts):
    return grouped(acts, lambda act: act.visit)


def joined(mark, acts, field="item"):
    return mark.join(str(getattr(act, field)) for act in acts)


def suggested(shop, files):
    for path, lines in files.items():
        shop.put(f"My Log/{path}", *lines)
    proposal = propose(shop.home, "My Log")
    merge_into(shop.root / "ingest.toml", proposal)
    shop.load()
    return as_toml(proposal)


def wrapped_orders():
    orders = [
        {
            "id": own[0].visit,
            "created_at": f"{own[0].time}Z",
            "customer": {"id": own[0].customer, "created_at": "2020-01-01T00:00:00Z"},
            "line_items": [{"id": a.seconds + a.item, "product_id": a.item, "quantity": 1} for a in own],
        }
        for own in visits(ORDERS)
    ]
    return [json.dumps({"orders": orders}, indent=1)]


LOGS = {
    "two columns for the time": (
        OF_A_DAY,
        {"a.csv": table("Day;Hour;Kunde_No;Article;Action", "{t:%d.%m.%Y;%H:%M:%S};{a.customer};{a.item};{word}")},
    ),
    "a column for each part of the time": (
        CLICKS,
        {"a.dat": table("u|i|day|month|year|hour|minute", "{a.customer}|{a.item}|{t:%d|%m|%Y|%H|%M}", CLICKS)},
    ),
    "odd names": (
        OF_A_DAY,
        {"a.csv": table('"when ""it"" was",member.id,it\'s sku,kind', "{t}+00:00,{a.customer},{a.item},{word}")},
    ),
    "a flag": (
        OF_A_DAY,
        {"a.csv": table("ts,uid,pid,ad_id,clk", "{a.seconds}000000000,{a.customer},7,{a.item},{word}", words="01")},
    ),
    "names that say nothing": (OF_A_DAY, {"a.csv": table("a,b,c,d", "{a.customer},{a.item},{word},{a.seconds}.0")}),
    "another language": (
        ORDERS,
        {"a.csv": table("Belegnr;Datum;Artikelnummer;Kundennummer", "{a.visit};{t};{a.item};{a.customer}", ORDERS)},
    ),
    "an object in a cell": (
        OF_A_DAY,
        {"a.tsv": table("uuid\tevent\tdata\tts\tuser", 'x{n}\t{word}\t{{"sku": {a.item}}}\t{t}\t{a.customer}')},
    ),
    "lists without brackets": (
        CLICKS,
        {
            "a.tsv": [
                "user\titem_ids\ttimestamps",
                *(f"{v[0].customer}\t{joined(',', v)}\t{joined(',', v, 'seconds')}" for v in visits(CLICKS)),
            ]
        },
    ),
    "lists within a list": (ORDERS, {"a.json": wrapped_orders()}),
    "a folder for each event, beside a table of items": (
        OF_A_DAY,
        {
            "views/a.csv": table("user,item,time", "{a.customer},{a.item},{t}", CLICKS),
            "purchases/a.csv": table("user,item,time", "{a.customer},{a.item},{t}", ORDERS),
            "returns/a.csv": table("user,item,time", "{a.customer},{a.item},{t}", ORDERS[:2]),
            "stock.json": [json.dumps({"sku": n, "author_id": n % 5, "date": "2020-01-31"}) for n in range(30)],
        },
    ),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_is_understood_from_its_names_and_values(shop, name):
    acts, files = LOGS[name]
    suggested(shop, files)
    assert sorted(shop.rows(ACTIONS)) == sorted(act[1:] for act in acts)


def test_a_dated_folder_gives_the_time(shop):
    suggested(shop, {"dt=2024-03-13/a.csv": ["user,item", "1,2"]})
    assert shop.rows(ACTIONS) == [(1, 2, CLICK, datetime(2024, 3, 13))]


def test_days_that_are_only_counted_get_a_start_and_a_comment(shop):
    assert "made up" in suggested(shop, {"a.csv": ["household,product,DAY", "1,2,0", "1,3,31"]})
    assert shop.column("select action_time from actions order by 1") == [datetime(2020, 1, 1), datetime(2020, 2, 1)]


def test_shown_items_beside_the_chosen_one_are_rankings(shop):
    rows = ["r1,7,1710320000,11|12|13,12", "r2,8,1710320060,14|11,"]
    suggested(shop, {"a.csv": ["request_id,user_id,ts,shown_items,clicked_item", *rows]})
    found = shop.rows("select item_id, is_order from training_examples order by ranking_id, position")
    assert found == [(11, False), (12, True), (13, False), (14, False), (11, False)]
