"""Static types: what is known about a value before evaluation."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from guardrails.cel.runtime.values import KINDS, NUMBERS

UNKNOWN: Any = object()


class Type(NamedTuple):
    kind: str
    """One of `KINDS`, or `dyn` for any kind. In a signature, a capital letter is a type variable."""
    parameters: tuple["Type", ...] = ()
    fields: Mapping[str, "Type"] | None = None
    """The known keys of a map."""
    closed: bool = False
    """Whether `fields` are the only keys."""
    optional: frozenset[str] = frozenset()
    """The `fields` that may be absent."""
    choices: frozenset[str] | None = None
    """The allowed values, if this is a string enum."""
    value: Any = UNKNOWN
    """The value itself, if it is a constant."""

    def parameter(self, index: int) -> "Type":
        return self.parameters[index] if self.parameters else DYN


DYN, BOOL, INT, STRING = Type("dyn"), Type("bool"), Type("int"), Type("string")


@cache
def parse_type(text: str) -> Type:
    """Parse a type in signature notation: `int`, `list[T]`, `map[string,list[string]]`."""
    kind, _, inside = text.removesuffix("]").partition("[")
    parameters = inside.split(",", 1) if kind == "map" else [inside]
    return Type(kind, tuple(map(parse_type, parameters)) if inside else ())


def join(types: Iterable[Type]) -> Type:
    """A type that covers all of `types`. Null is left out, since anything may be compared with it."""
    present = [each for each in types if each.kind != "null_type"]
    kinds = {each.kind for each in present}
    if len(kinds) != 1:
        return Type("double") if kinds and kinds <= NUMBERS else DYN
    first = present[0]
    if len(present) == 1:
        return first._replace(value=UNKNOWN)
    parameters = tuple(join([each.parameter(index) for each in present]) for index in range(len(first.parameters)))
    if all(each.choices is not None for each in present):
        return Type("string", choices=frozenset(choice for each in present for choice in each.choices or ()))
    if first.kind != "map":
        return Type(first.kind, parameters)
    by_name: dict[str, list[Type]] = {}
    for each in present:
        for name, field in (each.fields or {}).items():
            by_name.setdefault(name, []).append(field)
    closed = all(each.closed for each in present)
    partial = {name for name, fields in by_name.items() if len(fields) < len(present)}
    fields = {name: join(fields) if closed or name not in partial else DYN for name, fields in by_name.items()}
    return Type("map", parameters, fields, closed, frozenset(partial.union(*(each.optional for each in present))))


def type_of_value(value: Any) -> Type:
    """The type of a constant. A null is `dyn`, because it may be overridden with a value of any type."""
    kind = KINDS.get(type(value), "dyn")
    if kind == "list":
        return Type(kind, (join([type_of_value(item) for item in value]),), value=value)
    if kind == "map":
        items = {key: type_of_value(item) for key, item in value.items()}
        parameters = (join([type_of_value(key) for key in value]), join(items.values()))
        return Type(kind, parameters, {key: item for key, item in items.items() if type(key) is str}, value=value)
    return DYN if value is None else Type(kind, value=value)
