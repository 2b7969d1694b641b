"""What tells one layout from the others, in the name of its table."""

from ingest_assets.core.columns import name_key
from ingest_assets.readme_tables.naming import file_stem
from ingest_assets.readme_tables.schema import ColumnList


def label_of(chosen: ColumnList, layouts: list[ColumnList]) -> str:
    """Empty if the layouts that are most surely schemas are all this one."""
    top = max(layout.likelihood for layout in layouts)
    if _covers(chosen, [other for other in layouts if other.likelihood == top and not other.joined]):
        return ""
    by_shape: dict[tuple[tuple[str, str | None], ...], str] = {}
    for layout in sorted(layouts, key=lambda layout: -layout.likelihood):
        by_shape.setdefault(_shape(layout), layout.label or layout.columns[0].name)
    label = by_shape[_shape(chosen)]
    namesakes = [shape for shape, other in by_shape.items() if _key(other) == _key(label)]
    earlier = namesakes.index(_shape(chosen))
    return f"{file_stem(label)} {earlier + 1}" if earlier else label


def _covers(chosen: ColumnList, others: list[ColumnList]) -> bool:
    """Whether each is the same layout, one of its groups, or a mere list of its names."""
    shape, names = _shape(chosen), {column.name for column in chosen.columns}
    for other in others:
        own = {column.name for column in other.columns}
        is_summary = own == names and not other.files and not other.type_count and chosen.type_count
        if not (_shape(other) == shape or is_summary or (chosen.joined and own < names)):
            return False
    return True


def _shape(layout: ColumnList) -> tuple[tuple[str, str | None], ...]:
    return tuple((column.name, column.type) for column in layout.columns)


def _key(label: str) -> str:
    return name_key(file_stem(label))
