"""Clients for S3, which take their endpoint and keys from the AWS_* variables, and errors that show none of them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ingest_assets.core.locations import S3Url

if TYPE_CHECKING:
    from obstore.store import LocalStore, S3Store

# The libraries would try for minutes. A run gives up within seconds, and the next one tries again.
RETRIES, RETRY_SECONDS = 4, 30
# Their limit of 30 s is for a whole request, which a large object outlasts.
SILENT_SECONDS, REQUEST_SECONDS = 60, 6 * 3600
_CONTAINER_URL, _CONTAINER_TOKEN = "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN"
_REMEDIES = {
    "NoSuchBucket": "check the bucket's name",
    "InvalidAccessKeyId": "check AWS_ACCESS_KEY_ID",
    "SignatureDoesNotMatch": "check AWS_SECRET_ACCESS_KEY",
    "AccessDenied": "check what these keys are allowed",
    "InvalidObjectState": "the object is archived, so restore it, and the next run reads it",
    "ExpiredToken": "renew AWS_SESSION_TOKEN",
}


class StoreError(OSError):
    """The store didn't do what was asked. That says nothing about a file's content, so it is worth another try."""


class ObjectGone(StoreError):
    """The object was deleted or replaced."""


class Unreachable(StoreError):
    """The store gave no answer."""


def open_store(location: Path | S3Url, silent_seconds: float | None = None) -> "LocalStore | S3Store":
    from obstore.store import LocalStore, S3Store

    if isinstance(location, Path):
        return LocalStore(location)
    access = Access.now()
    # Plain HTTP is used only if AWS_ENDPOINT_URL itself says so.
    options: Any = {"allow_http": True, "timeout": f"{REQUEST_SECONDS}s"}
    options["read_timeout"] = timedelta(seconds=silent_seconds or SILENT_SECONDS)
    options |= {"root_certificate": Path(access.ca_bundle).read_bytes()} if access.ca_bundle else {}
    return S3Store(
        location.bucket,
        prefix=location.prefix or None,
        config=access.config,
        client_options=options,
        retry_config={"max_retries": RETRIES, "retry_timeout": timedelta(seconds=RETRY_SECONDS)},
        credential_provider=container_keys if access.is_in_a_container else None,
    )


class Access(NamedTuple):
    """What the variables say, for all three clients: obstore's, deltalake's and PyArrow's."""

    endpoint: str | None
    region: str
    ca_bundle: str | None
    is_in_a_container: bool  # whose agent gives the keys

    @property
    def config(self) -> Any:
        return {"aws_region": self.region} | ({"aws_endpoint": self.endpoint} if self.endpoint else {})

    @classmethod
    def now(cls) -> "Access":
        _check_variables()
        variable = os.environ.get
        if (bundle := variable("AWS_CA_BUNDLE")) and not Path(bundle).is_file():
            raise StoreError("AWS_CA_BUNDLE names no file; correct it, or unset it")
        return cls(
            variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL") or variable("AWS_ENDPOINT") or None,
            variable("AWS_REGION") or variable("AWS_DEFAULT_REGION") or "us-east-1",
            bundle or None,
            bool(variable(_CONTAINER_URL)) and not variable("AWS_ACCESS_KEY_ID"),
        )


def container_keys() -> Any:
    """Only PyArrow's client asks an agent whose token is not in a file. The others would pass over it."""
    from urllib.request import ProxyHandler, Request, build_opener

    token, file = os.environ.get(_CONTAINER_TOKEN), os.environ.get(f"{_CONTAINER_TOKEN}_FILE")
    token = Path(file).read_text().strip() if file else token
    request = Request(os.environ[_CONTAINER_URL], headers={"Authorization": token} if token else {})
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=RETRY_SECONDS) as answer:
            given = json.load(answer)
    except (OSError, ValueError) as error:
        raise StoreError(f"the agent at {_CONTAINER_URL} gave no keys: {described(error)}") from None
    return {
        "access_key_id": given["AccessKeyId"],
        "secret_access_key": given["SecretAccessKey"],
        "token": given.get("Token") or None,
        "expires_at": datetime.fromisoformat(given["Expiration"]) if given.get("Expiration") else None,
    }


def _check_variables() -> None:
    """The clients panic at these slips, and name no variable."""
    for name, value in os.environ.items():
        if re.fullmatch(r"AWS_(\w*(KEY|KEY_ID|SESSION_TOKEN|REGION)|ENDPOINT\w*)", name) and re.search(
            r"[^!-~]", value
        ):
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
