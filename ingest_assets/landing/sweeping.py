"""Whether a landed copy has been held to the erasure list. `erasure/sweep.py` does that."""

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import Version
from ingest_assets.landing.routes import Router
from ingest_assets.storage.erasure_list import ErasureList


def is_swept(version: Version, erasures: ErasureList, context: str) -> bool:
    return (version.erased_under, version.expired_before) == (_stamp(erasures, context), erasures.expired_before)


def mark_swept(version: Version, erasures: ErasureList, context: str) -> None:
    version.erased_under, version.expired_before = _stamp(erasures, context), erasures.expired_before


def unswept_paths(ledger: Ledger, router: Router) -> list[str]:
    """The files whose copies may hold listed rows. A lost copy can't be swept, and is an error of its own."""
    if not (erasures := ledger.erasures).digest:
        return []
    return [
        path
        for path, file in ledger.files.items()
        if any(
            not is_swept(version, erasures, router.route(path).context)
            and (ledger.home.landed / version.copy_name).exists()
            for version in file.versions
        )
    ]


def _stamp(erasures: ErasureList, context: str) -> str:
    """Other settings may show a listed customer in another column."""
    return erasures.customers_digest and fingerprint(erasures.customers_digest, erasures.confirmed, context)
