"""Arguments become what the tool would really receive, and valid ones are not refused."""

from collections.abc import Iterable

import pytest
from pydantic import BaseModel, model_validator


def tool(**properties):
    return {"name": "act", "parameters": {"type": "object", "properties": properties}}


def action(kind, force):
    return {"type": "object", "properties": {"kind": {"const": kind}, "force": {"type": "boolean", "default": force}}}


def test_a_tagged_union_gets_the_defaults_of_its_own_branch(load):
    guard = load("rules: []", tools=[tool(step={"oneOf": [action("copy", False), action("delete", True)]})])
    assert guard.before_tool("act", {"step": {"kind": "delete"}}).args == {"step": {"kind": "delete", "force": True}}


@pytest.mark.parametrize(
    "parameters",
    [
        {"allOf": [{"properties": {"force": {"type": "boolean", "default": True}}}, {"properties": {"count": {}}}]},
        {"properties": {"force": {"$ref": "#/$defs/On"}}, "$defs": {"On": {"type": "boolean", "default": True}}},
    ],
    ids=["allOf", "reference"],
)
def test_defaults_are_filled_in_wherever_the_schema_keeps_them(load, parameters):
    guard = load("rules: []", tools=[{"name": "act", "parameters": {"type": "object", **parameters}}])
    assert guard.before_tool("act", {}).args == {"force": True}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "number", "multipleOf": 0.01}, 19.99),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "café"),
        ({"type": "string", "nullable": True, "maxLength": 5}, None),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.5),
    ],
)
def test_a_value_that_fits_its_schema_is_allowed(load, schema, value):
    decision = load("rules: []", tools=[tool(value=schema)]).before_tool("act", {"value": value})
    assert (decision.effect, decision.reason) == ("allow", "")


def test_an_iterable_argument_can_be_read(load):
    def act(names: Iterable[str]): ...

    guard = load("""rules: [{id: r, effect: deny, when: '"root" in args.names'}]""", tools=[act])
    assert [guard.before_tool("act", {"names": [name]}).effect for name in ("ann", "root")] == ["allow", "deny"]


def test_an_annotation_that_only_type_checkers_import_does_not_stop_the_load(load):
    def act(client, count: int): ...

    act.__annotations__["client"] = "OnlyForTypeCheckers"
    assert load("rules: []", tools=[act]).before_tool("act", {"client": 1, "count": "2"}).args["count"] == 2


def test_a_key_of_the_callers_data_is_not_quoted_in_a_reason(load):
    def act(shares: dict[str, int]): ...

    decision = load("rules: []", tools=[act]).before_tool("act", {"shares": {"ann@example.com": "half"}})
    assert decision.effect == "deny"
    assert "ann@example.com" not in decision.reason


def test_a_validator_does_not_change_the_callers_arguments(load):
    class Order(BaseModel):
        count: int

        @model_validator(mode="before")
        @classmethod
        def accept_old_name(cls, data):
            data["count"] = data.pop("quantity")
            return data

    def act(order: Order): ...

    args = {"order": {"quantity": 1}}
    assert load("rules: []", tools=[act]).before_tool("act", args).effect == "allow"
    assert args == {"order": {"quantity": 1}}


def test_an_object_that_lists_no_properties_may_have_any(load):
    tools = [tool(options={"type": "object", "properties": {}})]
    guard = load("rules: [{id: r, effect: deny, when: has(args.options.force)}]", tools=tools)
    assert guard.before_tool("act", {"options": {"force": True}}).effect == "deny"


def test_a_schema_with_nothing_but_a_title_takes_any_arguments(load):
    guard = load("rules: []", tools=[{"name": "act", "parameters": {"title": "Act"}}])
    assert guard.before_tool("act", {"speed": 1}).effect == "allow"
