"""The outputs and columns that readers know by name."""

ACTIONS_NAME, ENRICHED, STORE_NAME = "actions", "enriched_impressions", "store"


# A column of the rankings' files alone: for each item its logged_position and kept columns, or NULL if none has any.
DETAILS = "_details"
