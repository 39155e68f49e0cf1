"""Static types: what is known about a value before it exists."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from guardrails.cel.values import KINDS, NUMBERS

UNKNOWN: Any = object()


class Type(NamedTuple):
    kind: str
    """One of `KINDS`, `dyn` for any of them, or in a signature a capital letter for a type variable."""
    parameters: tuple["Type", ...] = ()
    fields: Mapping[str, "Type"] | None = None
    """The known keys of a map."""
    closed: bool = False
    """Whether `fields` are the only keys."""
    optional: frozenset[str] = frozenset()
    """The `fields` that may be absent."""
    choices: frozenset[str] | None = None
    """The only strings that it can be."""
    value: Any = UNKNOWN
    """The value itself, if it is a constant."""

    def parameter(self, index: int) -> "Type":
        return self.parameters[index] if self.parameters else DYN


DYN, BOOL, INT, STRING = Type("dyn"), Type("bool"), Type("int"), Type("string")
_SCHEMA_KINDS = {"string": "string", "integer": "int", "number": "double", "boolean": "bool", "null": "null_type"}
_MAX_SCHEMA_DEPTH = 8


@cache
def parse_type(text: str) -> Type:
    """Read a type as signatures write it: `int`, `list[T]`, `map[string,list[string]]`."""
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
    """The type of a constant."""
    kind = KINDS.get(type(value), "dyn")
    if kind == "list":
        return Type(kind, (join([type_of_value(item) for item in value]),), value=value)
    if kind == "map":
        items = {key: type_of_value(item) for key, item in value.items()}
        parameters = (join([type_of_value(key) for key in value]), join(items.values()))
        return Type(kind, parameters, {key: item for key, item in items.items() if type(key) is str}, True, value=value)
    return Type(kind, value=value)


def type_of_schema(schema: Any, root: Any = None, depth: int = 0) -> Type:
    """The type of the values that fit a JSON Schema, once defaults are filled in. What it cannot tell is `dyn`."""
    if not isinstance(schema, Mapping) or depth > _MAX_SCHEMA_DEPTH:
        return DYN
    root = schema if root is None else root

    def below(inner: Any) -> Type:
        return type_of_schema(inner, root, depth + 1)

    if isinstance(schema.get("$ref"), str):
        return below(follow_reference(schema["$ref"], root))
    declared = schema.get("type", "object" if "properties" in schema else None)
    if isinstance(declared, list):
        return join([below({**schema, "type": each}) for each in declared])
    if declared is None:
        return join(
            [below(option) for option in keyword(schema, "anyOf", list) or keyword(schema, "oneOf", list) or [None]]
        )
    if declared == "array":
        return Type("list", (DYN if "prefixItems" in schema else below(schema.get("items")),))
    if declared == "object":
        properties = keyword(schema, "properties", dict)
        present = {
            *map(str, keyword(schema, "required", list)),
            *(name for name, each in properties.items() if _has_default(each)),
        }
        fields = {name: below(each) for name, each in properties.items()}
        return Type("map", (STRING, DYN), fields, lists_every_key(schema), frozenset(fields.keys() - present))
    if declared == "string" and schema.get("format") in ("date-time", "date", "duration"):
        return DYN  # text for one tool, a `datetime` for another
    choices = frozenset(map(str, keyword(schema, "enum", list))) or None if declared == "string" else None
    return Type(_SCHEMA_KINDS.get(str(declared), "dyn"), choices=choices)


def keyword(schema: Mapping[str, Any], name: str, cls: type) -> Any:
    """Empty unless it has the class that the standard gives it: servers do send `"required": true`."""
    return value if isinstance(value := schema.get(name), cls) else cls()


def _has_default(schema: Any) -> bool:
    return isinstance(schema, Mapping) and "default" in schema


def lists_every_key(schema: Mapping[str, Any]) -> bool:
    """Whether an object's `properties` are all the keys that its author had in mind."""
    composed = schema.keys() & {"patternProperties", "allOf", "anyOf", "oneOf", "if"}
    return "properties" in schema and schema.get("additionalProperties", False) is False and not composed


def follow_reference(reference: str, root: Any) -> Any:
    """The part of `root` that a local `$ref` points at, or `None`."""
    if not reference.startswith("#"):
        return None
    for step in reference.split("/")[1:]:
        root = root.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(root, Mapping) else None
    return root
