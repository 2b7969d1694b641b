"""The views and the macro that lead from a text id to its key, and back."""

from ingest_assets.catalog.view import View
from ingest_assets.core.columns import Column
from ingest_assets.events.id_keys import ID_KEYS
from ingest_assets.events.text_ids import ROLES


def _keys(role: str) -> View:
    columns = (
        Column(f"{role}_id", "BIGINT", "The key, as every other view holds it."),
        Column("source_id", "VARCHAR", "The id as it was delivered."),
    )
    return View(
        f"{role}_keys",
        f'One row per {role} id, with {role}_ids = "text".',
        lambda _: columns,
        lambda plan, _: f"select id_key as {role}_id, source_id from ({ID_KEYS.rows(plan, role)})",
    )


KEY_VIEWS = (
    *map(_keys, ROLES),
    View(
        "id_key",
        "The key of a text id.",
        lambda _: (),
        lambda *_: "(md5_number_upper(text::varchar) >> 1)::bigint",
        parameters="text",
    ),
)
