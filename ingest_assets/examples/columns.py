"""What tells one item shown from another."""

from ingest_assets.core.columns import Column
from ingest_assets.events.impressions import RANKING

EXAMPLE = (
    *RANKING,
    Column("position", "INTEGER", "The item's place in the ranking, from 1."),
    Column("item_id", "BIGINT", "The item shown."),
)
# The loaders read a few thousand rankings at a time.
ROWS_IN_A_GROUP = 16_384
