"""Extracts, their union, roll-ups and enrichment."""
