"""Clients for S3, which take their endpoint and keys from the AWS_* variables, and errors that show none of them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from ingest_assets.core.locations import S3Url

if TYPE_CHECKING:
    from obstore.store import LocalStore, S3Store

# The libraries would try for minutes. A run gives up within seconds, and the next one tries again.
RETRIES, RETRY_SECONDS = 4, 30
# Their limit of 30 s is for a whole request, which a large object outlasts.
SILENT_SECONDS, REQUEST_SECONDS = 60, 6 * 3600
_REMEDIES = {
    "NoSuchBucket": "check the bucket's name",
    "InvalidAccessKeyId": "check AWS_ACCESS_KEY_ID",
    "SignatureDoesNotMatch": "check AWS_SECRET_ACCESS_KEY",
    "AccessDenied": "check what these keys are allowed",
    "ExpiredToken": "renew AWS_SESSION_TOKEN",
}


class StoreError(OSError):
    """The store didn't do what was asked. That says nothing about a file's content, so it is worth another try."""


class ObjectGone(StoreError):
    """The object was deleted or replaced."""


class Unreachable(StoreError):
    """The store gave no answer."""


def open_store(location: Path | S3Url) -> "LocalStore | S3Store":
    from obstore.store import LocalStore, S3Store

    if isinstance(location, Path):
        return LocalStore(location)
    check_variables()
    return S3Store(
        location.bucket,
        prefix=location.prefix or None,
        # Plain HTTP is used only if AWS_ENDPOINT_URL itself says so.
        client_options={"allow_http": True, "timeout": f"{REQUEST_SECONDS}s", "read_timeout": f"{SILENT_SECONDS}s"},
        retry_config={"max_retries": RETRIES, "retry_timeout": timedelta(seconds=RETRY_SECONDS)},
    )


def check_variables() -> None:
    """The clients panic at these slips, and name no variable."""
    for name, value in os.environ.items():
        if re.fullmatch(r"AWS_(\w*(KEY|KEY_ID|TOKEN|REGION)|ENDPOINT\w*)", name) and re.search(r"[^!-~]", value):
            raise StoreError(f"{name} holds a space, a line break or another stray character; set it again")
        if re.fullmatch(r"AWS_ENDPOINT(_URL(_S3)?)?", name) and not re.match(r"https?://[^/]", value):
            raise StoreError(f"{name} must start with https:// or http://")


@contextmanager
def store_errors() -> Iterator[None]:
    """Whatever obstore raises comes out as a StoreError of one line."""
    from obstore.exceptions import BaseError, PreconditionError

    try:
        yield
    except StoreError:
        raise
    except (PreconditionError, FileNotFoundError) as error:
        raise ObjectGone(described(error)) from None
    except (BaseError, OSError, ValueError) as error:
        raise (Unreachable if _is_silence(error) else StoreError)(described(error)) from None


def described(error: BaseException) -> str:
    """Only the code of the store's answer is shown, since the rest may quote the request and its keys."""
    if code := re.search(r"<Code>(\w+)</Code>", str(error)):
        return "; ".join(filter(None, [f"the store answered {code[1]}", _REMEDIES.get(code[1])]))
    if "AWS Error ACCESS_DENIED" in str(error):  # PyArrow's words for any refusal that has no body
        return "the store denied access; check AWS_SECRET_ACCESS_KEY, and what these keys are allowed"
    if _is_silence(error):
        return "the store can't be reached; check that it is up, AWS_ENDPOINT_URL, and that the keys are set"
    text = str(error).partition("\n\nDebug source")[0]
    text = re.sub(r"(?<=://)[^/\s]*@", "", " ".join(re.sub(r"\x1b\[[\d;]*m|↳", "", text).split()))
    for name, secret in os.environ.items():
        if secret and re.fullmatch(r"AWS_\w*(KEY|KEY_ID|TOKEN)", name):
            text = text.replace(secret, "***")
    return text or type(error).__name__


def _is_silence(error: BaseException) -> bool:
    return bool(re.search("error sending request|request or response body error|error decoding response", str(error)))
