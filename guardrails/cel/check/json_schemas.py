"""Convert JSON Schemas to static types, tolerating schemas that do not follow the standard."""

from collections.abc import Mapping
from typing import Any

from guardrails.cel.check.types import DYN, STRING, Type, join

_KINDS = {"string": "string", "integer": "int", "number": "double", "boolean": "bool", "null": "null_type"}
_NOT_ALWAYS_TEXT = ("date-time", "date", "duration", "binary")
"""String formats that a tool may receive either as a string or as a parsed object."""
_MAX_DEPTH = 16


def keyword(schema: Mapping[str, Any], name: str, cls: type) -> Any:
    """Return a keyword's value, or an empty `cls` if it has the wrong type (servers do send `"required": true`)."""
    return value if isinstance(value := schema.get(name), cls) else cls()


def follow_reference(reference: str, root: Any) -> Any:
    """The part of `root` that a local `$ref` points at, or `None`."""
    if not reference.startswith("#"):
        return None
    for step in reference.split("/")[1:]:
        root = root.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(root, Mapping) else None
    return root


def with_parts_merged(schema: Any, root: Any) -> dict[str, Any]:
    """Merge a schema, the target of its `$ref` and the parts of its `allOf` into one schema."""
    merged: dict[str, Any] = {}
    parts, seen = [schema], set()
    for part in parts:
        if isinstance(part, Mapping) and id(part) not in seen:
            seen.add(id(part))
            parts += [follow_reference(keyword(part, "$ref", str), root), *keyword(part, "allOf", list)]
            gathered = {
                "properties": keyword(part, "properties", dict) | keyword(merged, "properties", dict),
                "required": keyword(merged, "required", list) + keyword(part, "required", list),
            }
            merged = {**part, **merged, **{name: value for name, value in gathered.items() if value}}
    return {name: value for name, value in merged.items() if name not in ("$ref", "allOf")}


def null_defaults(schema: Any) -> frozenset[str]:
    """The names of the properties, at any depth, whose default is null."""
    names, parts, seen = set(), [schema], set()
    for part in parts:
        if isinstance(part, dict | list) and id(part) not in seen:
            seen.add(id(part))
            parts += part.values() if isinstance(part, dict) else part
            properties = keyword(part, "properties", dict) if isinstance(part, dict) else {}
            names |= {
                name for name, each in properties.items() if with_parts_merged(each, schema).get("default", 0) is None
            }
    return frozenset(names)


def type_of_schema(schema: Any) -> Type:
    """The type of values that match the schema, with defaults filled in. Anything unspecified is `dyn`."""
    return _SchemaConverter(schema).read(schema, 0)


class _SchemaConverter:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._read: dict[int, tuple[Any, Type]] = {}

    def read(self, schema: Any, depth: int) -> Type:
        if isinstance(schema, Mapping) and (reference := keyword(schema, "$ref", str)):
            schema = follow_reference(reference, self._root)
        if id(schema) not in self._read and depth < _MAX_DEPTH:
            self._read[id(schema)] = schema, DYN  # what a recursive reference resolves to
            self._read[id(schema)] = schema, self._type(with_parts_merged(schema, self._root), depth + 1)
        return self._read[id(schema)][1] if id(schema) in self._read else DYN

    def _type(self, schema: dict[str, Any], depth: int) -> Type:
        declared = schema.get("type", "object" if "properties" in schema else None)
        if isinstance(declared, list):
            return join([self._type(schema | {"type": str(each)}, depth) for each in declared])
        if declared is None:
            return join(
                [self.read(each, depth) for each in keyword(schema, "anyOf", list) or keyword(schema, "oneOf", list)]
            )
        if declared == "array":
            return Type("list", (DYN if "prefixItems" in schema else self.read(schema.get("items"), depth),))
        if declared == "object":
            return self._object(schema, depth)
        if declared != "string":
            return Type(_KINDS.get(str(declared), "dyn"))
        if schema.get("format") in _NOT_ALWAYS_TEXT or "contentMediaType" in schema:
            return DYN
        choices = keyword(schema, "enum", list)
        return Type(
            "string", choices=frozenset(map(str, [*choices, schema.get("default", choices[0])])) if choices else None
        )

    def _object(self, schema: dict[str, Any], depth: int) -> Type:
        properties = keyword(schema, "properties", dict)
        fields = {name: self.read(each, depth) for name, each in properties.items()}
        defaults = {name: with_parts_merged(each, self._root).get("default") for name, each in properties.items()}
        optional = {name for name in fields if defaults[name] is None} - {*map(str, keyword(schema, "required", list))}
        # Unless the schema explicitly allows other keys, assume that `properties` lists them all.
        is_open = schema.get("additionalProperties", False) is not False or "properties" not in schema
        is_open |= not properties and depth > 1 and "additionalProperties" not in schema  # means "any object"
        is_open |= not schema.keys().isdisjoint({"patternProperties", "anyOf", "oneOf", "if"})
        return Type("map", (STRING, DYN), fields, not is_open, frozenset(optional))
