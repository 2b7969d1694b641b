"""What a README says about its tables, and how one file's header lines up with it."""

from enum import IntEnum

from pydantic import BaseModel, ConfigDict


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Described(_Record):
    name: str
    type: str | None = None
    """A DuckDB type, or None where the README states none."""
    description: str = ""
    missing_codes: list[str] = []
    other_name: str = ""
    """`depth (m)` for `depth`, or the reverse: only a header shows if brackets belong to a name."""
    span: "Described | None" = None
    """Its line read as several columns, where `Day1 - Day4: counts` could also be `Day1` with a description."""

    def with_codes(self, codes: list[str]) -> "Described":
        return self.model_copy(update={"missing_codes": list(dict.fromkeys(self.missing_codes + codes))})


class Likelihood(IntEnum):
    """How sure it is, from the README alone, that a list describes columns."""

    ASIDE = 0
    """It looks like authors, files or value codes."""
    POSSIBLE = 1
    LIKELY = 2
    DECLARED = 3


class ColumnList(_Record):
    """A list or table of the README that may describe a file's columns."""

    label: str
    """The file or section name that it stands under."""
    columns: list[Described]
    files: list[str] = []
    """The file names that the README gives for it. They may hold wildcards."""
    description: str = ""
    headed: bool = False
    """Whether the README announces it as a schema, as a heading like `Columns` does."""
    likelihood: Likelihood = Likelihood.DECLARED
    joined: bool = False
    """Whether it is several other layouts read as one, as columns that are listed in groups are."""

    @property
    def type_count(self) -> int:
        return sum(bool(column.type) for column in self.columns)


class Readme(_Record):
    title: str = ""
    description: str = ""
    layouts: list[ColumnList] = []
    missing_codes: list[str] = []


class Match(_Record):
    label: str
    """What tells this layout from the README's others; empty if it has no others."""
    title: str
    description: str
    columns: list[Described]
    positions: list[int | None]
    """For each column, its index in the header, or None if the file lacks it."""
    extra: list[int]
    """The indexes in the header that the README lacks."""
    warnings: list[str]
    """One for each column that is missing or extra."""
    respelled: list[str] = []
    """One note for each column that matched in spite of its case, spaces or punctuation."""
