"""Sample calls for a generated policy, and test cases built from them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from guardrails.authoring.sandbox import Application
from guardrails.authoring.scaffold.drafts import try_out
from guardrails.authoring.testing.case_writer import case_of_decision
from guardrails.authoring.testing.expectations import is_unjudged
from guardrails.authoring.yaml_writer import flow
from guardrails.cel.check.json_schemas import keyword, with_parts_merged
from guardrails.engine.tools.schemas import schemas_by_name

MAX_SAMPLE_DEPTH = 4
MAX_SAMPLE_ITEMS = 4
MAX_SAMPLE_LENGTH = 200
_FORMATS = {
    "date": "2026-01-05",
    "date-time": "2026-01-05T12:00:00Z",
    "time": "12:00:00",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_NAMES_ALONE = (
    "# Some arguments below do not fit their tool's schema. Once they do, remove `tools` to test with schemas."
)


def lines_of_tests(policy: str, application: Application, calls: Sequence[tuple[str, str, Any]]) -> list[str]:
    """A test for each `(title, tool, args)`. Schemas are left out if one would reject a call before any rule ran."""
    guard = try_out(policy, application)
    decisions = [guard.before_tool(tool, args) for _, tool, args in calls]
    if application.tools is not None and any(is_unjudged(each.cause, each.rules) for each in decisions):
        names = [{"name": name} for name in schemas_by_name(application.tools)]
        guard = try_out(policy, application._replace(tools=names))
        decisions = [guard.before_tool(tool, args) for _, tool, args in calls]
        lines = [_NAMES_ALONE, "tools:", *(f"  - {flow(each)}" for each in names), "tests:"]
    else:
        lines = ["tests:"]
    for (title, _, _), decision in zip(calls, decisions, strict=True):
        lines += case_of_decision(title, decision)
    return lines


def unused_name(stem: str, names: Mapping[str, Any]) -> str:
    while stem in names:
        stem += "_"
    return stem


def sample_arguments(parameters: Mapping[str, Any]) -> Any:
    return _sample({**parameters, "type": "object"}, parameters, 0)


def sample_argument(parameters: Mapping[str, Any], name: str) -> Any:
    return _sample(keyword(with_parts_merged(parameters, parameters), "properties", dict).get(name), parameters, 1)


def _sample(given: Any, root: Mapping[str, Any], depth: int) -> Any:
    """A small value that is likely to fit a JSON Schema."""
    if depth > MAX_SAMPLE_DEPTH:
        return None
    schema = with_parts_merged(given, root)
    listed = keyword(schema, "enum", list) or keyword(schema, "examples", list)
    if depth and (choices := [schema["const"]] if "const" in schema else listed):
        return choices[0]
    if depth and (options := keyword(schema, "anyOf", list) or keyword(schema, "oneOf", list)):
        return _sample(options[0], root, depth + 1)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) and kind else kind:
        case "object":
            properties, required = keyword(schema, "properties", dict), keyword(schema, "required", list)
            return {key: _sample(properties.get(key), root, depth + 1) for key in map(str, required)}
        case "array":
            count = min(keyword(schema, "minItems", int), MAX_SAMPLE_ITEMS)
            return [_sample(schema.get("items"), root, depth + 1)] * count if count else []
        case "integer" | "number":
            return _number(schema)
        case "boolean":
            return False
        case "null":
            return None
    text = _FORMATS.get(keyword(schema, "format", str), "example")
    length = min(keyword(schema, "minLength", int), MAX_SAMPLE_LENGTH)
    return text.ljust(length, "x")[: keyword(schema, "maxLength", int) or None]


def _number(schema: Mapping[str, Any]) -> float:
    bounds = {key: value for key, value in schema.items() if type(value) in (int, float)}
    low: float = bounds.get("minimum", bounds.get("exclusiveMinimum", -math.inf) + 1)
    high: float = bounds.get("maximum", bounds.get("exclusiveMaximum", math.inf) - 1)
    return min(max(1, low), high)
