"""A rule that is written in a natural way either works or is reported when it loads."""

from typing import Literal

import pytest
from pydantic import BaseModel

from guardrails import Guard, PolicyError


def deny(condition, key="when"):
    return f"rules:\n  - id: r\n    effect: deny\n    {key}: |\n      {condition}\n"


def refund(ticket: str | None = None, limit: int | None = None, mode: Literal["fast", "slow"] = "fast"): ...


def outcome(load, policy, args, **options):
    """The effect on a call, or `reported` if the load gave an error or a warning."""
    try:
        guard = load(policy, **options)
    except PolicyError:
        return "reported"
    return "reported" if guard._index.policies.warnings else guard.before_tool("refund", args).effect


@pytest.mark.parametrize(
    ("key", "condition"),
    [("when", "!has(args.ticket)"), ("when", '!("ticket" in args)'), ("when_python", '"ticket" not in args')],
)
def test_a_default_of_none_does_not_hide_that_an_argument_was_left_out(load, key, condition):
    assert outcome(load, deny(condition, key), {}, tools=[refund]) in ("deny", "reported")


@pytest.mark.parametrize(
    ("key", "condition"),
    [
        ("when", "args.?limit.orValue(0) > 20"),
        ("when", "has(args.limit) && args.limit > 20"),
        ("when_python", 'args.get("limit", 0) > 20'),
    ],
)
def test_the_documented_guards_work_on_an_argument_that_defaults_to_none(load, key, condition):
    guard = load(deny(condition, key), tools=[refund])
    assert [guard.before_tool("refund", args).effect for args in ({}, {"limit": 50})] == ["allow", "deny"]


def test_a_word_boundary_is_not_silently_read_as_a_backspace(load):
    policy = deny(r'args.note.matches("\bpassword\b")')
    assert outcome(load, policy, {"note": "my password is"}) in ("deny", "reported")


def test_a_placeholder_inside_a_cel_string_is_reported(load):
    policy = "vars: {env: prod}\n" + deny('args.env == "${vars.env}"')
    assert outcome(load, policy, {"env": "prod"}) == "reported"


def test_a_misspelt_var_is_reported_when_it_is_read_optionally(load):
    policy = "vars: {limit: 100}\n" + deny("args.amount > vars.?limt.orValue(1000)")
    assert outcome(load, policy, {"amount": 500}) == "reported"


def test_an_allow_list_with_no_default_is_reported(load, recwarn):
    assert outcome(load, "rules: [{id: r, tool: read, effect: allow}]", {}) == "reported"


@pytest.mark.parametrize("tool", ["$vars.names", "{{vars.names}}", "ref.+", "refund()"])
def test_a_tool_entry_that_can_match_nothing_is_reported(load, tool):
    policy = f"vars: {{names: [refund]}}\nrules: [{{id: r, tool: '{tool}', effect: deny}}]"
    assert outcome(load, policy, {}) == "reported"


@pytest.mark.parametrize(
    ("key", "condition"),
    [("when_python", 'tool.name in ("refnd", "pay")'), ("when", 'args.?mode.orValue("fast") == "slo"')],
)
def test_a_choice_that_the_tools_do_not_have_is_reported(load, key, condition):
    assert outcome(load, deny(condition, key), {}, tools=[refund]) == "reported"


def test_python_sets_are_equal_in_any_order(load):
    policy = deny('set(args.scopes) == {"read", "write"}', "when_python")
    assert outcome(load, policy, {"scopes": ["write", "read"]}) in ("deny", "reported")


def test_the_text_false_does_not_switch_a_python_rule_off(load):
    guard = load(deny("args.amount > 100 and not args.dry_run", "when_python"))
    assert guard.before_tool("refund", {"amount": 500, "dry_run": "false"}).effect == "deny"


def test_a_shadow_trial_in_a_folder_leaves_the_original_enforced(write, recwarn):
    strict = write("vars: {limit: 100}\n" + deny("args.amount > vars.limit"), "folder/strict.yaml")
    write("mode: shadow\ninclude: [{use: strict.yaml, with: {limit: 50}, as: tighter}]", "folder/trial.yaml")
    assert Guard.load(strict.parent).before_tool("refund", {"amount": 500}).effect == "deny"


