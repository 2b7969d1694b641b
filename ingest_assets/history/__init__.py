"""The outputs of actions and histories: the extracts, `actions`, the store and `enriched_impressions`."""
