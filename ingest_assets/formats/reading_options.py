"""The dataset keys that need the delivered file itself, and so can't be applied to its landed copy."""

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.fingerprints import fingerprint

READING_KEYS = ("encoding", "delimiter", "header", "quote", "escape", "sheet", "footer_rows")
NEED_THE_FILE = "`encoding`, `delimiter`, `header`, `quote`, `escape` and `sheet` need the file itself"


def reading_of(options: Dataset) -> str:
    """A fingerprint of those keys. The ledger holds it, so a key that is not set must leave it as it was."""
    later = options.model_dump(include={"quote", "escape", "sheet", "footer_rows"}, exclude_defaults=True)
    return fingerprint(options.encoding, options.delimiter, options.header, *([later] if later else []))
