"""`tools=` and `functions=`."""

from datetime import datetime

import pydantic
import pytest

from guardrails import GuardrailsError, PolicyError

LIMIT = "rules: [{id: r, tool: refund, when: args.amount > 100, effect: deny}]"
SCHEMA = {
    "type": "object",
    "properties": {"amount": {"type": "integer"}, "note": {"type": "string", "default": "none"}},
    "required": ["amount"],
    "additionalProperties": False,
}


def refund(amount: int, note: str = "none"):
    pass


@pytest.fixture(
    params=[
        refund,
        {"name": "refund", "parameters": SCHEMA},
        {"type": "function", "function": {"name": "refund", "parameters": SCHEMA}},
        {"name": "refund", "inputSchema": SCHEMA},
    ],
    ids=["function", "ours", "openai", "mcp"],
)
def tools(request):
    return [request.param]


def test_arguments_are_converted_before_they_are_judged(load, tools):
    guard, args = load(LIMIT, tools=tools), {"amount": "50"}
    allowed = guard.before_tool("refund", args)
    assert (allowed.effect, allowed.args, args) == ("allow", {"amount": 50, "note": "none"}, {"amount": "50"})
    denied = guard.before_tool("refund", {"amount": "500"})
    assert (denied.rules, denied.failures) == (["policy/r"], ())


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ({}, "`amount`: field required"),
        ({"amount": "a-secret"}, "`amount`: input should be a valid integer"),
        ({"amount": float("nan")}, "`amount`: input should be a finite number"),
        ({"amount": 1, "extra": 1}, "`extra`: the tool has no such argument"),
    ],
)
def test_arguments_that_do_not_fit_are_denied_with_a_reason_to_act_on(load, tools, args, words):
    assert load(LIMIT, tools=tools).before_tool("refund", args).reason == f"the arguments do not fit the tool: {words}"


def test_a_default_is_judged_even_after_a_rewrite_removes_the_argument(load, tools):
    text = """
        rules:
          - {id: a, effect: rewrite, remove: args.note}
          - {id: b, when: "args.?note.orValue('') == 'none'", effect: deny}
        """
    assert load(text, tools=tools).before_tool("refund", {"amount": 1, "note": "x"}).effect == "deny"


def test_a_rewrite_that_breaks_the_arguments_denies(load, tools):
    decision = load("rules: [{id: a, effect: rewrite, remove: args.amount}]", tools=tools).before_tool(
        "refund", {"amount": 1}
    )
    assert (decision.effect, decision.rules) == ("deny", ["policy/a"])


def test_a_result_is_judged_even_if_the_arguments_did_not_fit(load, tools):
    guard = load("rules: [{id: r, hook: after_tool, when: result == 1, effect: deny}]", tools=tools)
    assert [guard.after_tool("refund", {}, result).effect for result in (0, 1)] == ["allow", "deny"]


class Line(pydantic.BaseModel):
    price: float


def test_models_dates_and_awkward_parameter_names(load):
    def order(lines: list[Line], due: datetime, schema: str = None, _x=1, *, model_config: bool = False, **more):  # noqa: RUF013
        pass

    guard = load(
        "rules: [{id: r, when: 'args.lines.exists(l, l.price > 9) && args.due > now', effect: deny}]", tools=[order]
    )
    sent = {"lines": [{"price": "1"}], "due": "2999-01-01T00:00:00", "other": 1}
    assert guard.before_tool("order", sent).args == {
        "lines": [Line(price=1)],
        "due": datetime(2999, 1, 1),
        "other": 1,
        "schema": None,
        "_x": 1,
        "model_config": False,
    }
    assert guard.before_tool("order", sent | {"lines": [{"price": "10"}]}).reason == "denied by rule policy/r"


@pytest.mark.parametrize(
    ("shape", "sent", "received"),
    [
        ({"type": "number"}, "1.5", 1.5),
        ({"type": "number"}, "nan", None),
        ({"type": "boolean"}, "false", False),
        ({"type": ["integer", "null"]}, "5", 5),
        ({"anyOf": [{"type": "integer"}, {"type": "string"}]}, "5", "5"),
        ({"type": "array", "items": {"type": "integer"}}, ["5"], [5]),
        ({"type": "array", "items": {"type": "string"}}, "ab", None),
        ({"$ref": "#/$defs/tree"}, {"n": "1", "kids": [{"n": "2"}]}, {"n": 1, "kids": [{"n": 2}]}),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, {"a": "1"}, {"a": 1}),
        ({"type": "string", "enum": ["a"]}, "b", None),
        ({"type": "integer", "maximum": 9}, "9", 9),
        ({"type": "integer", "maximum": 9}, "10", None),
    ],
)
def test_json_schema_keywords(load, shape, sent, received):
    tree = {"properties": {"n": {"type": "integer"}, "kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
    guard = load(
        "rules: []", tools=[{"name": "t", "parameters": {"properties": {"v": shape}, "$defs": {"tree": tree}}}]
    )
    decision = guard.before_tool("t", {"v": sent})
    assert (decision.args["v"] if decision.effect == "allow" else None) == received
    assert decision.effect == "allow" or "do not fit" in decision.reason


@pytest.mark.parametrize(
    "tools",
    [
        [5],
        [refund, refund],
        "refund",
        [{"name": "refund", "parameters": {"amount": "integer"}}],
        [{"name": "refund", "parameters": {"properties": ["amount"]}}],
    ],
)
def test_bad_tool_definitions_stop_the_load(load, tools):
    with pytest.raises(GuardrailsError):
        load(LIMIT, tools=tools)


def test_an_applications_function_gets_copies_and_may_fail(load):
    def risky(items, threshold=1):
        items.append("changed")
        return 1 / threshold > 0.9

    guard = load("rules: [{id: r, when: 'risky(args.l, args.t)', effect: deny}]", functions={"risky": risky})
    items = []
    reasons = [guard.before_tool("t", {"l": items, "t": threshold}).reason for threshold in (2, 1, 0)]
    assert (reasons[:2], items) == (["", "denied by rule policy/r"], [])
    assert "raised ZeroDivisionError" in reasons[2]


def test_a_def_runs_only_if_needed_and_once(load):
    calls = []
    guard = load(
        """
        defs: {slow: look()}
        rules:
          - {id: a, when: args.go && defs.slow, effect: deny}
          - {id: b, when: args.go && defs.slow, effect: ask}
        """,
        functions={"look": lambda: bool(calls.append(1))},
    )
    counts = [guard.before_tool("t", {"go": go}) and len(calls) for go in (False, True, True)]
    assert counts == [0, 1, 2]


def test_functions_are_checked_at_load(load):
    with pytest.raises(PolicyError, match="cannot apply `f`"):
        load("rules: [{id: r, when: 'f(1, 2)', effect: deny}]", functions={"f": lambda one: True})
    for functions in ({"size": len}, {"a b": len}):
        with pytest.raises(GuardrailsError):
            load("rules: []", functions=functions)
