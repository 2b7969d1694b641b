"""What DataHub was last told of a dataset. A part that has not changed here is not sent, so edits to it there stay."""

from pydantic import BaseModel

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.exports.datahub_datasets import Entity

# In place of a fingerprint.
UNKNOWN, REMOVED = "unknown", "removed"


class Sent(BaseModel, frozen=True):
    """The ledger holds this. A fingerprint is empty for a part that was never sent."""

    whole: str = ""
    name: str = ""
    description: str = ""
    columns: str = ""
    is_live: bool = False
    # Those that may be there from us, and are ours to remove.
    properties: list[str] = []
    upstream: list[str] = []

    @classmethod
    def of(cls, dataset: Entity) -> "Sent":
        return cls(
            whole=fingerprint(dataset),
            name=fingerprint(dataset.name),
            description=fingerprint(dataset.description) if dataset.description else "",
            columns=fingerprint(dataset.columns),
            is_live=True,
            properties=sorted(dataset.all_properties),
            upstream=sorted(dataset.upstream),
        )

    @classmethod
    def load(cls, stored: object, dataset: Entity | None) -> "Sent":
        """An earlier release stored only the fingerprint of the whole."""
        if not isinstance(stored, str):
            return cls.model_validate(stored)
        return cls.of(dataset) if dataset and fingerprint(dataset) == stored else cls()

    def or_else(self, other: "Sent") -> "Sent":
        """What is known while a request may or may not have been carried out."""
        return Sent(
            name=self.name if self.name == other.name else UNKNOWN,
            description=self.description if self.description == other.description else UNKNOWN,
            columns=self.columns if self.columns == other.columns else UNKNOWN,
            is_live=self.is_live and other.is_live,
            properties=sorted({*self.properties, *other.properties}),
            upstream=sorted({*self.upstream, *other.upstream}),
        )
