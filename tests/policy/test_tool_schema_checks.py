"""Checks that need the tools' schemas, and warnings."""

from typing import Literal

import pytest

from guardrails import PolicyError, PolicyWarning, ToolSchema
from guardrails.host import GuardBinding


def refund(order: str, amount: float, kind: Literal["card", "cash"] = "card"):
    pass


SEARCH = {
    "name": "search",
    "parameters": {
        "type": "object",
        "properties": {"query": {"type": "string"}, "tags": {"type": "array", "items": {"type": "string"}}},
        "required": ["query"],
    },
}
TOOLS = [refund, SEARCH]


def policy(fields, top=""):
    return f"{top}\nrules:\n  - id: r\n    " + "\n    ".join(fields.split("; ")) + "\n"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("tool: refnd; effect: deny", "did you mean `refund`"),
        ("except_tool: serch; effect: deny", "did you mean `search`"),
        ("tool: refund; when: args.amout > 1; effect: deny", "did you mean `amount`"),
        ("tool: refund; when: has(args.amout); effect: deny", "did you mean `amount`"),
        ("tool: refund; when: args.?amout.orValue(0) > 1; effect: deny", "did you mean `amount`"),
        ("tool: refund; when: \"'amout' in args\"; effect: deny", "did you mean `amount`"),
        ("tool: refund; when: args['amout'] > 1; effect: deny", "did you mean `amount`"),
        ("tool: refund; when_python: args.get('amout', 0) > 1; effect: deny", "did you mean `amount`"),
        ("tool: refund; set: {args.amout: 1}; effect: rewrite", "did you mean `amount`"),
        ("tool: refund; remove: args.knd; effect: rewrite", "did you mean `kind`"),
        ("tool: refund; reason: ${args.ordr}; effect: deny", "did you mean `order`"),
        ("when: has(args.nope); effect: deny", "has no `nope`"),
        ("when: tool.name == 'refnd'; effect: deny", "is never `refnd`"),
        ("when_python: tool.name == 'refnd'; effect: deny", "is never `refnd`"),
        ("tool: refund; when: args.kind in ['csh']; effect: deny", "did you mean `cash`"),
        ("tool: refund; when: args.order > 1; effect: deny", "string"),
        ("tool: refund; when: args.amount == '5'; effect: deny", "string"),
        ("tool: refund; when: args.amount; effect: deny", "expected bool"),
        ("tool: refund; set: {args.amount: '\"5\"'}; effect: rewrite", "is double"),
        ("tool: search; when: args.tags.exists(t, t > 1); effect: deny", "string"),
        ("tool: search; when: 1 in args.tags; effect: deny", "a list of string"),
    ],
)
def test_is_an_error_only_when_the_tools_are_known(load, fields, words):
    assert load(policy(fields))._index.policies.rules
    with pytest.raises(PolicyError, match=words):
        load(policy(fields), tools=TOOLS)


@pytest.mark.parametrize(
    ("fields", "top", "words"),
    [
        ("tool: search; when: size(args.tags) > 1; effect: deny", "", "args.?tags.orValue"),
        ("tool: [search, refund]; when: args.amount > 1; effect: deny", "", "may be absent"),
        ("when: 1 > 2; effect: deny", "", "same for every event"),
        ("when: args.query == 'a' || true; tool: search; effect: deny", "", "same for every event"),
        ("tool: refund; effect: ask", "default: deny", "nobody will be asked"),
        ("effect: deny", "name: p\nstate: {n: {type: count, from: {tool: refund}}}", "nothing reads `state.n`"),
        ("tool: ref*; when: has(args.anything); effect: deny", "", "has no `anything`"),
        ("tool: mail_*; effect: deny", "", "matches no tool"),
        ("tool: refund; when: args.amount / 100 > 1; effect: deny", "", "100.0"),
    ],
)
def test_a_suspicious_rule_gives_a_warning(load, fields, top, words):
    (warning,) = load(policy(fields, top), tools=TOOLS)._index.policies.warnings
    assert words in str(warning)


@pytest.mark.parametrize(
    "fields",
    [
        "tool: search; when: has(args.tags) && size(args.tags) > 1; effect: deny",
        "tool: search; when: size(args.?tags.orValue([])) > 1; effect: deny",
        "tool: refund; when: args.kind == 'cash' && args.amount + 1 > 2.5; effect: deny",
        "when: tool.name == 'refund' && args.amount > 1; effect: deny",
        "when_python: tool.name == 'refund' and args.get('amount', 0) > 100; effect: deny",
    ],
)
def test_a_valid_rule_gives_no_warning(load, fields):
    assert load(policy(fields), tools=TOOLS)._index.policies.warnings == []


def test_a_host_tool_that_a_rule_misspells_is_reported_and_denied_until_the_name_turns_up(load):
    guard = load(policy("tool: refunds; when: args.amount > 100; effect: deny"))
    with pytest.warns(PolicyWarning, match="did you mean `refund`"):
        GuardBinding(guard).register_tools([ToolSchema.of(refund)])
    assert "misspelling" in guard.before_tool("refund", {"amount": 500}).reason
    GuardBinding(guard).register_tools([ToolSchema("refunds", {"type": "object"})])
    assert guard.before_tool("refund", {"amount": 500}).effect == "allow"


def test_a_rule_for_another_agents_tool_is_left_alone(load):
    guard = load(policy("tool: [set_user, tool_2, deploy]; effect: deny"))
    with pytest.warns(PolicyWarning):
        problems = GuardBinding(guard).register_tools([ToolSchema(name, {}) for name in ("get_user", "tool_1")])
    assert {problem.severity for problem in problems} == {"warning"}
    assert guard.before_tool("get_user").effect == "allow"
