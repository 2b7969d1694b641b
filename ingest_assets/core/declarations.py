"""The keys of a label and of a feature, and what an attribute is."""

import re
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from ingest_assets.core.columns import Column
from ingest_assets.core.datasets import Names
from ingest_assets.core.kinds import Role

ALL, DAY_SECONDS = "all", 86_400
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": DAY_SECONDS}
_AGGREGATES = {
    "count": "How many",
    "sum": "The sum of {} over the",
    "mean": "The mean of {} over the",
    "last": "The {} of the latest of the",
    "seconds_since": "Seconds from the latest of the",
}


def seconds_in(duration: object) -> int:
    match = re.fullmatch(r"([0-9]{1,10})([smhd])", duration) if isinstance(duration, str) else None
    if not (match and 0 < (seconds := int(match[1]) * _UNITS[match[2]]) <= 36_500 * DAY_SECONDS):
        raise ValueError(f"{duration!r} is no duration; write a whole number above 0 and s, m, h or d, as in '7d'")
    return seconds


def _name(name: str) -> str:
    if not re.fullmatch(r"[^\W_]\w{0,99}", name):
        raise ValueError("must start with a letter or digit, and hold only those and _")
    return name


Name = Annotated[str, AfterValidator(_name)]
Duration = Annotated[str, BeforeValidator(lambda text: seconds_in(text) and text)]
Window = Annotated[str, BeforeValidator(lambda text: (text == ALL or seconds_in(text)) and text)]


class Label(BaseModel, extra="forbid", frozen=True):
    of: Annotated[Names, Field(min_length=1)]
    within: Duration
    credit: Literal["all", "last"] = "all"

    @property
    def seconds(self) -> int:
        return seconds_in(self.within)

    def column(self, name: str) -> Column:
        last = ", and before it was shown again" * (self.credit == "last")
        meaning = f"Whether a {' or '.join(self.of)} of it followed within {self.within}{last}. NULL while open."
        return Column(f"label_{name}", "BOOLEAN", meaning)


class Feature(BaseModel, extra="forbid", frozen=True):
    by: Annotated[Names, Field(min_length=1)]
    of: Names = []
    aggregate: Literal["count", "sum", "mean", "last", "seconds_since"] = "count"
    column: str | None = None
    windows: Annotated[
        list[Window], Field(min_length=1), BeforeValidator(lambda each: [each] if isinstance(each, str) else each)
    ] = [ALL]

    @property
    def has_customer(self) -> bool:
        return "customer" in self.by

    @property
    def key(self) -> str | None:
        """`item` or an item attribute, unless it is by customer alone."""
        return next((each for each in self.by if each != "customer"), None)

    @property
    def seconds(self) -> dict[str, int | None]:
        """Of each window, and None for the whole lookback."""
        return {window: None if window == ALL else seconds_in(window) for window in self.windows}

    def columns(self, name: str) -> list[Column]:
        actions = f"{' or '.join(self.of)} actions".strip() + f" of this {' and '.join(self.by)}"
        return [
            Column(
                f"{name}_{window}",
                "BIGINT" if self.aggregate == "count" else "DOUBLE",
                f"{_AGGREGATES[self.aggregate].format(self.column)} {actions}, in the "
                f"{'lookback' if window == ALL else window} before the cut-off{'' if self.has_customer else ' day'}.",
            )
            for window in self.windows
        ]


class Attribute(NamedTuple):
    """A kept column of a dataset of items or customers."""

    role: Role
    dataset: str
    kept: str
    type: str

    @property
    def name(self) -> str:
        return f"{self.role}_{self.kept}"

    @property
    def column(self) -> Column:
        return Column(self.name, self.type, f"The {self.role}'s {self.kept} in {self.dataset}, as it held then.")
