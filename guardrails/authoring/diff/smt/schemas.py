"""What a JSON Schema says of a value that has been converted by it. Keywords that are not read here allow anything."""

from typing import Any

from guardrails.authoring.diff.smt.functions import Functions
from guardrails.authoring.diff.smt.solver import Term
from guardrails.authoring.diff.smt.values import Value
from guardrails.cel.check.json_schemas import keyword, with_parts_merged

_MAX_DEPTH = 5
_TYPES = {"string": "string", "integer": "int", "number": "number", "boolean": "bool", "null": "null"}
_TYPES |= {"array": "list", "object": "map"}
_NUMBER_BOUNDS = {"minimum": "_>=_", "maximum": "_<=_", "exclusiveMinimum": "_>_", "exclusiveMaximum": "_<_"}
_BOUNDS = {
    "integer": _NUMBER_BOUNDS,
    "number": _NUMBER_BOUNDS,
    "string": {"minLength": "_>=_", "maxLength": "_<=_"},
    "array": {"minItems": "_>=_", "maxItems": "_<=_"},
}


def fits(smt: Functions, value: Value, schema: Any, root: Any, depth: int = 0) -> Term:
    if depth > _MAX_DEPTH:
        return True
    schema = with_parts_merged(schema, root)
    declared = schema.get("type", "object" if "properties" in schema or not depth else None)
    options = [{**schema, "type": each} for each in declared] if isinstance(declared, list) else []
    options = options or ([] if declared else keyword(schema, "anyOf", list) or keyword(schema, "oneOf", list))
    if options:
        parts = [smt.any(fits(smt, value, each, root, depth + 1) for each in options)]
    else:
        parts = _typed(smt, value, declared, schema, root, depth) if isinstance(declared, str) else []
    if choices := [schema["const"]] if "const" in schema else keyword(schema, "enum", list):
        parts.append(_is_among(smt, value, choices))
    # A default is filled in without being checked.
    exempt = [schema.get("default")] * ("default" in schema) + [None] * bool(schema.get("nullable"))
    return smt.any([smt.all(parts), _is_among(smt, value, exempt)])


def _is_among(smt: Functions, value: Value, choices: list[Any]) -> Term:
    return smt.any(
        smt.test(value, "list", "map")
        if isinstance(choice, list | dict)
        else smt.test(smt.apply("_==_", value, smt.constant(choice)), "true")
        for choice in choices
    )


def _typed(smt: Functions, value: Value, declared: str, schema: dict[str, Any], root: Any, depth: int) -> list[Term]:
    if declared not in _TYPES or (declared == "string" and "format" in schema and not smt.searching):
        return []  # a function's date or URL arrives as an object
    parts = [smt.test(value, _TYPES[declared])]
    for name, operator in _BOUNDS.get(declared, {}).items():
        if type(schema.get(name)) in (int, float):
            measure = value if name in _NUMBER_BOUNDS else smt.apply("size", value)
            parts.append(smt.test(smt.apply(operator, measure, smt.constant(schema[name])), "true"))
    if declared == "number" and smt.searching:  # a proof allows for NaN, which a function's `float` accepts
        is_finite = smt.all([smt.test(value, "ordered"), smt.call("finite", value.term)])
        parts.append(smt.any([smt.test(value, "int"), is_finite]))
    if declared == "string" and smt.searching and (pattern := keyword(schema, "pattern", str)):
        parts.append(smt.negate(smt.test(smt.apply(".matches", value, smt.constant(pattern)), "false")))
    if declared == "array" and "items" in schema and "prefixItems" not in schema:
        parts.append(smt.every(value, lambda item: fits(smt, item, schema["items"], root, depth + 1)))
    if declared == "object":
        required = keyword(schema, "required", list)
        properties = {**dict.fromkeys(required), **keyword(schema, "properties", dict)}
        for name, inner in properties.items():
            smt.note_read(value.term, name)
            is_there = smt.call("has_key", value.term, name)
            is_fit = fits(smt, Value(smt.call("field", value.term, name)), inner, root, depth + 1)
            is_always_there = name in required or "default" in with_parts_merged(inner, root)
            parts.append(smt.ite(is_there, is_fit, not is_always_there))
        if schema.get("additionalProperties") is False and "patternProperties" not in schema:
            parts += [smt.negate(smt.call("has_key", value.term, name)) for name in smt.names if name not in properties]
    return parts
