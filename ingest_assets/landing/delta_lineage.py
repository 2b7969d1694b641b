"""Which of a Delta table's files came from which, followed from commit to commit.

A compaction changes no row, so the files that it replaced go on standing for those that it wrote. Their order and their
retractions then stay as they were.
"""

from collections.abc import Callable, Collection, Iterable

from ingest_assets.landing.records import Lineage
from ingest_assets.sources.delta_log import Change


def followed(before: Lineage, changes: Iterable[Change | None], is_remembered: Callable[[str], bool]) -> Lineage:
    """A change is None where the log has lost its commit."""
    compactions = [(set(written), set(originals)) for written, originals in before.compactions]
    origins = {part: set(sources) for part, sources in before.origins.items()}
    for change in changes:
        if change is None:
            origins = {}
            continue
        touched = [each for each in compactions if each[0] & change.removed]
        compactions = [each for each in compactions if each not in touched]
        written, originals = (set[str]().union(*(each[side] for each in touched)) for side in (0, 1))
        sources = change.removed | originals
        sources = sources.union(*(origins.get(part, ()) for part in sources))
        if change.is_compaction and change.added and change.removed:
            compactions.append(((written - change.removed) | change.added, originals | (change.removed - written)))
        # What is left of a compaction that a delete has touched is now read for itself.
        origins |= {part: sources - {part} for part in change.added | (written - change.removed)}
    return Lineage(
        compactions=[(sorted(written), sorted(originals)) for written, originals in compactions],
        origins={part: sorted(filter(is_remembered, sources)) for part, sources in origins.items()},
    )


def stand_ins(
    lineage: Lineage, current: Collection[str], is_at_hand: Callable[[str], bool]
) -> tuple[set[str], set[str]]:
    """The current files that need not be read, and the earlier ones that have their rows."""
    spared, standing = set[str](), set[str]()
    for written, originals in lineage.compactions:
        if all(part in current for part in written) and all(
            part not in current and is_at_hand(part) for part in originals
        ):
            spared.update(written)
            standing.update(originals)
    return spared, standing
