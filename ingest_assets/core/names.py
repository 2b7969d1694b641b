"""The outputs and columns that readers know by name."""

ACTIONS_NAME, ENRICHED, STORE_NAME = "actions", "enriched_impressions", "store"


# A column of the rankings' files alone: for each item its logged_position and kept columns, or NULL if none has any.
DETAILS = "_details"


LABELS_NAME, FEATURES_NAME = "example_labels", "example_features"
ATTRIBUTES_NAME, TOTALS_NAME = "attributes", "totals"
# Beside a dataset's segment of attributes: the same rows in the same order, as their types.
CHANGES_FILE = "changes.parquet"
