"""The policy and tests that `guardrails init` writes."""

import re
from collections.abc import Mapping
from typing import Any

from guardrails.authoring.cases import case_of_decision
from guardrails.authoring.drafts import Draft, try_out
from guardrails.authoring.naming import is_plain
from guardrails.authoring.sandbox import Application
from guardrails.authoring.yaml_writer import flow
from guardrails.engine.schemas import schemas_by_name

MAX_SAMPLE_DEPTH = 8
_READS = re.compile(r"(?:get|list|read|search|find|look_?up|describe|count|show)(?![a-z])")
_FORMATS = {
    "date": "2026-01-05",
    "date-time": "2026-01-05T12:00:00Z",
    "time": "12:00:00",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_EXAMPLE = Draft(
    """\
# Replace `refund` with a tool of your own, then run `guardrails test`.
version: 1
vars:
  limit: 100
rules:
  - id: big-refund
    tool: refund
    when: args.amount > vars.limit # CEL; if it cannot be evaluated, the call is denied
    effect: deny # or allow, ask, rewrite
    reason: refunds over ${vars.limit} need a person
""",
    """\
version: 1
tests:
  - name: a refund at the limit goes ahead
    tool: refund
    args: {amount: 100}
    expect: allow

  - name: a larger one is refused
    tool: refund
    args: {amount: 101}
    expect: {effect: deny, rules: big-refund, reason: over 100}

  - name: so is one with no amount
    tool: refund
    expect: {effect: deny, fails: big-refund}
""",
)


def starter(application: Application) -> Draft:
    if application.tools is None:
        return _EXAMPLE
    schemas = schemas_by_name(application.tools)
    reading = [name for name in schemas if is_plain(name) and _READS.match(name)]
    acting = [name for name in schemas if is_plain(name) and name not in reading]
    lines = [
        "version: 1",
        "default: ask # for a tool that no rule allows",
        "rules:" if reading or acting else "rules: []",
    ]
    if reading:
        lines += ["  # Going by their names alone, these only read. Check that.", *_rule("reads", reading, "allow")]
    if acting:
        lines += ["  # To let a tool act unasked, move it to an `allow` rule with a `when`."]
        lines += [*_rule("acts", acting, "ask"), "    reason: ${tool.name} needs a person's approval"]
    policy = "\n".join(lines) + "\n"
    guard, tests = try_out(policy, application), ["version: 1", "tests:"]
    for name, schema in schemas.items():
        tests += case_of_decision(name, guard.before_tool(name, _sample(schema.parameters, schema.parameters, 0)))
    tests += case_of_decision("any other tool", guard.before_tool("_".join(["other", *schemas])[:40] + "_tool", {}))
    return Draft(policy, "\n".join(tests) + "\n")


def _rule(name: str, tools: list[str], effect: str) -> list[str]:
    return [f"  - id: {name}", "    tool:", *(f"      - {flow(tool)}" for tool in tools), f"    effect: {effect}"]


def _sample(schema: Any, root: Mapping[str, Any], depth: int) -> Any:
    """A small value that is likely to fit a JSON Schema."""
    if not isinstance(schema, Mapping) or depth > MAX_SAMPLE_DEPTH:
        return None
    if reference := schema.get("$ref"):
        definitions = root.get("$defs") or root.get("definitions") or {}
        return _sample(definitions.get(reference.rpartition("/")[2]), root, depth + 1)
    if given := [schema["const"]] if "const" in schema else schema.get("enum") or schema.get("examples"):
        return given[0]
    if depth and (options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
        return _sample(options[0], root, depth + 1)
    kind = schema.get("type", "string" if depth else "object")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            properties = schema.get("properties", {})
            return {key: _sample(properties.get(key, {}), root, depth + 1) for key in schema.get("required", ())}
        case "array":
            return [_sample(schema.get("items", {}), root, depth + 1)] if schema.get("minItems") else []
        case "integer" | "number":
            return schema.get("minimum", schema.get("maximum", schema.get("exclusiveMinimum", 0) + 1))
        case "boolean":
            return False
        case "null":
            return None
    return _FORMATS.get(schema.get("format", ""), "example")
