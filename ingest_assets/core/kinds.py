"""The kinds of dataset, and the part that each of their columns plays."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["events", "clicks", "carts", "orders", "impressions", "erasures", "items", "customers"]
# Whose id a column holds.
Role = Literal["customer", "item"]
ATTRIBUTE_KINDS: dict[str | None, Role] = {"items": "item", "customers": "customer"}


@dataclass(frozen=True)
class KindColumns:
    columns: dict[str, str]  # the name in a file, to the name after cleaning
    required: tuple[tuple[str, ...], ...]  # a file needs one name from each group
    event_type: str | None = None  # of every row, where no column says


EVENT_COLUMNS = (
    "event_time",
    "event_type",
    "product_id",
    "category_id",
    "category_code",
    "brand",
    "price",
    "user_id",
    "user_session",
)
CUSTOMER_COLUMNS = ("user_id", "customer_id")
ITEM_COLUMNS = ("product_id", "item_id", "config_id")
_RANKING_COLUMNS = ("dt", "ranking_id", "customer_id", "impressions", "item_id", "is_order", "position", "shown_at")


def _single_action(event_type: str, item: str, time: str, day: str) -> KindColumns:
    columns = {"customer_id": "user_id", item: "product_id", time: "event_time", day: "dt"}
    if event_type != "click":
        columns["simple_id"] = "simple_id"
    return KindColumns(columns, (("customer_id",), (item,), (time, day)), event_type)


KINDS: dict[Kind, KindColumns] = {
    "events": KindColumns(
        {name: name for name in EVENT_COLUMNS},
        (("event_time",), ("event_type",), ("product_id",), ("user_id",)),
    ),
    "clicks": _single_action("click", "item_id", "click_time", "dt"),
    "carts": _single_action("cart", "config_id", "occurred_at", "dt"),
    "orders": _single_action("order", "config_id", "occurred_at", "order_date"),
    "impressions": KindColumns(
        {name: name for name in _RANKING_COLUMNS},
        (
            ("dt", "shown_at"),
            ("ranking_id",),
            ("customer_id",),
            ("impressions", "item_id"),
        ),
    ),
    **{
        kind: KindColumns({f"{role}_id": f"{role}_id", "valid_from": "valid_from"}, ((f"{role}_id",),))
        for kind, role in list[tuple[Kind, Role]]([("items", "item"), ("customers", "customer")])
    },
    "erasures": KindColumns({"customer_id": "customer_id"}, (("customer_id",),)),
}

BUILT_IN_DATASETS: dict[str, Kind] = {
    "events": "events",
    "clicks": "clicks",
    "add_to_carts": "carts",
    "previous_orders": "orders",
    "impressions": "impressions",
}
