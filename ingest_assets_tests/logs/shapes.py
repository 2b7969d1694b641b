"""One invented shop's visits, written in the layouts of other people's logs."""

import gzip
import json
import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

CLICK, CART, ORDER, WISH = 1, 2, 3, 4


class Act(NamedTuple):
    visit: int
    customer: int
    item: int
    type: int
    time: datetime

    @property
    def seconds(self):
        return int(self.time.replace(tzinfo=UTC).timestamp())


class Log(NamedTuple):
    files: dict  # bytes, by their path in the inbox
    actions: list  # that it holds: the customer and the item as it spells them, the type, and the time


def _visits():
    chance, acts = random.Random(13), []
    for visit in range(60):
        customer, start = 101 + visit % 20, datetime(2024, 3, 13 + visit // 20, 8 + visit % 7, 5)
        items = chance.sample(range(5001, 5040), 4)
        steps = [*((item, CLICK) for item in items), (items[0], WISH), (items[1], CART)]
        acts += [
            Act(visit, customer, item, type, start + timedelta(minutes=at)) for at, (item, type) in enumerate(steps)
        ]
        acts += [Act(visit, customer, item, ORDER, start + timedelta(minutes=9)) for item in items[1:3]]
    return acts


ACTS = _visits()


def _of(*types):
    return [act for act in ACTS if act.type in types]


def _actions(acts, customer="{}", item="{}"):
    return [(customer.format(a.customer), item.format(a.item), a.type, a.time) for a in acts]


def _lines(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


def _json_lines(records):
    return _lines(*map(json.dumps, records))


def grouped(acts, key):
    groups = {}
    for act in acts:
        groups.setdefault(key(act), []).append(act)
    return list(groups.values())


def _moments(acts):
    """The items of one order go together."""
    return grouped(acts, lambda act: (act.visit, act.time))


def online_retail():
    acts = _of(ORDER)
    rows = [f"{536000 + a.visit},{a.item}A,RED MUG,2,{a.time},2.55,{a.customer}.0,France" for a in acts]
    rows += ["C536379,5001A,RED MUG,-1,2024-03-13 09:41:00,2.55,101.0,France"]
    rows += ["536414,5002A,RED MUG,5,2024-03-13 11:52:00,0.0,,France"]
    header = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country"
    return Log({"online_retail/sales.csv": _lines(header, *rows)}, _actions(acts, item="{}A"))


def retailrocket():
    acts, words = _of(CLICK, CART, ORDER), {CLICK: "view", CART: "addtocart", ORDER: "transaction"}
    rows = [f"{a.seconds}000,{a.customer},{words[a.type]},{a.item},{a.visit if a.type == ORDER else ''}" for a in acts]
    files = {
        "retailrocket/events.csv": _lines("timestamp,visitorid,event,itemid,transactionid", *rows),
        "retailrocket/category_tree.csv": _lines("categoryid,parentid", "1016,213", "809,169"),
    }
    return Log(files, _actions(acts))


def _stars(act):
    return 4 + act.item % 2 if act.type == ORDER else 1 + act.item % 3


def movielens():
    acts = _of(CLICK, ORDER)
    files = {
        "movielens/ratings.dat": _lines(*(f"{a.customer}::{a.item}::{_stars(a)}::{a.seconds}" for a in acts)),
        "movielens/movies.dat": _lines("5001::A Film, The (1995)::Comedy", "5002::Another (1996)::Drama|War"),
    }
    return Log(files, _actions(acts))


def amazon():
    acts = _of(CLICK, ORDER)
    records = (
        {
            "rating": float(_stars(a)),
            "title": "Fine",
            "text": 'It "works",\nmostly.',
            "images": [],
            "asin": f"B00{a.item}",
            "parent_asin": f"B00{a.item}",
            "user_id": f"AG{a.customer}X",
            "timestamp": a.seconds * 1000,
            "helpful_vote": a.item % 3,
            "verified_purchase": True,
        }
        for a in acts
    )
    return Log({"amazon/Toys.jsonl.gz": gzip.compress(_json_lines(records))}, _actions(acts, "AG{}X", "B00{}"))


def otto():
    acts, words = _of(CLICK, CART, ORDER), {CLICK: "clicks", CART: "carts", ORDER: "orders"}
    records = (
        {
            "session": own[0].customer,
            "events": [{"aid": a.item, "ts": a.seconds * 1000, "type": words[a.type]} for a in own],
        }
        for own in grouped(acts, lambda act: act.customer)
    )
    return Log({"otto/train.jsonl": _json_lines(records)}, _actions(acts))


def taobao():
    words = {CLICK: "pv", CART: "cart", ORDER: "buy", WISH: "fav"}
    rows = (f"{a.customer},{a.item},{a.item % 13},{words[a.type]},{a.seconds}" for a in ACTS)
    return Log({"taobao/UserBehavior.csv": _lines(*rows)}, _actions(ACTS))


def hm():
    acts = [act._replace(time=act.time.replace(hour=0, minute=0)) for act in _of(ORDER)]
    rows = (f"{a.time.date()},00a{a.customer}f,0{a.item},0.0508305,2" for a in acts)
    files = {"hm/transactions_train.csv": _lines("t_dat,customer_id,article_id,price,sales_channel_id", *rows)}
    return Log(files, _actions(acts, "00a{}f", "0{}"))


def yoochoose():
    files = {
        f"yoochoose/yoochoose-{name}.dat": _lines(
            *(f"{a.customer},{a.time.isoformat()}.000Z,{a.item},{rest}" for a in _of(type))
        )
        for name, type, rest in (("clicks", CLICK, "0"), ("buys", ORDER, "1046,1"))
    }
    return Log(files, _actions(_of(CLICK, ORDER)))


def mind():
    rows = []
    for own in grouped(_of(CLICK), lambda act: act.visit):
        shown = " ".join(f"N{a.item}-{int(at == 1)}" for at, a in enumerate(own))
        time = own[0].time
        spelled = f"{time.month}/{time.day}/{time.year} {(time.hour - 1) % 12 + 1}:{time:%M:%S %p}"
        rows.append(f"{own[0].visit}\tU{own[0].customer}\t{spelled}\tN7 N8 N9\t{shown}")
    return Log({"mind/behaviors.tsv": _lines(*rows)}, [])


def ga4():
    words = {CLICK: "view_item", CART: "add_to_cart", ORDER: "purchase", WISH: "add_to_wishlist"}

    def record(first, name, items):
        return {
            "event_date": f"{first.time:%Y%m%d}",
            "event_timestamp": f"{first.seconds}000000",
            "event_name": name,
            "event_params": [
                {"key": "page_title", "value": {"string_value": "Home"}},
                {"key": "ga_session_id", "value": {"int_value": str(9000 + first.visit)}},
            ],
            "user_pseudo_id": f"{first.customer}.5577",
            "user_first_touch_timestamp": "1700000000000000",
            "device": {"category": "mobile", "web_info": {"browser": "Firefox"}},
            "items": [{"item_id": f"G{a.item}", "item_name": f"Cap {a.item}", "price": 12.5} for a in items],
        }

    records = [record(own[0], words[own[0].type], own) for own in _moments(ACTS)]
    records += [record(act, "page_view", []) for act in ACTS for _ in range(2)]
    records += [record(act, "view_item_list", ACTS[:3]) for act in _of(CART)]
    return Log({"ga4/events_20240315.json": _json_lines(records)}, _actions(ACTS, "{}.5577", "G{}"))


def segment():
    acts, words = _of(CLICK, CART, ORDER), {CLICK: "Product Viewed", CART: "Product Added", ORDER: "Order Completed"}
    records = []
    for own in _moments(acts):
        products = [{"product_id": f"p{a.item}", "price": 19} for a in own]
        call = {"anonymousId": f"anon-{own[0].visit}", "userId": f"u{own[0].customer}", "type": "track"}
        call |= {"timestamp": f"{own[0].time.isoformat()}.000Z", "receivedAt": "2024-03-20T00:00:00.000Z"}
        properties = {"order_id": "o1", "products": products} if own[0].type == ORDER else products[0]
        records.append(call | {"event": words[own[0].type], "properties": properties})
        records.append(call | {"type": "page", "properties": {"path": "/"}})
    return Log({"segment/1710.json.gz": gzip.compress(_json_lines(records))}, _actions(acts, "u{}", "p{}"))


def snowplow():
    acts, words = _of(CLICK, CART, ORDER), {CLICK: "product_view", CART: "add_to_cart", ORDER: "transaction"}
    vendor, records = "com_snowplowanalytics_snowplow_ecommerce", []
    for own in _moments(acts):
        event = {
            "app_id": "shop",
            "collector_tstamp": "2024-03-20T00:00:00.000Z",
            "event": "page_view",
            "event_name": "page_view",
            "user_id": None,
            "domain_userid": f"d-{own[0].customer}",
            "domain_sessionid": f"s-{own[0].visit}",
            "derived_tstamp": f"{own[0].time.isoformat()}.000Z",
        }
        action = {
            "event": "unstruct",
            "event_name": "snowplow_ecommerce_action",
            f"unstruct_event_{vendor}_snowplow_ecommerce_action_1": {"type": words[own[0].type]},
            f"contexts_{vendor}_product_1": [{"id": f"P{a.item}", "name": "Cap", "price": 9.5} for a in own],
        }
        records += [event, event | action]
    return Log({"snowplow/enriched.ndjson": _json_lines(records)}, _actions(acts, "d-{}", "P{}"))


# By their headings in the cookbook.
SHAPES = {
    "Online Retail": online_retail,
    "Retailrocket": retailrocket,
    "MovieLens": movielens,
    "Amazon reviews": amazon,
    "OTTO": otto,
    "Taobao": taobao,
    "H&M": hm,
    "Yoochoose": yoochoose,
    "MIND": mind,
    "Google Analytics 4": ga4,
    "Segment": segment,
    "Snowplow": snowplow,
}
