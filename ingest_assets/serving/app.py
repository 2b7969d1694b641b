"""The server's side of HTTP: who may ask, the limits, and which status each outcome has."""

import asyncio
import hmac
import ipaddress
import logging
import sqlite3
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json, to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.serving import openapi
from ingest_assets.serving.metrics import Metrics
from ingest_assets.serving.service import Answer, Service

log = logging.getLogger(__name__)
TOKEN_VARIABLE = "INGEST_ASSETS_SERVE_TOKEN"
MOST_BYTES = 1_000_000
# Of each worker. A busy customer takes one thread, whose NumPy lets the others go on.
READERS, MOST_WAITING = 8, 256


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


class Queue:
    """Threads for one kind of request, with a limit on how many may wait for them."""

    def __init__(self, threads: int, work: Callable[[dict[str, Any]], Answer]) -> None:
        self._pool, self._work, self._waiting = ThreadPoolExecutor(threads), work, 0

    async def answer(self, request: Request) -> bytes:
        if self._waiting >= MOST_WAITING:
            raise HTTPException(429, f"{MOST_WAITING} requests are waiting; send it again later", {"Retry-After": "1"})
        body = await _body(request)
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, self._answer, body)
        finally:
            self._waiting -= 1

    def _answer(self, body: bytes) -> bytes:
        try:
            parsed = from_json(body, allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(400, f"the body is no JSON: {error}") from None
        if not isinstance(parsed, dict):
            raise HTTPException(400, "the body must be a JSON object")
        return _json(self._work(parsed))


class App:
    def __init__(self, service: Service, metrics: Metrics, token: str) -> None:
        self._service, self._metrics, self._token = service, metrics, token.encode()
        self._queues = {
            "/v1/ranking": Queue(READERS, service.ranking),
            "/v1/actions": Queue(1, lambda body: service.add(service.read_actions(body))),
        }
        self._pages = {"/health": self._health, "/metrics": self._metrics_page, "/openapi.json": self._openapi}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, path = time.perf_counter(), scope["path"]
        try:
            response = await self._respond(Request(scope, receive), path)
        except ClientDisconnect:
            return
        except Exception as error:
            refusal = _refusal(error, is_a_post=path == "/v1/actions")
            response = _response(_json({"error": refusal.detail}), refusal.status_code, refusal.headers)
        await response(scope, receive, send)
        self._metrics.count(path, response.status_code, time.perf_counter() - started)

    async def _respond(self, request: Request, path: str) -> Response:
        self._admit(request, path)
        if path not in self._queues and path not in self._pages:
            raise HTTPException(404, "no such path; see /openapi.json")
        if request.method not in (allowed := ["POST"] if path in self._queues else ["GET", "HEAD"]):
            raise HTTPException(405, f"use {allowed[0]}", {"Allow": ", ".join(allowed)})
        return _response(await self._queues[path].answer(request)) if path in self._queues else self._pages[path]()

    def _admit(self, request: Request, path: str) -> None:
        """A browser says where a page's request comes from, and a name that was pointed at loopback is not ours."""
        headers = request.headers
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise HTTPException(403, "requests from web pages are refused; call it from your own server")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if self._token and scheme.lower() == "bearer" and hmac.compare_digest(token.encode("latin-1"), self._token):
            return
        if self._token and path != "/health":
            raise HTTPException(401, f"send {TOKEN_VARIABLE} as a bearer token", {"WWW-Authenticate": "Bearer"})
        if is_loopback(request.scope["server"][0]) and not _names_loopback(headers.get("host", "")):
            raise HTTPException(403, f"the Host must be loopback; behind a proxy, set {TOKEN_VARIABLE}")

    def _health(self) -> Response:
        return _response(_json(self._service.health()))

    def _metrics_page(self) -> Response:
        gauges: dict[str, float | None] = {"can_serve": 0}
        with suppress(StaleDayError):
            gauges = {"can_serve": 1, "data_age_seconds": self._service.health()["data_age_seconds"]}
        return Response(self._metrics.text(gauges), media_type="text/plain; version=0.0.4")

    def _openapi(self) -> Response:
        served = None
        with suppress(StaleDayError):
            served = self._service.histories.follower.served()
        return _response(_json(openapi.description(served)))


def _names_loopback(host: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host}").hostname)
    return False


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "send Content-Type: application/json")
    body, is_too_large = b"", int(request.headers.get("content-length", 0)) > MOST_BYTES
    if not is_too_large:
        async for chunk in request.stream():
            if is_too_large := len(body := body + chunk) > MOST_BYTES:
                break
    if is_too_large:
        raise HTTPException(413, "the body is over 1 MB; send several requests")
    return body


def _refusal(error: Exception, is_a_post: bool) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, UsageError | StaleDayError):
        return HTTPException(422 if isinstance(error, UsageError) else 503, str(error))
    if isinstance(error, sqlite3.OperationalError) and is_a_post:
        return HTTPException(507, f"nothing was stored: {error}; the live store holds up to 1 GB, if its disk has room")
    # An error's own words may hold an id.
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return HTTPException(500, "the server failed, and its log says where")


def _json(answer: Answer) -> bytes:
    return to_json(answer, inf_nan_mode="null")


def _response(body: bytes, status: int = 200, headers: Any = None) -> Response:
    return Response(body, status, headers, "application/json")
