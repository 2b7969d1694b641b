"""Bringing a home of an earlier format up to today's, once.

Every step can be done twice, and the format version is raised last. So a kill or a full disk only means that the next
run starts again.
"""

from ingest_assets.storage.home import FORMAT_VERSION, Home


def migrate(home: Home) -> None:
    """For the holder of the home's lock."""
    stored = home.stored_format()
    if stored == FORMAT_VERSION:
        return
    if stored:
        from ingest_assets.migration.to_format_3 import to_format_3

        to_format_3(home)
    home.mark_format()
