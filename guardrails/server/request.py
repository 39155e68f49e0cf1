"""A request, and the limits on what its body may hold."""

import json
import math
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from guardrails.server.messages import HttpError, Service
from guardrails.server.tokens import Identity

if TYPE_CHECKING:
    from guardrails.server.connection import Connection

MAX_BODY_BYTES = 16 * 2**20
MAX_EXPANDED_BYTES = 64 * 2**20
MAX_VALUES = 1_000_000
MAX_DEPTH = 100
MAX_BYTES_IN_FLIGHT = 128 * 2**20
SMALL_BYTES = 128 * 2**10
"""A request of this size is taken however much is in flight. The limit on connections bounds how many there are."""

_BYTES_PER_VALUE = 32
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)


class Request:
    method = ""
    url = b""
    identity: Identity
    """Not set on a route that needs nothing."""
    path_params: dict[str, str]
    keeps_alive = expects_continue = is_complete = False
    _reserved = _expanded_bytes = _values = 0

    def __init__(self, connection: "Connection", service: Service) -> None:
        self.connection = connection
        self.service = service
        self.headers: dict[bytes, bytes] = {}
        """By lower-case name."""
        self.body = bytearray()

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.url.partition(b"?")[2].decode("latin-1"), keep_blank_values=True))

    async def data(self) -> dict[str, Any]:
        """The body, which must be a JSON object."""
        while not self.is_complete:
            # `int` would raise for a length with thousands of leading zeros.
            _check_size(max(len(self.body), float(self.headers.get(b"content-length", 0))))
            self.reserve(len(self.body) - self._reserved)
            if self.expects_continue:
                self.expects_continue = False
                self.connection.ask_for_body()
            await self.connection.read()
        _check_size(len(self.body))
        body = bytes(self.body)
        self.release()  # `parse` counts it again
        return self.parse(body, "the body")

    def parse(self, text: bytes, name: str) -> dict[str, Any]:
        """A JSON object, within the limits."""
        values = self.count(text)
        try:
            value = _DECODER.decode(text.decode().removeprefix("\ufeff"))
            is_deep = values > MAX_DEPTH and type(value) is dict and _is_deep(value)
        except ValueError as error:
            raise HttpError(400, f"{name} is not valid JSON: {str(error).partition('; use sys.')[0]}") from None
        except RecursionError:
            is_deep = True
        if is_deep:
            raise HttpError(400, f"{name} is nested more than {MAX_DEPTH} levels deep")
        if type(value) is not dict:
            raise HttpError(400, f"{name} must be a JSON object")
        return value

    def count(self, text: bytes, times: int = 1) -> int:
        """Count JSON that will be parsed, or that `times` events share. Returns at least the number of its values."""
        values = _marks(text)
        if self._values + values * times > MAX_VALUES // 100:  # then it is worth not counting the marks inside strings
            values = _marks(_STRING.sub(b"", text, 2 * MAX_VALUES))
        self._values += values * times
        self._expanded_bytes += len(text) * times
        if self._values > MAX_VALUES or self._expanded_bytes > MAX_EXPANDED_BYTES:
            limit = f"{MAX_VALUES:,} values" if self._values > MAX_VALUES else f"{MAX_EXPANDED_BYTES >> 20} MiB"
            raise HttpError(413, f"the body holds more than {limit}, with shared parts counted each time they are used")
        self.reserve((len(text) + values * _BYTES_PER_VALUE) * times)
        return values

    def reserve(self, size: int, may_refuse: bool = True) -> None:
        """Count memory against the worker's limit, until the response has been sent."""
        self._reserved += size
        self.service.bytes_in_flight += size
        if may_refuse and self._reserved > SMALL_BYTES:
            self.check_room()

    def check_room(self) -> None:
        if self.service.bytes_in_flight > MAX_BYTES_IN_FLIGHT:
            message = f"more than {MAX_BYTES_IN_FLIGHT >> 20} MiB of requests and responses are in flight; try again"
            raise HttpError(503, message, {"retry-after": "1"})

    def release(self) -> None:
        self.service.bytes_in_flight -= self._reserved
        self._reserved = 0
        self.body.clear()


def _check_size(size: float) -> None:
    if size > MAX_BODY_BYTES:
        raise HttpError(413, f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")


def _marks(text: bytes) -> int:
    """One of these comes before each value in a list or an object."""
    return len(text) - len(text.translate(None, b",[{"))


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
        if not (level := [item for item in items if type(item) is dict or type(item) is list]):
            return False
    return True


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
