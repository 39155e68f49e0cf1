"""CEL's values: plain Python data, plus the few kinds that Python lacks."""

from datetime import UTC, datetime, timedelta
from enum import Enum
from typing import Any, ClassVar, Generic, TypeVar

from guardrails.cel.errors import CelError
from guardrails.cel.runtime.decimals import DecimalFloat, LongDecimal

INT_MIN, INT_MAX, UINT_MAX = -(2**63), 2**63 - 1, 2**64 - 1
NANOS_PER_SECOND = 10**9
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NUMBERS = frozenset({"int", "uint", "double"})

_Content = TypeVar("_Content")


class UInt(int):
    """A CEL `uint`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"UInt({int(self)})"

    def __str__(self) -> str:
        return str(int(self))


class BoolKey(Enum):
    """A bool as the key of a map literal. A dict cannot tell `True` from `1`, and CEL can."""

    FALSE = False
    TRUE = True


KINDS: dict[type, str] = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    UInt: "uint",
    float: "double",
    DecimalFloat: "double",
    LongDecimal: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
}
"""The kind of each Python type that expressions work on directly. Subclasses of `Opaque` add themselves."""


class Opaque(Generic[_Content]):
    """A value whose content is accessible only through its own CEL functions."""

    __slots__ = ("value",)
    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        KINDS[cls] = cls.kind

    def __init__(self, value: _Content) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and bool(self.value == other.value)

    def __hash__(self) -> int:
        return hash(self.value)

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return f"{self.kind}({self})"

    def export(self) -> Any:
        """The value as Python code should see it."""
        return self.value


class TypeValue(Opaque[str]):
    """What `type(x)` gives."""

    __slots__ = ()
    kind = "type"

    def export(self) -> "TypeValue":
        return self


class Optional(Opaque[Any]):
    """An optional value; `NOTHING` is the empty one."""

    __slots__ = ()
    kind = "optional_type"


NOTHING = Optional(None)


def _fraction(nanos: int) -> str:
    return f".{nanos:09}".rstrip("0") if nanos else ""


class Timestamp(Opaque[int]):
    """Nanoseconds since 1970, within the years 1 to 9999."""

    __slots__ = ()
    kind = "timestamp"

    def __init__(self, value: int) -> None:
        if not -62_135_596_800 * NANOS_PER_SECOND <= value < 253_402_300_800 * NANOS_PER_SECOND:
            raise CelError("the timestamp is out of range")
        self.value = value

    @classmethod
    def of(cls, date_time: datetime) -> "Timestamp":
        """Convert a datetime. A naive one is taken to be UTC."""
        aware = date_time if date_time.utcoffset() is not None else date_time.replace(tzinfo=UTC)
        return cls((aware - EPOCH) // timedelta(microseconds=1) * 1000)

    def export(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.value // 1000)

    def __str__(self) -> str:
        whole = self.export().replace(tzinfo=None).isoformat(timespec="seconds")
        return f"{whole}{_fraction(self.value % NANOS_PER_SECOND)}Z"


class Duration(Opaque[int]):
    """Nanoseconds, within 64 bits."""

    __slots__ = ()
    kind = "duration"

    def __init__(self, value: int) -> None:
        if not INT_MIN <= value <= INT_MAX:
            raise CelError("the duration is out of range")
        self.value = value

    def export(self) -> timedelta:
        return timedelta(microseconds=self.value // 1000)

    def __str__(self) -> str:
        seconds, nanos = divmod(abs(self.value), NANOS_PER_SECOND)
        return f"{'-' if self.value < 0 else ''}{seconds}{_fraction(nanos)}s"


_QUALIFIED = {"timestamp": "google.protobuf.Timestamp", "duration": "google.protobuf.Duration"}


def type_named(kind: str) -> TypeValue:
    return TypeValue(_QUALIFIED.get(kind, kind))


TYPE_NAMES = {value.value: value for value in map(type_named, [*KINDS.values(), "net.IP", "net.CIDR"])}
"""The names that denote a type in an expression."""


def checked_int(value: int) -> int:
    if not INT_MIN <= value <= INT_MAX:
        raise CelError("the result does not fit in an int")
    return value


def checked_uint(value: int) -> UInt:
    if not 0 <= value <= UINT_MAX:
        raise CelError("the result does not fit in a uint")
    return UInt(value)
