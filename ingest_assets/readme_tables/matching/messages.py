"""What the user is told when a README and a header disagree."""

import difflib
import re
from collections.abc import Sequence

from ingest_assets.errors import Problem

_NAMES_SHOWN = 12
_MAX_COMPARISONS = 10_000


def no_schema(header: Sequence[str]) -> Problem:
    return Problem(
        "no schema in the README: looked under headings like Schema, Table Structure, Data Structure, "
        "Columns, Fields, Variables and Data Dictionary, and for any list or table of the header's names; "
        "paste this into the README and set the types:\n{cell}",
        _schema_block(header),
    )


def too_few_match(described: Sequence[str], header: Sequence[str]) -> Problem:
    return Problem(
        "fewer than half the column names match: the file has {cell}, and the README has "
        f"{_listed(described)}; correct one of them, or describe the file under a heading with its name",
        _listed(header),
    )


def disagreements(missing: list[str], extra: list[str]) -> list[str]:
    def nearest(name: str, others: list[str], side: str) -> str:
        if len(missing) * len(extra) > _MAX_COMPARISONS:
            return ""
        spellings = {other.casefold()[:100]: other for other in others}
        close = difflib.get_close_matches(name.casefold()[:100], spellings, n=1, cutoff=0.35)
        return f" (nearest in the {side}: {spellings[close[0]]!r})" if close else ""

    return [
        *(f"column {name!r} is in the README but not in the file{nearest(name, extra, 'file')}" for name in missing),
        *(f"column {name!r} is in the file but not in the README{nearest(name, missing, 'README')}" for name in extra),
    ]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(repr(name[:80]) for name in names[:_NAMES_SHOWN]) + more


def _schema_block(header: Sequence[str]) -> str:
    lines = ["## Schema", ""]
    for name in filter(None, (" ".join(name.split()) for name in header)):
        ticks = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
        padding = " " * ("`" in name)
        lines.append(f"- {ticks}{padding}{name}{padding}{ticks} (string):")
    return "\n".join(lines)
