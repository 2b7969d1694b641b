"""Reads the tables that a README describes.

`outline` nests the lines, `walk` gathers every list and table into `sections`, and `layouts` judges which of
them describe columns.
"""

from ingest_assets.readme_tables.readme.layouts import layouts_and_codes
from ingest_assets.readme_tables.readme.outline import outline
from ingest_assets.readme_tables.readme.prose import Prose
from ingest_assets.readme_tables.readme.summary import title_and_description
from ingest_assets.readme_tables.readme.walk import read_sections
from ingest_assets.readme_tables.schema import Readme


def parse_readme(text: str, markdown: bool) -> Readme:
    """Both kinds of file may use either style; `markdown` settles only whether `_this_` is emphasis."""
    lines = outline(text)
    prose = Prose(text, markdown)
    title, description = title_and_description(lines)
    layouts, codes = layouts_and_codes(read_sections(lines), prose)
    return Readme(title=prose.plain(title), description=prose.plain(description), layouts=layouts, missing_codes=codes)
