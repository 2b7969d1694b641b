"""Where files come from: a folder, a bucket, or a table in a database. `source.py` has the interface."""
