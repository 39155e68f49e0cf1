"""What one decision has read from the application's functions. Each call is made once, and logged."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from guardrails.cel.errors import CelError
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.interop import SCALARS, as_data, export, readable
from guardrails.functions.lookup import Lookup, LookupTimeoutError

_LONGEST_KEY = 1000


class Fact(NamedTuple):
    function: str
    args: list[Any]
    value: Any = None
    error: Exception | None = None


class FactNeeded(BaseException):
    """Unwinds a transaction that may hold a store's lock. Not an `Exception`, which a rule would take for a failure."""

    def __init__(self, fetch: Callable[[], object]) -> None:
        self.fetch = fetch


class Facts:
    def __init__(self) -> None:
        self.found: dict[Hashable, Fact] = {}
        self.may_call = True
        """False while a store may be locked."""
        self._timed_out: dict[str, Exception] = {}

    def get(self, name: str, function: Callable[..., Any], arguments: tuple[Any, ...], frame: Frame, now: float) -> Any:
        arguments = tuple(map(readable, arguments))
        shared_key = _key(arguments, frame)
        key = name, tuple(map(id, arguments)) if shared_key is None else shared_key
        if key not in self.found:
            given = tuple(export(frame, argument) for argument in arguments)

            def fetch() -> None:
                try:
                    if name in self._timed_out:  # a loop must not wait once for each item
                        raise self._timed_out[name]
                    value = function.fetch(given, shared_key, now) if isinstance(function, Lookup) else function(*given)
                    self.found[key] = Fact(name, list(arguments), value)
                except Exception as error:
                    if isinstance(error, LookupTimeoutError):
                        self._timed_out[name] = error
                    self.found[key] = Fact(name, list(arguments), None, error)

            if not self.may_call and shared_key is not None:
                raise FactNeeded(fetch)
            fetch()
        fact = self.found[key]
        if fact.error is not None:
            raise fact.error
        return fact.value


def _key(arguments: tuple[Any, ...], frame: Frame) -> Hashable | None:
    """A cache key for the arguments, or `None` if one is an object that rules cannot read."""
    if all(
        type(each) in SCALARS and not (type(each) in (str, bytes) and len(each) > _LONGEST_KEY) for each in arguments
    ):
        return tuple(f"{type(each).__name__}:{each!r}" for each in arguments)
    from guardrails.state.format.encoding import encode

    try:
        return hashlib.sha256(encode(as_data(frame, list(arguments))).encode()).digest()
    except (CelError, ValueError):
        return None
