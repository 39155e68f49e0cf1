"""A valid policy loads, and an invalid one gets a message."""

import warnings
from contextlib import suppress

import pytest

from guardrails import Guard, PolicyError, cel
from guardrails.errors import GuardrailsError


@pytest.mark.parametrize(
    ("variables", "condition"),
    [
        ("{most: null}", "vars.most != null && args.amount > vars.most"),
        ("{tiers: [{name: basic}]}", "vars.tiers.exists(t, has(t.most) && args.amount > t.most)"),
    ],
)
def test_a_var_may_leave_a_value_out(load, variables, condition):
    guard = load(f"vars: {variables}\nrules: [{{id: r, effect: deny, when: '{condition}'}}]")
    assert guard.before_tool("refund", {"amount": 5}).effect == "allow"


def test_a_bytes_argument_can_be_compared_with_bytes(load):
    def upload(data: bytes): ...

    guard = load("""rules: [{id: r, effect: deny, when: args.data == b"MZ"}]""", tools=[upload])
    assert guard.before_tool("upload", {"data": "MZ"}).reason == "denied by rule policy/r"


@pytest.mark.parametrize(
    "policy",
    [
        """rules: [{id: r, effect: rewrite, set: {args: 'redact(args, ["card", ["email"]])'}}]""",
        f"include: [{'x' * 300}]",
        "include: [~no-such-user/policy.yaml]",
    ],
    ids=["nested kinds", "long file name", "unknown home"],
)
def test_a_mistake_is_a_policy_error(load, policy):
    with pytest.raises(PolicyError):
        load(policy)


def test_a_long_chain_of_defs_works_or_is_a_policy_error(load):
    chain = "".join(f"  d{index + 1}: defs.d{index}{' + 1' * 12}\n" for index in range(30))
    with suppress(PolicyError):
        guard = load(f"defs:\n  d0: args.amount\n{chain}rules: [{{id: r, effect: deny, when: defs.d30 < 0}}]")
        assert guard.before_tool("refund", {"amount": 1}).effect == "allow"


def test_an_empty_source_does_not_load_the_working_directory(write, monkeypatch):
    monkeypatch.chdir(write("rules: []").parent)
    with pytest.raises(PolicyError):
        Guard.load("")


@pytest.mark.parametrize("options", [{"state": None}, {"functions": [len]}, {"question_ttl": "soon"}])
def test_a_wrong_option_is_named_in_our_own_error(load, options):
    with pytest.raises(GuardrailsError, match=next(iter(options))):
        load("rules: []", **options)


def test_a_message_keeps_the_capitals_of_a_name(load):
    with pytest.raises(PolicyError) as caught:
        load("rules: [{id: r, effect: rewrite, set: {args.tags: []}}]")
    assert "yAML" not in str(caught.value)


@pytest.mark.parametrize("source", ["1 ? a : b", '"a".orValue(x)', "1[x]"])
def test_compiling_warns_of_nothing(source):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cel.compile(source)
    assert [str(each.message) for each in caught] == []


def test_a_glob_can_name_every_tool_under_a_dotted_prefix(load):
    tools = [{"name": "github.delete"}, {"name": "search"}]
    guard = load("rules: [{id: r, tool: github.*, effect: deny}]", tools=tools)
    assert [guard.before_tool(tool["name"]).effect for tool in tools] == ["deny", "allow"]


def test_a_reason_can_have_a_dollar_sign_before_an_amount(load):
    guard = load("vars: {limit: 100}\nrules: [{id: r, effect: deny, reason: 'over $${vars.limit}'}]")
    assert guard.before_tool("refund").reason == "over $100"


def test_a_yaml_boolean_may_have_a_capital(load):
    guard = load("rules: [{id: r, when: True, effect: rewrite, set: {args.dry_run: True}}]")
    assert guard.before_tool("deploy").args == {"dry_run": True}


def test_optional_chaining_skips_a_null_user(load):
    guard = load("""rules: [{id: r, effect: deny, when: 'context.?user.role.orValue("") == "banned"'}]""")
    assert guard.before_tool("search", context={"user": None}).effect == "allow"
