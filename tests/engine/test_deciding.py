"""How effects combine."""

import copy
import itertools
import json

import pytest

CAP = "{id: cap, when: args.n > 10, effect: rewrite, set: {args.n: 10}}"
RULES = {
    "allow": "{id: allow, effect: allow}",
    "rewrite": "{id: rewrite, effect: rewrite, set: {args.n: 0}}",
    "ask": "{id: ask, effect: ask}",
    "deny": "{id: deny, effect: deny}",
}


@pytest.fixture
def rules(load):
    return lambda *entries, top="": load(f"{top}\nrules: [{', '.join(entries)}]", state="memory")


def test_the_refund_example(load):
    guard = load("""
        name: support
        vars: {limit: 100}
        rules:
          - id: big-refund
            tool: refund
            when: args.amount > vars.limit
            effect: deny
            reason: refunds over ${vars.limit} need a person
        """)
    denied, allowed = (guard.before_tool("refund", {"amount": amount}) for amount in (500, 100))
    assert (denied.effect, denied.rules) == ("deny", ["support/big-refund"])
    assert denied.response == {"status": "refused", "reason": "refunds over 100 need a person"}
    assert (allowed.effect, allowed.rules, allowed.response, allowed.args) == ("allow", [], None, {"amount": 100})
    assert guard.before_tool("other", {"amount": 500}).effect == "allow"
    assert denied.id == denied.id != allowed.id


@pytest.mark.parametrize("effects", [each for size in (1, 2, 3) for each in itertools.permutations(RULES, size)])
def test_the_strongest_effect_wins_in_any_order(rules, effects):
    decision = rules(*map(RULES.get, effects)).before_tool("t", {"n": 1})
    assert decision.effect == max(effects, key=list(RULES).index)
    assert decision.rules == [f"policy/{effect}" for effect in effects]
    assert (decision.response is None) == (decision.effect in ("allow", "rewrite"))


@pytest.mark.parametrize(
    ("default", "effects", "expected"),
    [
        ("deny", [], "deny"),
        ("deny", ["allow"], "allow"),
        ("deny", ["ask"], "deny"),
        ("deny", ["rewrite"], "deny"),
        ("deny", ["allow", "ask"], "ask"),
        ("ask", [], "ask"),
        ("ask", ["allow", "rewrite"], "rewrite"),
        ("ask", ["deny"], "deny"),
    ],
)
def test_only_allow_lifts_the_default(rules, default, effects, expected):
    guard = rules(*map(RULES.get, effects), top=f"default: {default}")
    assert guard.before_tool("t", {"n": 1}).effect == expected
    assert guard.after_tool("t", {}, 1).effect == "allow"


def test_the_strictest_default_wins_across_files(write, load):
    write("default: deny", "strict.yaml")
    assert load("{default: allow, include: [strict.yaml]}").before_tool("t").reason == "no rule allows this call"


def test_tools_are_chosen_by_name_glob_var_and_exception(rules):
    guard = rules(
        "{id: a, tool: [x, 'fs_*', '${vars.more}'], except_tool: ['*_read', z], effect: deny}",
        "{id: b, except_tool: [x, y, z, 'fs_*'], effect: ask}",
        top="vars: {more: [y, z]}",
    )
    effects = {name: guard.before_tool(name).effect for name in ("x", "y", "z", "fs_write", "fs_read", "X", "fs_a\nb")}
    assert list(effects.values()) == ["deny", "deny", "allow", "deny", "allow", "ask", "deny"]


def test_rewrites_apply_in_order_and_leave_the_callers_objects_alone(rules):
    guard = rules(
        CAP,
        "{id: double, effect: rewrite, set: {args.n: args.n * 2, args.was: args.n, args.deep.new.x: 1}}",
        "{id: drop, effect: rewrite, remove: [args.deep.secret, args.absent.x, 'args.rows[0]']}",
    )
    args = {"n": 50, "deep": {"secret": 1, "kept": 2}, "rows": (1, 2)}
    before = copy.deepcopy(args)
    decision = guard.before_tool("t", args)
    assert decision.args == {"n": 20, "was": 10, "deep": {"kept": 2, "new": {"x": 1}}, "rows": [2]}
    assert (decision.effect, args) == ("rewrite", before)


