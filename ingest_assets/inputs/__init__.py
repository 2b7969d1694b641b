"""A ranking's inputs, read from the store. Enrichment, the loaders and serving all come here.

Nothing in it knows of the ledger, the plan or DuckDB.
"""
