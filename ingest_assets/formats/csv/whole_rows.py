"""SQL over the rows that a stretch took for whole, whose fields are f0, f1 and so on."""

from ingest_assets.core import sql
from ingest_assets.formats import limits
from ingest_assets.formats.csv.layout import Layout
from ingest_assets.formats.csv.rows import Fitter
from ingest_assets.formats.landed import with_packed_ids

WITNESSES = 3
GROUP_ROWS, GROUP_BYTES = 122_880, 64 * limits.MEGABYTE


def field_count(layout: Layout) -> int:
    """How many fields the file's usual row has, which may end with a delimiter."""
    return max(layout.width, min(len(layout.names), len(layout.sample[0].cells)))


def write_options(row_bytes: float) -> str:
    # A row group is held in memory whole, so long rows get small ones.
    group_rows = max(1, min(GROUP_ROWS, int(GROUP_BYTES / row_bytes)))
    return f"use_tmp_file false, row_group_size {group_rows}, {sql.FEW_DICTIONARIES}, {sql.NO_FLOATS}"


def integer_ids(layout: Layout) -> list[int]:
    first = layout.sample[0].cells
    return [
        index
        for index, (name, field) in enumerate(zip(layout.columns, layout.kept, strict=True))
        if name.lower().endswith("id") and field < len(first) and first[field].isdecimal()
    ]


def query(source: str, fitter: Fitter, packed: list[int], marks: str) -> str:
    """The landed copy's rows. It fails at one that only the exact reader can judge, unless that `_is_fitted`."""
    kept = fitter.layout.kept
    rows = f"""
        select {", ".join(f"f{field} as c{index}" for index, field in enumerate(kept))}, {marks} from {source}
        where case when _is_fitted then true {_doubts(fitter)} then error('not a plain row') else true end"""
    return with_packed_ids(rows, len(kept), packed, marks)


def _doubts(fitter: Fitter) -> str:
    """The branches of a CASE that stop at what may be an empty row, a header or data under no name.

    Only a few columns are looked at, and a leading digit clears a row at almost no cost.
    """
    layout = fitter.layout

    def evidence(field: int) -> tuple[int, int]:
        values = [record.cells[field] for record in layout.sample if field < len(record.cells)]
        return sum(value[:1].isdigit() for value in values), sum(map(bool, values))

    def key(value: str) -> str:
        return rf"regexp_replace(lower(nfc_normalize({value})), '[^\pL\pM\pN]+', '', 'g')"

    witnesses = [f"f{field}" for field in sorted(layout.kept, key=evidence, reverse=True)[:WITNESSES]]
    names = f"list_transform({sql.literals(layout.columns)}, lambda name: {key('name')})"
    doubts = [f"list_contains({names}, {key(witness)})" for witness in witnesses]
    doubts.append(" and ".join(f"coalesce({key(witness)}, '') = ''" for witness in witnesses))
    doubts.append("starts_with(f0, '\N{BYTE ORDER MARK}')")
    unnamed = [
        "not regexp_full_match(f0, '[0-9]+')" if field == 0 else f"f{field} is not null"
        for field in sorted(set(range(field_count(layout))) - set(layout.kept))
    ]
    branches = [f"when {' or '.join(unnamed)} then error('data under no name')"] if unnamed else []
    if not fitter.digits_start_names:
        branches.append(f"when {witnesses[0]} >= '0' and {witnesses[0]} < ':' then true")
    return " ".join([*branches, f"when {' or '.join(doubts)}"])