def test_a_rewrite_cannot_hide_a_violation(rules):
    assert rules(CAP, "{id: d, when: args.n > 100, effect: deny}").before_tool("t", {"n": 500}).effect == "deny"


def test_a_rewrite_cannot_bring_in_a_violation(rules):
    assert rules(CAP, "{id: d, when: args.n == 10, effect: deny}").before_tool("t", {"n": 500}).effect == "deny"


def test_allow_rules_see_the_rewritten_call(rules):
    for condition, expected in (("args.n <= 10", "rewrite"), ("args.n > 10", "deny")):
        guard = rules(CAP, f"{{id: a, when: {condition}, effect: allow}}", top="default: deny")
        assert guard.before_tool("t", {"n": 500}).effect == expected


def test_a_def_is_worked_out_again_after_a_rewrite(rules):
    guard = rules(CAP, "{id: d, when: defs.ten, effect: deny}", top="defs: {ten: args.n == 10}")
    assert guard.before_tool("t", {"n": 500}).effect == "deny"


@pytest.mark.parametrize(("n", "expected"), [(0, "allow"), (0.0, "allow"), (False, "rewrite"), (1, "rewrite")])
def test_a_rewrite_that_changes_nothing_is_an_allow(rules, n, expected):
    assert rules(RULES["rewrite"]).before_tool("t", {"n": n}).effect == expected


@pytest.mark.parametrize(
    ("rule", "default", "expected"),
    [
        ("when: args.nope, effect: deny", "allow", "deny"),
        ("when: args.n, effect: deny", "allow", "deny"),
        ("when: args.nope, effect: ask", "allow", "ask"),
        ("when: args.nope, effect: allow", "deny", "deny"),
        ("when: args.nope, effect: allow", "allow", "allow"),
        ("when: args.nope, effect: rewrite, set: {args.n: 1}", "allow", "deny"),
        ("effect: rewrite, set: {args.n: args.nope}", "allow", "deny"),
        ("effect: rewrite, set: {args.n.x: 1}", "allow", "deny"),
        ("effect: rewrite, set: {args: dyn(args.n)}", "allow", "deny"),
        ("effect: rewrite, respond: '${args.nope}'", "allow", "deny"),
        ("effect: rewrite, respond: '${null}'", "allow", "deny"),
    ],
)
def test_a_rule_that_fails_counts_at_its_most_restrictive(rules, rule, default, expected):
    decision = rules(f"{{id: r, {rule}}}", top=f"default: {default}").before_tool("t", {"n": 0})
    assert (decision.effect, decision.rules) == (expected, ["policy/r"])
    assert [failure.rule for failure in decision.failures] == ["policy/r"]
    assert expected == "allow" or "policy/r could not be evaluated" in decision.reason


def test_a_reason_or_substitute_that_fails_still_denies(rules):
    decision = rules("{id: r, effect: deny, reason: '${args.x}', respond: '${args.x}'}").before_tool("t")
    assert decision.response == {"status": "refused", "reason": "denied by rule policy/r"}
    assert len(decision.failures) == 2


def test_respond_keeps_types_and_fills_text(load):
    guard = load("""
        rules:
          - id: r
            effect: deny
            respond: {n: "${args.n}", text: "n is ${args.n}, ${ {'a': '}'}.a } $${x}", all: ["${[args.n]}", 1]}
        """)
    assert guard.before_tool("t", {"n": 5.0}).response == {"n": 5.0, "text": "n is 5, } ${x}", "all": [[5.0], 1]}


@pytest.mark.parametrize("falsy", ["''", "{}", "false", "0"])
def test_a_rewrite_can_answer_in_place_of_the_tool(rules, falsy):
    decision = rules(f"{{id: r, effect: rewrite, respond: {falsy}}}").before_tool("t")
    assert decision.effect == "rewrite"
    assert decision.response is not None


