"""Finding a kind's columns in a file's header."""

from collections.abc import Sequence

from ingest_assets.core.columns import name_key
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.kinds import KINDS, Kind
from ingest_assets.core.phrases import listed
from ingest_assets.errors import Refused


def expected_names(kind: Kind, options: Dataset) -> list[str]:
    """The names that a file of this dataset should have in its header."""
    return [options.columns.get(name, name) for name in KINDS[kind].columns]


def find_columns(kind: Kind, options: Dataset, header: Sequence[str], has_folder_day: bool) -> dict[str, int]:
    """Header positions, by each column's name after cleaning."""
    found: dict[str, int] = {}
    for name in KINDS[kind].columns:
        wanted = options.columns.get(name, name)
        if name not in options.columns and wanted in options.columns.values():
            continue
        positions = [index for index, column in enumerate(header) if name_key(column) == name_key(wanted)]
        if len(positions) > 1 and name not in options.columns:
            twins = " and ".join(repr(header[index]) for index in positions)
            raise Refused(f"{twins} could both be {name}; rename one, or choose with the `columns` setting")
        if positions:
            found[name] = header.index(wanted) if wanted in header else positions[0]
    supplied = {name for name, role in KINDS[kind].columns.items() if role == "dt" and has_folder_day}
    lacking = [group for group in KINDS[kind].required if not {*found, *supplied}.intersection(group)]
    if lacking:
        names = "; ".join(" or ".join(options.columns.get(name, name) for name in group) for group in lacking)
        raise Refused(
            f"lacks a required column ({names}) and has {listed(header, 12)}; "
            "correct the header, or map it with `columns` in a [datasets.NAME] section"
        )
    return {KINDS[kind].columns[name]: position for name, position in found.items()}
