"""A keyword of a tool's schema is enforced or reported, however it is written."""

import pytest

from guardrails import GuardrailsError, PolicyWarning, ToolSchema
from guardrails.host import GuardBinding


def parameters(schema):
    return {"type": "object", "properties": {"v": schema}}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "number", "maximum": "1000"}, 1000, 1001),
        ({"type": "integer", "exclusiveMinimum": "0.5"}, 1, 0),
        ({"type": "integer", "maximum": 5, "exclusiveMaximum": True}, 4, 5),
        ({"type": "STRING", "maxLength": "2"}, "ab", "abc"),
        ({"type": "array", "items": {"type": "int", "minimum": "1"}}, [1], [0]),
        ({"anyOf": [{"type": "number", "maximum": "1"}, {"type": "null"}]}, None, 2),
        ({"type": "string", "enum": ("a",), "maxLength": None}, "a", "b"),
        ({"type": "object", "additionalProperties": "false"}, {}, {"a": 1}),
        ({"properties": {"a": {"required": True}}}, {"a": 1}, {}),
        ({"maximum": 5}, "many", 6),
        ({"maxLength": 1}, 100, "ab"),
    ],
)
def test_a_keyword_whose_meaning_is_clear_is_enforced(load, schema, good, bad):
    guard = load("rules: []", tools=[{"name": "t", "parameters": parameters(schema)}])
    assert [guard.before_tool("t", {"v": value}).effect for value in (good, bad)] == ["allow", "deny"]


@pytest.mark.parametrize(
    "schema",
    [{"maximum": "1,000"}, {"maximum": True}, {"maxLength": -1}, {"enum": "a"}, {"type": "txt"}, {"required": "a"}],
)
def test_any_other_stops_the_load_or_is_reported_when_a_host_brings_it(load, schema):
    message = f"in the schema of `t`, `properties.v.{next(iter(schema))}` must be"
    with pytest.raises(GuardrailsError, match=message):
        load("rules: []", tools=[{"name": "t", "parameters": parameters(schema)}])
    with pytest.warns(PolicyWarning, match=message):
        GuardBinding(load("rules: []"), None, None, False).register_tools([ToolSchema("t", parameters(schema))])
