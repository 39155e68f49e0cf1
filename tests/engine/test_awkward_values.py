"""No value raises, or gets past a deny rule that reads it."""

import json
from decimal import Decimal

import pytest

SECRET = "do-not-quote-me"


class Hostile:
    def __getattr__(self, name):
        raise RuntimeError(SECRET)

    __repr__ = __bool__ = __iter__ = __len__ = None


class BrokenMap(dict):
    def items(self):
        raise RuntimeError(SECRET)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def cyclic():
    value = {}
    value["self"] = value
    return value


AWKWARD = {
    "text": SECRET,
    "digits": "500",
    "nan": float("nan"),
    "decimal nan": Decimal("NaN"),
    "signalling nan": Decimal("sNaN"),
    "infinity": float("inf"),
    "huge": 10**5000,
    "huge decimal": Decimal("1e999999"),
    "bool": True,
    "null": None,
    "list": [500],
    "bytes": b"500",
    "surrogate": "\ud800",
    "cyclic": cyclic(),
    "deep": nested(50_000),
    "object": Hostile(),
    "broken map": BrokenMap(a=1),
    "complex": 500j,
}


def deny_when(load, condition, key="when"):
    return load(json.dumps({"rules": [{"id": "r", key: condition, "effect": "deny"}]}))


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(
    ("key", "condition"),
    [
        ("when", "args.amount > 100"),
        ("when", "!(args.amount <= 100)"),
        ("when", "args.amount * 2 + 0.5 > 100"),
        ("when", "math.greatest(0, args.amount) > 100"),
        ("when", "[0, args.amount].sum() > 100"),
        ("when_python", "args.get('amount', 0) > 100"),
        ("when_python", "max(0, args['amount']) * 2 > 100"),
    ],
)
def test_a_limit_holds(load, home, name, key, condition):
    decision = deny_when(load, condition, key).before_tool("refund", {"amount": AWKWARD[name]})
    assert (decision.effect, decision.rules) == ("deny", ["policy/r"])
    assert SECRET not in decision.reason
    assert json.loads((home / "decisions.jsonl").read_bytes().splitlines()[-1])["id"] == decision.id


@pytest.mark.parametrize("name", AWKWARD)
def test_no_hook_raises_whatever_it_is_given(load, name):
    hooks = (
        "[before_agent, after_agent, before_model, after_model, on_model_error, before_tool, after_tool, on_tool_error]"
    )
    guard = load(f"""
        name: p
        state: {{n: {{type: count, from: {{hook: {hooks}}}}}}}
        rules: [{{id: r, hook: {hooks}, when: state.n > 99 || size(strings(context)) >= 0, effect: deny}}]
        """)
    value = AWKWARD[name]
    common = {"session": value, "context": value, "call_id": value}
    decisions = [
        *(hook(value, **common) for hook in (guard.before_agent, guard.after_agent, guard.on_model_error)),
        *(hook(value, value, value, **common) for hook in (guard.before_model, guard.after_model)),
        *(hook(value, value, value, **common) for hook in (guard.after_tool, guard.on_tool_error)),
        guard.before_tool(value, value, **common),
        guard.before_tool("t", value, **common),
        guard.resolve(value, value, value),
    ]
    assert {decision.effect for decision in decisions} == {"deny"}


@pytest.mark.parametrize("args", ["text", [("a", 1)], 5, Hostile()], ids=range(4))
def test_arguments_that_are_not_a_map_are_denied(load, args):
    assert "must be a map" in load("rules: []").before_tool("t", args).reason


@pytest.mark.parametrize(
    ("condition", "value", "outcome"),
    [
        ("args.v == true", "true", "failed"),
        ("args.v != 'prod'", 1, "failed"),
        ("args.v == 'prod'", ["prod"], "failed"),
        ("args.v == ['prod']", [["prod"]], "failed"),
        ("args.v == 1", True, "failed"),
        ("args.v in ['prod']", 1, "failed"),
        ("args.v in [1, 2]", "1", "failed"),
        ("args.v in [1, 2]", True, "failed"),
        ("args.v in {'5': 1}", 5, "failed"),
        ("'prod' in args.v", [["prod"]], "failed"),
        ("sets.intersects(args.v, ['1'])", [1], "failed"),
        ("args.v.exists(x, x == 'p')", "p", "failed"),
        ("args.v in [1, 'a']", "b", "no"),
        ("args.v in []", 1, "no"),
        ("args.v in ['a']", None, "no"),
        ("args.v == 'a'", None, "no"),
        ("args.v == null", [], "no"),
        ("args.v == 2", 2.0, "yes"),
        ("args.v in [2u]", Decimal("2.0"), "yes"),
        ("0 + args.v == 19.99", 19.99, "yes"),
        ("args.v + 0.1 == 0.3", Decimal("0.2"), "yes"),
        ("args.v % 2 == 1", 7.0, "yes"),
        ("7 / args.v == 3.5", 2.0, "yes"),
        ("math.ceil(args.v) == 2", 2, "yes"),
        ("args.nope || args.v", True, "yes"),
        ("args.nope && args.v", False, "no"),
    ],
)
def test_policies_compare_strictly_and_know_one_kind_of_number(load, condition, value, outcome):
    decision = deny_when(load, condition).before_tool("t", {"v": value})
    assert ("failed" if decision.failures else "yes" if decision.rules else "no") == outcome


def test_an_ask_about_what_cannot_be_stored_is_a_denial(load):
    decision = load("rules: [{id: r, effect: ask}]").before_tool("t", cyclic())
    assert (decision.effect, "contains itself" in decision.reason) == ("deny", True)
