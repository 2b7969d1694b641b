"""The public names of outputs, and the rule by which column names are compared."""

import unicodedata

EXTRACTS = {"clicks_extract": 1, "carts_extract": 2, "orders_extract": 3}
ACTION_ASSETS = ("raw_events", "clean_events", *EXTRACTS, "actions")
RANKING_ASSETS = ("impressions", "enriched_impressions")
DAILY_ASSETS = (*ACTION_ASSETS, *RANKING_ASSETS)
BUILT_IN_VIEWS = (*DAILY_ASSETS, "latest_actions", "training_examples", "days", "files", "rejects")

ACTION_TYPES = {"view": 1, "click": 1, "cart": 2, "add_to_cart": 2, "purchase": 3, "order": 3}
ACTION_NAMES = {1: "click", 2: "cart", 3: "order"}


def name_key(name: str) -> str:
    """A column name without its case, spaces, punctuation or choice of Unicode form."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    kept = "".join(character for character in folded if unicodedata.category(character)[0] in "LMN")
    return kept or folded.strip()
