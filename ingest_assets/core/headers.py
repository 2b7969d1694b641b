"""Finding a kind's columns in a file's header."""

from collections.abc import Iterable, Sequence

from ingest_assets.core.columns import name_key
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.kinds import KINDS, Kind
from ingest_assets.core.phrases import listed
from ingest_assets.errors import Refused


def expected_names(kind: Kind, options: Dataset) -> list[str]:
    """The names that a file of this dataset should have in its header."""
    return [*map(options.delivered_name, KINDS[kind].columns), *options.unnest, *options.keep]


def find_columns(kind: Kind, options: Dataset, header: Sequence[str], has_folder_day: bool) -> dict[str, int]:
    """Header positions, by each column's name after cleaning. Raises Refused if a required one is missing."""
    found, roles = positions_found(kind, options, header), KINDS[kind].columns
    present = {*found, *(["dt"] if has_folder_day else [])}
    if lacking := [group for group in KINDS[kind].required if present.isdisjoint(roles[name] for name in group)]:
        names = "; ".join(" or ".join(map(options.delivered_name, group)) for group in lacking)
        # With no known name in it, the first line may be a row of data.
        has = listed(header, 12)
        raise Refused(
            f"lacks a required column ({names}) and has {has if found else '{cell}'}; "
            "correct the header, or map it with `columns` in a [datasets.NAME] section, which `suggest` writes",
            cell="" if found else has,
            kind="columns",
        )
    return found


def positions_found(kind: Kind, options: Dataset, header: Sequence[str]) -> dict[str, int]:
    """The same for those of the kind's columns that the header has."""
    found: dict[str, int] = {}
    for name, role in KINDS[kind].columns.items():
        wanted, is_chosen = options.delivered_name(name), name in options.columns or name in options.computed
        if not is_chosen and wanted in options.columns.values():
            continue
        positions = [index for index, column in enumerate(header) if name_key(column) == name_key(wanted)]
        if len(positions) > 1 and not is_chosen:
            twins = " and ".join(repr(header[index]) for index in positions)
            raise Refused(f"{twins} could both be {name}; rename one, or choose with the `columns` setting")
        if positions:
            found[role] = header.index(wanted) if wanted in header else positions[0]
    return found


def find_kept_columns(options: Dataset, header: Sequence[str]) -> dict[str, int]:
    """Header positions of those `keep` columns that the file has."""
    return {name: at for name in options.keep if (at := position_of(name, header)) is not None}


def position_of(name: str, header: Sequence[str]) -> int | None:
    """By its exact spelling, else whatever its case, spaces and punctuation."""
    keys = list(map(name_key, header))
    return header.index(name) if name in header else keys.index(name_key(name)) if name_key(name) in keys else None


def with_folder_columns(header: Sequence[str], from_folders: Iterable[str]) -> list[str]:
    """A file's own column wins over a folder's of its name."""
    return [*header, *(name for name in from_folders if position_of(name, header) is None)]
