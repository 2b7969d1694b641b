"""Keeping erased ids out of the messages that the ledger holds."""

from ingest_assets.landing.erasure_list import ERASED
from ingest_assets.landing.ledger import Ledger


def scrub_ledger(ledger: Ledger) -> None:
    erasures, files, documents = ledger.erasures, [], []
    for file in ledger.files.values():
        before = file.model_copy(deep=True)
        file.message = erasures.scrubbed(file.message)
        for version in file.versions:
            version.note = erasures.scrubbed(version.note)
        files += [file] if file != before else []
    for document in ledger.documents.values():
        if (columns := [ERASED if erasures.holds(name) else name for name in document.columns]) != document.columns:
            documents.append(document.model_copy(update={"columns": columns}))
    ledger.save(files, documents=documents)
    messages = {number: (each, erasures.scrubbed(each.message)) for number, each in ledger.attempts().items()}
    ledger.replace_attempts(
        {n: each.model_copy(update={"message": text}) for n, (each, text) in messages.items() if text != each.message}
    )
