"""What the handlers share: the service, routes, errors and JSON responses."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import orjson
from prometheus_client import CollectorRegistry
from pydantic import BaseModel, ValidationError
from starlette.responses import Response

from guardrails.guard import Guard
from guardrails.host import GuardBinding

if TYPE_CHECKING:
    from guardrails.server.access import Access
    from guardrails.server.audit import IndexProcess
    from guardrails.server.request import Request

_Model = TypeVar("_Model", bound=BaseModel)


class HttpError(Exception):
    """Becomes a response with this status and `{"error": message}`."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}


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
    bytes_in_flight: int = 0

    def __post_init__(self) -> None:
        self.binding = GuardBinding(self.guard)


class Route(NamedTuple):
    method: str
    path: str
    needs: tuple[str, ...]
    """The permissions of which the caller must have one. With none, the route is open to all."""
    handler: Callable[["Request"], Awaitable[Any]]
    """Returns a `Response`, JSON data, or JSON as bytes. Its docstring describes the route in OpenAPI."""
    body: type[BaseModel] | dict[str, Any] | None = None
    """A model or a JSON Schema, for OpenAPI. So are `returns` and `query`."""
    returns: dict[str, Any] | None = None
    query: type[BaseModel] | None = None
    at_once: int = 0
    """For a route that may read or return far more than it was sent: how many requests run while the rest wait."""


def validated(model: type[_Model], data: Any, strict: bool = True) -> _Model:
    try:
        return model.model_validate(data, strict=strict)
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
