"""Where files come from: a folder, or a table in a database. `source.py` has the interface."""
