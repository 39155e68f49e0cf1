"""The definition of a tracker, and the read and add functions of each tracker type."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Literal, TypeAlias
from zlib import crc32

from guardrails.state.format import records
from guardrails.state.format.records import MAX_READABLE_KEY_CHARACTERS
from guardrails.state.trackers import timed_lines
from guardrails.state.trackers.concealment import Digest, OwnKinds

TrackerType: TypeAlias = Literal["count", "sum", "flag", "set", "text", "phrases"]

PARSE_ERRORS = (ValueError, IndexError, ArithmeticError)
"""The exceptions raised by parsing a malformed body."""

_MODULES = {"count": "counters", "sum": "counters", "set": "sets", "text": "texts", "phrases": "phrases"}
NO_EXPIRY = 1e11
KEPT_BEYOND_WINDOW = 30 * records.DAY
"""Values outlive their window, in case the clock is briefly fast or the window is lengthened."""
RETENTION_MARGIN = 1 / 30
"""Extra lifetime, as a fraction of the retention, so that few reads need a write to extend a record's expiry."""


@dataclass(frozen=True, slots=True)
class Kind:
    """One type of tracker, as functions over a record's body. Times are in microseconds; a window of 0 is none."""

    add: Callable[[str, Any, int, int, int | None], str | None]
    """Takes the body, the value, the time, the window, and the longest window that any guard has.

    Looking that up costs a read, so it is first given as `None`. The result is `None` if it is needed.
    """
    read: Callable[[str, int, int], Any]
    undo: Callable[[str, str, Any, int, int], str]
    accept: Callable[[Any], Any]
    """Checks and converts a value for `add`, or raises `ValueError`."""
    conceal: Callable[[Any, Digest, bool, OwnKinds], list[str]] | None = None
    """Replaces `accept` for a type that stores its values. The bool says that all of them are secret."""
    conceal_stored: Callable[[str, Digest], str] | None = None
    """Gives the secret form of a stored item."""


def _accept_flag(value: Any) -> list[str]:
    if value is not None and not isinstance(value, bool):
        raise ValueError("a flag can only be given true or false")
    return [] if value is False else [""]


def _read_flag(body: str, now: int, window: int) -> bool:
    return bool(timed_lines.live(body, now, window))


def retention(span: int, idle: float | None) -> float:
    """The seconds for which an unused value must be kept, given its window in microseconds."""
    window = span / records.MICROSECONDS
    if idle is None:
        return min(window + KEPT_BEYOND_WINDOW if span else NO_EXPIRY, NO_EXPIRY)
    return min(max(idle, window), NO_EXPIRY)


def fresh_header(now: float, seconds: float) -> str:
    return records.header(records.FOREVER if seconds == NO_EXPIRY else now + seconds * (1 + RETENTION_MARGIN))


@cache
def kind_of(name: str) -> Kind:
    """Raises `KeyError`. A type's module is imported when it is first needed, since some are slow to import."""
    if name == "flag":
        return Kind(timed_lines.add, _read_flag, timed_lines.undo, _accept_flag)
    module = import_module(f"guardrails.state.trackers.{_MODULES[name]}")
    if name in ("count", "sum"):
        return Kind(module.add, module.read, module.undo, module.accept_amount if name == "sum" else lambda value: 1)
    conceal_stored = getattr(module, "conceal_stored", None)
    return Kind(timed_lines.add, module.read, timed_lines.undo, module.accept, module.conceal, conceal_stored)


@dataclass(frozen=True, slots=True)
class Tracker:
    """One entry of a policy's `state`."""

    name: str
    """`policy/tracker`."""
    type: TrackerType
    per: str = "session"
    """The source of the expression that gives the key."""
    window: float | None = None
    """In seconds."""
    renamed_from: tuple[str, ...] | None = None
    """The trackers whose values it takes over. If this is given, it is never taken for a rename of another."""
    screen_keys: bool = False
    """Whether a key could hold a secret, and so may be stored as a digest."""
    secret_keys: bool = False
    secret_values: bool = False
    """Whether all keys, or all values, are secrets."""
    means_per: Callable[[str], bool] = field(default=lambda source: False, repr=False, compare=False)
    """Whether an expression is another spelling of `per`."""

    kind: Kind = field(init=False, repr=False, compare=False)
    span: int = field(init=False, repr=False, compare=False)
    """The window in microseconds; 0 for none."""
    identity: str = field(init=False, repr=False, compare=False)
    """The type and a digest of `per`. A record with a different one belongs to another version of the tracker."""
    stamp: str = field(init=False, repr=False, compare=False)
    """The text between a record's header and its body."""
    prefix: str = field(init=False, repr=False, compare=False)
    retention: float = field(init=False, repr=False, compare=False)
    """Its retention if no idle time is set."""

    def __post_init__(self) -> None:
        if self.window is not None and not 0 < self.window < records.FOREVER:
            raise ValueError("a window must be a positive, finite time")
        span = 0 if self.window is None else max(1, round(self.window * records.MICROSECONDS))
        object.__setattr__(self, "kind", kind_of(self.type))
        object.__setattr__(self, "span", span)
        object.__setattr__(self, "retention", retention(span, None))
        object.__setattr__(self, "prefix", records.values_prefix(self.name))
        self.adopt(f"{self.type} {crc32(ascii(''.join(self.per.split())).encode()):08x} ")

    def adopt(self, identity: str) -> None:
        """Use the identity that the store already has for another spelling of `per`."""
        object.__setattr__(self, "identity", identity)
        object.__setattr__(self, "stamp", f"{identity}{self.span}")

    def key(self, per_value: Any) -> str:
        """The store's key for one value of `per`. Raises `ValueError` if that is null, empty or not plain data."""
        if type(per_value) is str and 0 < len(per_value) <= MAX_READABLE_KEY_CHARACTERS and per_value.isprintable():
            return f"{self.prefix}'{per_value}"  # what `label` gives, without the call
        if not per_value and (per_value is None or isinstance(per_value, str | bytes | list | tuple | dict)):
            raise ValueError("the `per` key is null" if per_value is None else "the `per` key is empty")
        if isinstance(per_value, list | tuple) and None in per_value:
            # `[session, tool.name]` with no session would pool every caller's state.
            raise ValueError("a part of the `per` key is null")
        return self.prefix + records.label(per_value)