@pytest.mark.parametrize(
    ("listed", "given"), [("[12345, AB12]", "12345"), ("[007, A1]", "007"), ("[\u201cprod\u201d]", "prod")]
)
def test_a_block_list_does_not_miss_an_entry_that_yaml_changed(load, listed, given):
    policy = f"vars: {{blocked: {listed}}}\n" + deny("args.id in vars.blocked")
    assert outcome(load, policy, {"id": given}) in ("deny", "reported")


class Line(BaseModel):
    tag: str | None = None
    quantity: int | None = None


def order(lines: list[Line], first: Line, ticket: str | None = None): ...


@pytest.mark.parametrize(
    ("policy", "effect"),
    [
        (deny("args.lines.exists(line, !has(line.tag))"), "deny"),
        (deny("cel.bind(given, args, !has(given.ticket))"), "deny"),
        (deny('["ticket"].exists(name, !(name in args))'), "deny"),
        (deny("args.lines.exists(line, line.?quantity.orValue(0) > 5)"), "allow"),
        (deny('args.first.get("quantity", 0) > 5', "when_python"), "allow"),
    ],
)
def test_an_omitted_argument_is_absent_however_it_is_reached(load, policy, effect):
    assert load(policy, tools=[order]).before_tool("order", {"lines": [{}], "first": {}}).effect == effect


@pytest.mark.parametrize("condition", ["has(args.owner)", '"owner" in args'])
def test_a_null_that_was_sent_and_is_no_default_is_present(load, condition):
    update = {"name": "update", "parameters": {"properties": {"owner": {"type": ["string", "null"]}}}}
    assert load(deny(condition), tools=[update]).before_tool("update", {"owner": None}).effect == "deny"


def test_an_unknown_argument_under_a_glob_is_reported(load):
    policy = "rules: [{id: r, tool: ref*, effect: deny, when: has(args.tiket)}]"
    assert outcome(load, policy, {"ticket": "T1"}, tools=[refund]) == "reported"


def test_a_placeholder_in_a_var_is_filled_in_or_reported(load):
    policy = 'vars: {root: /srv, keys: "${vars.root}/keys"}\n' + deny("args.file.startsWith(vars.keys)")
    assert outcome(load, policy, {"file": "/srv/keys/a"}) in ("deny", "reported")


def test_a_nested_var_in_with_is_filled_in_or_reported(load, write):
    write("vars: {env: none}\n" + deny("args.env == vars.env"), "inner.yaml")
    policy = 'vars: {envs: {live: prod}}\ninclude: [{use: inner.yaml, with: {env: "${vars.envs.live}"}}]'
    assert outcome(load, policy, {"env": "prod"}) in ("deny", "reported")


def test_a_trial_with_other_vars_does_not_silently_switch_off_its_original(write):
    write("vars: {limit: 100}\n" + deny("args.amount > vars.limit"), "folder/strict.yaml")
    folder = write("mode: shadow\ninclude: [{use: strict.yaml, with: {limit: 50}}]", "folder/trial.yaml").parent
    assert outcome(Guard.load, folder, {"amount": 500}) in ("deny", "reported")


@pytest.mark.parametrize("condition", ["not bool(args.confirmed)", "not any([args.confirmed])"])
def test_a_string_that_spells_false_does_not_pass_for_true(load, condition):
    assert load(deny(condition, "when_python")).before_tool("refund", {"confirmed": "false"}).effect == "deny"


def test_an_unguarded_argument_that_defaults_to_none_is_reported(load):
    assert outcome(load, deny("args.limit > 20"), {}, tools=[refund]) == "reported"


@pytest.mark.parametrize(("key", "effect"), [("https://example.org/a", "deny"), ("user.name", "allow")])
def test_a_link_is_found_in_a_key(load, key, effect):
    assert outcome(load, deny("size(urls(args)) > 0"), {"attachments": [{key: 1}]}) == effect
