"""The extracts, `actions`, the roll-ups and `enriched_impressions`, and the kernel that fills histories."""
