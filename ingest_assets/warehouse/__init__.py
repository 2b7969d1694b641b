"""Paths, atomic publishing, fingerprints and the SQL engine."""
