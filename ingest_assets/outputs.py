"""The built-in views: their grain, columns and lineage, for the catalog, the UI and DataHub alike."""

from typing import NamedTuple

from ingest_assets.names import EXTRACTS


class Column(NamedTuple):
    name: str
    type: str
    description: str


_DT = Column("dt", "DATE", "The day, in day_time_zone.")
_CUSTOMER = Column("customer_id", "BIGINT", "The customer.")
_EVENT = (
    Column("event_time", "TIMESTAMP", "When it happened, in UTC."),
    Column("event_type", "VARCHAR", "Such as view, cart or purchase."),
    Column("product_id", "BIGINT", "The item."),
    Column("category_id", "BIGINT", "The item's category."),
    Column("category_code", "VARCHAR", "The category's name."),
    Column("brand", "VARCHAR", "The item's brand."),
    Column("price", "DOUBLE", "The item's price."),
    Column("user_id", "BIGINT", "The customer."),
    Column("user_session", "VARCHAR", "The customer's session."),
)
_DATASET = Column("dataset", "VARCHAR", "The dataset of the file that delivered it.")
_ACTION = (
    _DT,
    _CUSTOMER,
    Column("action_time", "TIMESTAMP", "When it happened, in UTC."),
    Column("action_type", "TINYINT", "1 click, 2 cart, 3 order."),
    Column("item_id", "BIGINT", "The item acted on."),
)
_RANKING = (
    _DT,
    Column("ranking_id", "VARCHAR", "The ranking, or the session that stands for one."),
    _CUSTOMER,
)
_ITEMS = Column("impressions", "STRUCT(item_id BIGINT, is_order BOOLEAN)[]", "The items shown, in order.")
_HISTORY = (
    Column("actions", "BIGINT[]", "Items acted on before this day, newest first, padded with 0."),
    Column("action_types", "TINYINT[]", "The type of each of those actions: 1 click, 2 cart, 3 order, 0 padding."),
)
_PATH = Column("path", "VARCHAR", "The file, relative to the inbox.")

COLUMNS: dict[str, tuple[Column, ...]] = {
    "raw_events": (
        *(Column(column.name, "VARCHAR", "As delivered.") for column in _EVENT),
        Column("other_columns", "MAP(VARCHAR, VARCHAR)", "The file's remaining columns, as delivered."),
        _DATASET,
        _DT._replace(description="The day, or NULL if the row was dropped."),
        _PATH._replace(name="_file"),
        Column("_line", "BIGINT", "The line on which the row starts, from 1."),
    ),
    "clean_events": (*_EVENT, _DATASET, _DT),
    **dict.fromkeys((*EXTRACTS, "actions"), _ACTION),
    "impressions": (*_RANKING, _ITEMS),
    "enriched_impressions": (
        *_RANKING,
        _ITEMS,
        *_HISTORY,
        Column("action_count", "INTEGER", "The length of the history without its padding."),
    ),
    "training_examples": (
        *_RANKING,
        Column("position", "INTEGER", "The item's place in the ranking, from 1."),
        Column("item_id", "BIGINT", "The item shown."),
        Column("is_order", "BOOLEAN", "Whether it was ordered."),
        *_HISTORY,
    ),
    "days": (
        _DT,
        Column("current", "BOOLEAN", "Whether every output of the day is up to date."),
        Column("complete", "BOOLEAN", "Whether every action dataset reaches the day before."),
        Column("raw_rows", "BIGINT", "Delivered event rows."),
        Column("clean_rows", "BIGINT", "Rows in clean_events."),
        Column("repeated_rows", "BIGINT", "Rows left out because another file has them."),
        Column("held_rows", "BIGINT", "Late rows left out by late_rows = hold."),
        Column("action_rows", "BIGINT", "Rows in actions."),
        Column("impression_rows", "BIGINT", "Rows in impressions."),
        Column("enriched_rows", "BIGINT", "Rows in enriched_impressions."),
    ),
    "files": (
        _PATH,
        Column("in_inbox", "BOOLEAN", "Whether the file is still there."),
        Column("md5", "VARCHAR", "Of its newest content."),
        Column("size", "BIGINT", "In bytes."),
        Column("modified", "TIMESTAMP", "Its modification time, in UTC."),
        Column("table_name", "VARCHAR", "The view that holds its rows."),
        Column("status", "VARCHAR", "loaded, duplicate, waiting, refused or retracted."),
        Column("rows_appended", "BIGINT", "Its rows that are in the output."),
        Column("rows_skipped", "BIGINT", "Its rows that are not; the message says why."),
        Column("message", "VARCHAR", "Causes, remedies and warnings."),
        Column("processed_at", "TIMESTAMP", "The last attempt at it, in UTC."),
    ),
    "rejects": (
        _PATH,
        Column("line", "BIGINT", "The line on which the row starts, from 1."),
        Column("column_name", "VARCHAR", "The bad cell's column, or NULL for the whole row."),
        Column("value", "VARCHAR", "The cell or row, up to 1000 characters."),
        Column("reason", "VARCHAR", "What is wrong with it."),
        Column("dropped", "BOOLEAN", "Whether the row was left out. If not, the cell became NULL."),
    ),
}

_CAPPED = "One row per {}, at most past_actions_count per customer and day."
DESCRIPTIONS = {
    "raw_events": "One row per delivered event row, with its values as delivered and its file and line.",
    "clean_events": "One row per event: trimmed, typed, and loaded once however many files hold it.",
    "clicks_extract": _CAPPED.format("click"),
    "carts_extract": _CAPPED.format("add to cart"),
    "orders_extract": _CAPPED.format("order"),
    "actions": "One row per click, cart or order: the three extracts together, by customer and newest first.",
    "impressions": "One row per ranking shown to a customer, from impressions files or else from sessions.",
    "enriched_impressions": "One row per ranking, with that customer's latest actions from before that day.",
    "training_examples": "One row per item shown, with that customer's history.",
    "days": "One row per day with data. A count is NULL while its output is stale.",
    "files": "One row per path that has been in the inbox, with what became of it.",
    "rejects": "One row per bad cell or row of a loaded file.",
}

PARENTS: dict[str, tuple[str, ...]] = {
    "raw_events": (),
    "clean_events": ("raw_events",),
    **dict.fromkeys(EXTRACTS, ("clean_events",)),
    "actions": tuple(EXTRACTS),
    "impressions": ("clean_events",),
    "enriched_impressions": ("actions", "impressions"),
}
