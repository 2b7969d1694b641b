"""What a README says about its tables, and how one file's header lines up with it."""

from pydantic import BaseModel, ConfigDict


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Column(_Record):
    name: str
    type: str | None = None
    """A DuckDB type, or None where the README states none."""
    description: str = ""
    missing_codes: list[str] = []


class Layout(_Record):
    """A list or table of the README that may describe a file's columns."""

    label: str
    """The file or section name that it stands under."""
    columns: list[Column]
    files: list[str] = []
    """The file names that the README gives for it. They may hold wildcards."""
    description: str = ""
    headed: bool = False
    """Whether the README announces it as a schema, as a heading like `Columns` does."""


class Readme(_Record):
    title: str = ""
    description: str = ""
    layouts: list[Layout] = []
    missing_codes: list[str] = []


class Match(_Record):
    label: str
    """What tells this layout from the README's others; empty if it has no others."""
    title: str
    description: str
    columns: list[Column]
    positions: list[int | None]
    """For each column, its index in the header, or None if the file lacks it."""
    extra: list[int]
    """The indexes in the header that the README lacks."""
    warnings: list[str]
