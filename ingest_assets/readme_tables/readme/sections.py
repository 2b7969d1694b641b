"""The parts of a README, each with the lists that it holds and what its title says of them."""

from dataclasses import dataclass, field

from ingest_assets.readme_tables.readme import captions
from ingest_assets.readme_tables.readme.entries import ColumnNote

MAX_TITLE_WORDS = 6


@dataclass(eq=False, slots=True)
class Section:
    """What stands under a heading, a caption or a bullet."""

    parent: "Section | None" = None
    label: str = ""
    files: list[str] = field(default_factory=list)
    announces: bool = False
    """Whether its own title says that columns follow."""
    headed: bool = False
    """Whether that, or a title above it, does."""
    aside: bool = False
    lists: dict[str, list[ColumnNote]] = field(default_factory=dict)
    """By style: a list's marker, or `table` or `dictionary` (a table titled as one) and a number."""
    prose: list[str] = field(default_factory=list)
    missing_codes: list[str] = field(default_factory=list)
    children: list["Section"] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return bool(self.lists) or any(child.has_lists for child in self.children)

    def child(self, text: str, files: list[str]) -> "Section":
        title = captions.title_of(text)
        announces = captions.is_schema_title(title)
        aside = not announces and not files and captions.is_aside(title)
        announces = announces or (captions.mentions_schema(title) and (not aside or "following" in title))
        subject = captions.subject_of(title)
        is_short = len(subject.split()) <= MAX_TITLE_WORDS
        # A title that ends in a file name may be a file name with spaces in it.
        if len(files) == 1 and subject.endswith(f" {files[0]}") and is_short:
            files = [subject, *files] if captions.is_file_field(title) else [*files, subject]
        label = files[0] if files else subject if is_short and not self.files else ""
        section = Section(self, label or self.label, files or self.files, announces)
        section.aside = aside and not announces
        section.headed = announces or (self.headed and not aside)
        self.children.append(section)
        return section
