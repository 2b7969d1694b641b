"""Times ingest-assets beside DuckDB, Polars and PySpark. Run it as `python -m benchmarks`."""
