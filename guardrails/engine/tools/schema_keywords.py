"""Normalising JSON Schema keywords that are written in a non-standard way, and reporting those that cannot be read."""

import math
from collections.abc import Callable, Mapping
from typing import Any

_MAX_DEPTH = 64
_TYPES = {name: name for name in ("object", "array", "string", "integer", "number", "boolean", "null")}
_TYPES |= {"dict": "object", "list": "array", "str": "string", "int": "integer", "float": "number", "bool": "boolean"}


def _number(value: Any) -> float:
    """Gemini's schemas, and many written by hand, give numbers as text."""
    text = str(value) if not isinstance(value, bool) else ""
    if text.strip().lstrip("+-").isdecimal():
        return int(text)
    if math.isnan(number := float(text)):
        raise ValueError
    return number


def _count(value: Any) -> int:
    if not 0 <= (number := _number(value)) < math.inf or number % 1:
        raise ValueError
    return int(number)


def _type(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_type(each) for each in value]
    return "null" if value is None else "any" if value == "any" else _TYPES[str.lower(value)]


def _of_class(*classes: type) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        if not isinstance(value, classes):
            raise TypeError
        return list(value) if isinstance(value, tuple) else dict(value) if isinstance(value, Mapping) else value

    return read


def _flag_or(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: value in (True, "true") if type(value) is bool or value in ("true", "false") else read(value)


_list, _map = _of_class(list, tuple), _of_class(Mapping)
_KEYWORDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    **dict.fromkeys(("minimum", "maximum"), ("a number", _number)),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), ("a number", _flag_or(_number))),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), ("a whole number", _count)),
    **dict.fromkeys(("enum", "anyOf", "oneOf", "allOf"), ("a list", _list)),
    **dict.fromkeys(("properties", "$defs", "definitions"), ("a map", _map)),
    **dict.fromkeys(("pattern", "$ref"), ("text", _of_class(str))),
    "type": ("the name of a JSON type", _type),
    "required": ("a list of names", _flag_or(lambda names: [str.__str__(name) for name in _list(names)])),
    "additionalProperties": ("a schema, `true` or `false`", _flag_or(_map)),
    "items": ("a schema", _flag_or(_of_class(Mapping, list, tuple))),
    "nullable": ("`true` or `false`", _flag_or(_of_class())),
}


class StandardSchema:
    """`schema` has each keyword whose meaning is clear in its standard form. `mistakes` describes the others."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.mistakes: list[str] = []
        self._done: dict[int, tuple[Any, dict[str, Any]]] = {}
        self.schema: dict[str, Any] = self._read(given, ())

    def _read(self, given: Any, path: tuple[str, ...]) -> Any:
        if given is None or type(given) is bool or len(path) > _MAX_DEPTH:
            return given
        if not isinstance(given, Mapping):
            self.mistakes.append(f"`{'.'.join(path)}` must be a schema")
            return True
        if id(given) in self._done:
            return self._done[id(given)][1]
        schema = {name: value for name, value in given.items() if name not in _KEYWORDS}
        self._done[id(given)] = given, schema
        for name, (wanted, read) in _KEYWORDS.items():
            try:
                if given.get(name) is not None:
                    schema[name] = self._inside(name, read(given[name]), (*path, name))
            except (ValueError, TypeError, KeyError):
                self.mistakes.append(f"`{'.'.join((*path, name))}` must be {wanted}")
        _update_older_forms(schema)
        return schema

    def _inside(self, name: str, value: Any, path: tuple[str, ...]) -> Any:
        if name in ("properties", "$defs", "definitions"):
            return {key: self._read(each, (*path, str(key))) for key, each in value.items()}
        if name in ("anyOf", "oneOf", "allOf"):
            return [self._read(each, (*path, str(index))) for index, each in enumerate(value)]
        return self._read(value, path) if isinstance(value, dict) else value


def _update_older_forms(schema: dict[str, Any]) -> None:
    """In draft 4 `exclusiveMaximum` is a flag on `maximum`, and in draft 3 `required` is a flag on the property."""
    for bound in ("minimum", "maximum"):
        if schema.get(exclusive := f"exclusive{bound.title()}") is True and bound in schema:
            schema[exclusive] = schema.pop(bound)
    properties = schema.get("properties", {}).items()
    if flagged := [name for name, each in properties if isinstance(each, dict) and each.get("required") is True]:
        listed = schema.get("required")
        schema["required"] = [*(listed if isinstance(listed, list) else ()), *flagged]
