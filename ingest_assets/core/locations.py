"""Where an inbox or a published table is: a folder on this machine, or a prefix in a bucket."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

# One slash counts too, since that is what is left of a URL that has been through a Path.
_SCHEME = re.compile(r"\s*([a-zA-Z][a-zA-Z0-9+.-]+):/")


class S3Url(str):
    """`s3://bucket` or `s3://bucket/prefix`, with no slash at the end. The prefix is spelled as its keys are."""

    @property
    def bucket(self) -> str:
        return self.split("/")[2]

    @property
    def prefix(self) -> str:
        return "/".join(self.split("/")[3:])

    def __truediv__(self, name: str) -> "S3Url":
        return S3Url(f"{self}/{name}") if name else self


def is_url(place: object) -> bool:
    return bool(_SCHEME.match(str(place)))


def as_folder(place: object) -> Path:
    """Raises ValueError, whose message never repeats a URL, since that may hold a secret."""
    if not isinstance(place, str | os.PathLike):
        raise ValueError("must be a path, in quotes")
    if is_url(place):
        raise ValueError("must be a folder on this machine, not a URL; see docs/object-storage.md")
    return Path(place)


def as_location(place: object) -> Path | S3Url:
    if not (scheme := _SCHEME.match(str(place))):
        return as_folder(place)
    if scheme[1].lower() != "s3":
        raise ValueError(f"{scheme[1]}:// is not supported; give a folder, or s3://bucket/prefix")
    match = re.fullmatch(r"/([\w.-]+(/[^/\x00-\x1f\x7f]+)*)/*", str(place)[scheme.end() :])
    if not match or {".", ".."} & set(match[1].split("/")):
        raise ValueError("must look like s3://bucket/prefix; keys go into the AWS_* variables")
    return S3Url(f"s3://{match[1]}")


def overlap(one: Path | S3Url, other: Path | S3Url) -> bool:
    """Whether either is, or lies inside, the other."""
    return PurePosixPath(one).is_relative_to(other) or PurePosixPath(other).is_relative_to(one)


Folder = Annotated[Path, PlainValidator(as_folder), PlainSerializer(str)]
Location = Annotated[Path | S3Url, PlainValidator(as_location), PlainSerializer(str)]
