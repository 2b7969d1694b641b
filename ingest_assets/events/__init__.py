"""Typing event files, and the outputs `raw_events`, `clean_events` and `impressions`."""