@pytest.mark.parametrize(
    ("hook", "arguments", "condition", "substitute"),
    [
        ("before_agent", ["hi"], "text == 'hi'", "no"),
        ("after_agent", ["hi"], "text == 'hi'", "no"),
        ("before_model", [[{"role": "user", "text": "hi"}]], "messages[0].text + system == 'hi' && tools == []", "no"),
        ("after_model", ["", [], {"input_tokens": 1, "output_tokens": 2}], "usage.total_tokens == 3", "no"),
        ("on_model_error", [KeyError("x")], "error.type == 'KeyError'", "no"),
        ("before_tool", ["t", {"a": 1}], "tool.name == 't' && args.a == 1", {"status": "refused", "reason": "no"}),
        ("after_tool", ["t", {}, 5], "result == 5", {"status": "withheld", "reason": "no"}),
        ("on_tool_error", ["t", {}, OSError("x")], "error.message == 'x'", {"status": "error", "reason": "no"}),
    ],
)
def test_each_hook_has_its_variables_and_its_substitute(load, home, hook, arguments, condition, substitute):
    when = f"{condition} && session == 's' && context.user.id == 1 && now == timestamp(60)"
    guard = load(
        json.dumps({"rules": [{"id": "r", "hook": hook, "when": when, "effect": "deny", "reason": "no"}]}),
        clock=lambda: 60,
    )
    decision = getattr(guard, hook)(*arguments, session="s", context={"user": {"id": 1}}, call_id="c")
    assert (decision.response, decision.failures) == (substitute, ())
    record = json.loads((home / "decisions.jsonl").read_text().splitlines()[-1])
    assert (record["id"], record["hook"], record["effect"], record["call_id"]) == (decision.id, hook, "deny", "c")


def test_what_is_withheld_cannot_be_read_from_the_decision_by_mistake(rules):
    guard = rules("{id: r, hook: [after_tool, after_agent], effect: deny, reason: 'no'}")
    assert guard.after_tool("t", {}, "secret").result == {"status": "withheld", "reason": "no"}
    assert guard.after_agent("secret").text == "no"


def test_a_model_request_can_be_rewritten(load):
    guard = load("""
        rules:
          - id: r
            hook: before_model
            effect: rewrite
            set:
              system: system + "!"
              tools: tools.filter(t, t != "rm")
              messages: redact(messages)
        """)
    decision = guard.before_model([{"role": "user", "text": "I am a@b.com"}], system="Hi", tools=["ls", "rm"])
    assert (decision.system, decision.tools) == ("Hi!", ["ls"])
    assert decision.messages == [{"role": "user", "text": "I am [REDACTED:email]"}]


def test_only_hooks_with_rules_and_every_tool_call_are_logged(rules, home):
    guard = rules("{id: r, hook: after_agent, when: text == 'x', effect: deny}")
    for decide in (guard.before_agent, guard.after_agent, guard.before_tool):
        decide("t")
    records = map(json.loads, (home / "decisions.jsonl").read_text().splitlines())
    assert [record["hook"] for record in records if record["kind"] == "decision"] == ["after_agent", "before_tool"]
    assert (home.stat().st_mode & 0o777, (home / ".gitignore").read_text()) == (0o700, "*\n")


@pytest.mark.parametrize(
    "shadow",
    [
        "{id: s, mode: shadow, effect: deny}",
        "{id: s, mode: shadow, when: args.nope, effect: deny}",
        "{id: s, mode: shadow, effect: ask}",
        "{id: s, mode: shadow, effect: rewrite, set: {args.n: 0}}",
        "{id: s, mode: shadow, effect: rewrite, set: {args.n: args.nope}}",
        "{id: s, mode: shadow, when: 'lists.range(99999999).size() > 0', effect: deny}",
    ],
)
def test_a_shadow_rule_is_reported_and_changes_nothing(rules, shadow):
    guard = rules(shadow, "{id: d, when: '[1].exists(x, x == args.n - 1)', effect: deny}")
    decision = guard.before_tool("t", {"n": 1})
    assert (decision.effect, decision.rules, decision.args, decision.failures) == ("allow", [], {"n": 1}, ())
    assert decision.shadow.effect != "allow"
    assert guard.questions() == []


def test_a_shadow_default_only_reports_and_a_shadow_allow_lifts_nothing(rules):
    trial = rules(top="mode: shadow\ndefault: deny").before_tool("t")
    assert (trial.effect, trial.shadow.effect) == ("allow", "deny")
    strict = rules("{id: a, mode: shadow, effect: allow}", top="default: deny").before_tool("t")
    assert (strict.effect, strict.shadow.effect) == ("deny", "allow")
