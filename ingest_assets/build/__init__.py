"""Changing a home: landing files, building what is stale, and refreshing the catalog. All writers come here."""
