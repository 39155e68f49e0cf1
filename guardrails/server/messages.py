"""Requests, responses and routes, and the limits on what a request may hold."""

import json
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import orjson
from prometheus_client import CollectorRegistry
from pydantic import BaseModel, ValidationError
from starlette import requests
from starlette.responses import Response

from guardrails.guard import Guard
from guardrails.host import GuardBinding
from guardrails.server.tokens import Identity

if TYPE_CHECKING:
    from guardrails.server.access import Access
    from guardrails.server.audit import IndexProcess

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100
_Model = TypeVar("_Model", bound=BaseModel)


class HttpError(Exception):
    """Becomes a response with this status and `{"error": message}`."""

    def __init__(self, status: int, message: str, **headers: str) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


@dataclass
class Service:
    """What every handler may use."""

    guard: Guard
    access: "Access"
    log: Path | None
    """The decision log, if it is a file."""
    metrics: CollectorRegistry | None = None
    log_index: "IndexProcess | None" = None
    """Made when an auditor first searches."""

    def __post_init__(self) -> None:
        self.binding = GuardBinding(self.guard)


class Request(requests.Request):
    service: Service
    identity: Identity
    """Not set on a route that needs nothing."""

    async def data(self) -> dict[str, Any]:
        """The body, which must be a JSON object."""
        body, more = bytearray(), True
        while more:
            message = await self._receive()
            if message["type"] != "http.request":
                raise HttpError(400, "the body was cut short")
            body += message["body"]
            more = message["more_body"]
            check_size(len(body))
        try:
            value = _DECODER.decode(body.decode("utf-8").removeprefix("\ufeff"))
            is_deep = body.count(b"[") + body.count(b"{") > MAX_DEPTH and type(value) is dict and _is_deep(value)
        except ValueError as error:
            raise HttpError(400, f"the body is not valid JSON: {error}") from None
        except RecursionError:
            is_deep = True
        if is_deep:
            raise HttpError(400, f"the body is nested more than {MAX_DEPTH} levels deep")
        if type(value) is not dict:
            raise HttpError(400, "the body must be a JSON object")
        return value


class Route(NamedTuple):
    method: str
    path: str
    needs: tuple[str, ...]
    """The permissions of which the caller must have one. With none, the route is open to all."""
    handler: Callable[[Request], Awaitable[Any]]
    """Returns a `Response`, JSON data, or JSON as bytes. Its docstring describes the route in OpenAPI."""
    body: type[BaseModel] | dict[str, Any] | None = None
    """A model or a JSON Schema, for OpenAPI. So is `returns`."""
    returns: dict[str, Any] | None = None
    query: dict[str, Any] | None = None
    """The JSON Schema of each query parameter."""


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HttpError(413, f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")


def validated(model: type[_Model], data: Any) -> _Model:
    try:
        return model.model_validate(data, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise HttpError(400, f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}") from None


def to_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:  # an integer over 64 bits, or half of a surrogate pair
        return json.dumps(value).encode()


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers disagree on which of two values wins, so the tool might not get the one that was judged."""
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("it has the same key twice")
    return mapping


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("it has a number that is not finite")
    return number


def _is_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        items = (item for each in level for item in (each.values() if type(each) is dict else each))
        level = [item for item in items if type(item) is dict or type(item) is list]
    return bool(level)


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
