"""What a home holds, for people: the views that are no outputs, the warnings, and catalog.duckdb."""
