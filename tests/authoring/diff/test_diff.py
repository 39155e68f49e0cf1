import json
import os
import signal
import subprocess
import sys
import time
from typing import Literal, get_args, get_origin

import pytest

from guardrails.authoring.diff import schema_keys, versions
from guardrails.authoring.diff.smt import limits
from guardrails.policy.source import models
from guardrails.policy.source.base_model import Model

SHOP = r"""
name: shop
vars: {limit: 5000, barred: [git push, npm publish]}
state:
  refunded: {type: sum, per: context.user.id, window: 24h, from: {tool: refund, value: args.amount}}
  mails: {type: count, from: {tool: [mail, sms]}}
  orders: {type: set, window: 1h, from: {hook: after_tool, tool: lookup, value: args.order}}
rules:
  - {id: big, tool: pay, when: args.amount > vars.limit, effect: deny, reason: too much}
  - {id: role, tool: delete_*, when: context.user.role == "customer", effect: deny}
  - {id: outside, tool: mail, when: '!args.to.all(a, a.matches(r"^[a-z]+@example\.com$"))', effect: ask}
  - {id: budget, tool: refund, when: state.refunded + args.amount > 500, effect: deny}
  - {id: many, tool: [mail, sms], when: state.mails >= 3, effect: deny}
  - {id: known, tool: ship, when: "!(args.order in state.orders)", effect: deny}
  - {id: cap, tool: search, when: args.limit > 20, effect: rewrite, set: {args.limit: 20}}
  - {id: push, tool: shell, when: shell(args.command).runs(vars.barred), effect: deny}
  - {id: cards, hook: after_tool, effect: rewrite, set: {result: 'redact(result, ["card", "email"])'}}
  - {id: word, hook: after_agent, when: text.contains("secret"), effect: deny, reason: withheld}
"""


@pytest.fixture
def diff(cli, write):
    def diff(old, new, *options):
        write(old, "old.yaml")
        write(new, "new.yaml")
        return cli("diff", "old.yaml", "new.yaml", *options)

    return diff


def rules(*conditions, effect="deny", **keys):
    return json.dumps(
        {
            "rules": [
                {"id": f"r{at}", "tool": "t", "when": when, "effect": effect} | keys
                for at, when in enumerate(conditions)
            ]
        }
    )


LOOSER = [
    ("5000", "50000", "`pay(amount=5001)` was denied, and is now allowed"),
    ('"customer"', '"Customer"', '{"role": "customer"}'),
    ("effect: ask", "effect: ask, mode: shadow", "was sent for approval, and is now allowed"),
    ("vars.limit, effect: deny", "vars.limit, effect: ask", "was denied, and is now sent for approval"),
    ("tool: pay", "tool: Pay", "`pay(amount=5001)`"),
    ("tool: delete_*", "tool: delete_*, except_tool: delete_draft", "`delete_draft()`"),
    ("[a-z]", "[a-z0-9]", "@example.com"),
    ("refunded", "spent", "`shop/refunded = 500`"),
    ("name: shop", "name: store", "`shop/refunded = 500`"),
    ("window: 24h", "window: 1h", "2h later"),
    ("from: {tool: [mail, sms]}", "from: {tool: mail}", "after 3 calls of `sms()`"),
    ("window: 1h", "window: 9h", "`ship("),
    ("args.limit: 20", "args.limit: 30", 'is now rewritten to `{"limit": 30}`'),
    ("limit > 20", "limit > 50", "`search(limit=21)`"),
    (", npm publish", "", '`shell(command="npm publish")`'),
    (', "email"', "", "ann@example.org"),
    ('"secret"', '"secrets"', '`after_agent(text="secret")`'),
]


@pytest.mark.parametrize(("before", "after", "shown"), LOOSER)
def test_a_loosening_is_shown_with_an_example_that_works_as_a_test(diff, cli, write, before, after, shown):
    code, output = diff(SHOP, SHOP.replace(before, after))
    assert (code, output.splitlines()[-1].split(":")[0]) == (1, "looser")
    assert shown in output
    tests = cli("diff", "old.yaml", "new.yaml", "--tests")[1]
    if after in ("spent", "name: store"):  # a test starts with no state, so it cannot show state being lost
        assert tests.startswith("tests: []\n  # No test shows this")
        return
    assert cli("test", write(tests, "old_test.yaml"))[0] == 0, tests
    assert cli("test", write(tests, "new_test.yaml"))[0] == 1, tests


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("5000", "500", "stricter"),
        ("> 500,", ">= 500,", "stricter"),
        ("[a-z]", "[a-y]", "stricter"),
        ("window: 24h", "window: 7d", "stricter"),
        ("limit > 20", "limit > 10", "stricter"),
        ("npm publish", "npm publish, ssh", "stricter"),
        ("name: shop", "name: shop\ndefault: deny", "stricter"),
        ("tool: delete_*", "tool: del*", "stricter"),
        ("args.amount > vars.limit", '"!(args.amount <= 5000.0)"', "same"),
        ("limit > 20", "limit >= 21 || args.limit > 20", "same"),
        ("git push, npm publish", "npm publish, git push", "same"),
        ("id: big", "id: large", "same"),
        ("too much", "far too much", "same"),
        ("rules:", "rules:\n  - {id: trial, effect: deny, mode: shadow}", "same"),
        ("reason: withheld", 'reason: "withheld: ${text}"', "unknown"),
    ],
)
def test_verdicts_on_single_edits(diff, before, after, verdict):
    code, output = diff(SHOP, SHOP.replace(before, after), "--json")
    assert (json.loads(output)["verdict"], code) == (verdict, verdict == "unknown")


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("args.n > 5", "has(args.n) && args.n > 5", "looser"),
        ("has(args.n) && args.n > 5", "args.?n.orValue(0) > 5", "same"),
        ("has(args.n)", "'n' in args", "same"),
        ("args.n > 5", "args.n >= 6", "looser"),
        ("args.n > 5 || args.n <= 5", "args.n == args.n", "looser"),
        ("args.n * 1.2 > 100", "args.n * 1.5 > 100", "stricter"),
        ("args.n in [1, 2]", "args.n == 2 || args.n == 1.0", "same"),
        ("args.s.startsWith('a')", "args.s.matches('^a')", "same"),
        ("args.s.glob('a*')", "args.s.glob(['a*', 'b?'])", "stricter"),
        ("args.s == 'rm'", "args.s.lowerAscii() == 'rm'", "stricter"),
        ("args.l.exists(x, x > 5)", "!args.l.all(y, y <= 5)", "same"),
        ("args.l.exists(x, x > 5)", "size(args.l.filter(x, x > 3)) > 0", "stricter"),
        ("args.l.exists(x, x > 5)", "args.l.all(x, x > 5)", "looser"),
        ("size(args.l) > 50", "size(args.l) > 60", "looser"),
        ("now.getHours() >= 18", "now.getHours() >= 20", "looser"),
        ("now.getHours() >= 18", "now.getHours() >= 17", "stricter"),
        ("sql(args.q).readOnly && args.n > 5", "args.n > 4 && sql(args.q).readOnly", "stricter"),
    ],
)
def test_conditions(diff, old, new, verdict):
    assert json.loads(diff(rules(old), rules(new), "--json")[1])["verdict"] == verdict


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("args.s.startsWith('a')", "(args.s + '').glob('a*')"),  # `glob` reads an `a` and an accent as one letter
        ("(args.s + '').glob('K')", "args.s + '' == 'K'"),  # and the kelvin sign as `K`
        ("args.s + '' == 'e\u0301'", "(args.s + '').glob('e?')"),
        ("args.s.matches('^a{01}$')", "args.s.matches('^a$')"),  # RE2 reads these braces as plain text
        ("!has(args.n) || args.n != null", "args.n != null"),  # a host's schema may give `n` the default null
        (
            "args.n > 0 && args.n < 1 && args.n * 1e308 < 4.95e-16",
            "args.n > 0 && args.n < 5e-324",
        ),  # the double 5e-324 is nearer to 4.94e-324
        ("args.n > 0 && 1e-40 / args.n > 2.01e283", "args.n > 0 && args.n < 5e-324"),
    ],
)
def test_a_loosening_on_rare_values_is_not_proved_away(diff, old, new):
    assert diff(rules(old), rules(new))[0] == 1


def test_a_function_tool_may_be_given_nan(diff, write):
    write("def t(n: float): ...\nTOOLS = [t]", "float_tools.py")
    assert diff(rules("args.n > 5 || args.n <= 5"), rules("args.n == args.n"), "--tools", "float_tools:TOOLS")[0] == 1


def test_a_longer_window_is_not_stricter_if_it_lets_more_people_approve(diff):
    policy = """
        name: p
        state: {calls: {type: count, window: 1h, from: {tool: other}}}
        rules: [{id: r, tool: t, effect: ask, approvers: {when: "state.calls > 3 || approver.role == 'admin'"}}]
    """
    assert diff(policy, policy.replace("1h", "9h"))[0] == 1


@pytest.mark.parametrize(
    "old",
    [
        "{id: a, hook: after_tool, effect: rewrite, set: {result: '\"hidden\"'}, when: 'true'}",
        "{id: a, hook: after_tool, effect: deny},"
        "{id: b, hook: after_tool, tool: t, effect: deny, respond: '${result}'}",
    ],
)
def test_a_new_denial_that_quotes_what_was_withheld_is_unknown(diff, old):
    new = "{id: c, hook: after_tool, effect: deny, respond: '${result}'}"
    assert "may now quote what is withheld" in diff(f"rules: [{old}]", f"rules: [{new}]")[1]


MANAGERS = {"when": "approver.role == 'manager' && approver.limit >= args.n", "count": 2}


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"count": 1}, '"role": "manager"'),
        ({"self": True}, '`context = {"user": {"id": '),
        ({"when": "approver.role in ['manager', 'clerk'] && approver.limit >= args.n"}, '"role": "clerk"'),
        ({"when": "approver.role == 'manager'"}, "can now be approved by just"),
        (None, 'can now be approved by just `{"id": "bob"}`'),
    ],
)
def test_weaker_approvers_are_a_loosening(diff, change, shown):
    old = rules("args.n > 5", effect="ask", approvers=MANAGERS)
    new = rules("args.n > 5", effect="ask", **({"approvers": MANAGERS | change} if change else {}))
    code, output = diff(old, new)
    assert (code, output.splitlines()[-1].split(":")[0]) == (1, "looser")
    assert shown in output
    code, output = diff(new, old)
    assert (code, "can no longer be approved" in output) == (0, True)


def test_an_ask_with_approvers_is_not_made_redundant_by_one_without(cli, write):
    both = "rules: [{id: a, effect: ask}, {id: b, when: args.n > 5, effect: ask, approvers: {count: 2}}]"
    assert cli("check", write(both), "--deep", "--strict")[0] == 0


def test_a_tracker_that_takes_over_its_values_is_the_same_tracker(diff):
    renamed = SHOP.replace("refunded", "spent")
    carried = renamed.replace("type: sum", "type: sum, renamed_from: refunded")
    assert diff(SHOP, carried)[1].startswith("same")
    assert diff(SHOP, SHOP.replace("name: shop", "name: store\nrenamed_from: shop"))[1].startswith("same")
    assert "2h later" in diff(SHOP, carried.replace("24h", "1h"))[1]
    for key in ("renamed_from: other", "start_empty: true"):
        assert "`shop/refunded = 500`" in diff(SHOP, renamed.replace("type: sum", f"type: sum, {key}"))[1]


def test_an_unchanged_rule_can_make_up_for_a_change(diff):
    assert diff(rules("args.n > 5", "args.n > 9"), rules("args.n > 5", "args.n > 99"))[1].startswith("same")
    assert "t(n=10)" in diff(rules("args.n > 20", "args.n > 9"), rules("args.n > 20", "args.n > 99"))[1]


def test_an_added_rewrite_can_let_a_call_through(diff):
    old = "default: deny\nrules:\n  - {id: small, when: args.n < 9, effect: allow}\n"
    code, output = diff(old, old + "  - {id: cap, when: args.n > 50, effect: rewrite, set: {args.n: 1}}\n")
    assert code == 1
    assert "was denied, and is now rewritten" in output


def test_with_tools_only_calls_that_fit_count(diff, write):
    schema = {"properties": {"n": {"type": "integer"}, "why": {"type": "string"}}, "required": ["n", "why"]}
    write(json.dumps([{"name": "t", "parameters": schema}]), "tools.json")
    assert diff(rules("args.n > 5"), rules("has(args.n) && args.n >= 6"), "--tools", "tools.json")[1].startswith("same")
    (example,) = json.loads(diff(rules("args.n > 5"), rules("args.n > 6"), "--tools", "tools.json", "--json")[1])[
        "examples"
    ]
    expected = {"hook": "before_tool", "tool": "t", "args": {"n": 6, "why": "a"}, "context": {}, "state": {}}
    expected |= {"old": "deny", "new": "allow", "rule": "new/r0", "line": 1}
    assert {key: example[key] for key in expected} == expected


def test_what_is_not_settled_is_unknown_and_named(diff, write):
    write("FUNCTIONS = {'trim': lambda value: True, 'risky': lambda value: True}", "own_functions.py")
    options = "--functions", "own_functions:FUNCTIONS"
    code, output = diff(rules("risky(args.n)"), rules("trim(args.n)"), *options)
    assert code == 1
    assert "unknown: new/r0\n  it depends on `risky`, `trim`" in output
    assert diff(rules("risky(args.n) && args.n > 5"), rules("risky(args.n) && args.n > 4"), *options)[0] == 0


def test_when_python_is_compared_by_its_text_and_vars(diff):
    policy = "vars: {limit: 5}\nrules: [{id: r, when_python: 'args.n > vars.limit', effect: deny, reason: a}]"
    assert diff(policy, policy.replace("reason: a", "reason: b"))[1].startswith("same")
    assert "looser" in diff(policy, policy.replace("5", "9"))[1]


def test_limits(diff, monkeypatch):
    code, output = diff(rules("args.n > 5"), rules("args.n > 4"), "--timeout", "0.000001s")
    assert code == 1
    assert "unknown: new/r0\n  the time limit was reached" in output
    monkeypatch.setattr(versions, "MAX_RULES", 1)
    code, output = diff(rules("args.n > 5"), rules("args.n > 4", "args.m > 4"))
    assert code == 2
    assert "more than 1 rules" in output


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: bytearray(2 * limits.MAX_SOLVER_BYTES), "needed more than 1,024 MiB"),
        (lambda: sum(range(10**12)), "took more than 0.1 s"),
        (lambda: time.sleep(60), "time limit was reached"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "the solver failed"),
    ],
)
def test_the_solver_is_stopped_at_each_limit(monkeypatch, work, message):
    monkeypatch.setattr(limits, "MAX_STEP_SECONDS", 0.1)
    assert limits.run_limited(lambda: [1], 30) == [1]
    with pytest.raises(limits.LimitError, match=message):
        limits.run_limited(work, 0.2 if "time limit" in message else 30)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("vars.l.exists(a, vars.l.exists(b, vars.l.exists(c, a + b + c < 0))) && args.m > 0", "translating it took"),
        ("args.s == vars.s", "more than 100,000 characters"),
    ],
)
def test_a_formula_that_is_too_large_is_unknown(diff, monkeypatch, condition, message):
    monkeypatch.setattr("guardrails.authoring.diff.smt.solver.MAX_STEP_SECONDS", 0.1)
    monkeypatch.setattr("guardrails.authoring.diff.questions.MAX_STEP_SECONDS", 0)
    variables = {"vars": {"l": list(range(100)), "s": "a" * 100_001}}
    old, new = (json.dumps(json.loads(rules(f"args.n > {n} || {condition}")) | variables) for n in (5, 4))
    assert message in diff(old, new)[1]


def test_markdown_keeps_values_as_text(diff):
    output = diff(rules("args.s == '`<b>\\n'"), rules("args.s == 'b'"), "--markdown")[1]
    assert output.startswith("### Policy change: looser")
    assert '`` t(s="`<b>\\n") `` was denied' in output


def test_a_git_revision_is_read_with_its_own_includes(cli, write, tmp_path, monkeypatch):
    (tmp_path / "policies").mkdir()
    write("include: [../common.yaml]", "policies/main.yaml")
    write(rules("args.n > 5"), "common.yaml")
    for command in ("init -q -b main", "add .", "-c user.name=a -c user.email=a@example.com commit -qm a"):
        subprocess.run(["git", *command.split()], check=True)
    assert cli("diff", "main:policies/", "policies/")[0] == 0
    write(rules("args.n > 6"), "common.yaml")
    assert "`t(n=6)` was denied" in cli("diff", "main:policies/", "policies/")[1]
    assert "has no policy at `rules`" in cli("diff", "main:rules", "policies")[1]
    assert "neither a file nor a git revision" in cli("diff", "other:policies", "policies")[1]
    assert cli("diff", "missing.yaml", "policies") == (2, "error: there is no file or folder `missing.yaml`\n")
    monkeypatch.chdir("policies")
    assert cli("diff", "main.yaml", "HEAD:./main.yaml")[1].splitlines()[-1].startswith("stricter")


def test_the_extra_is_named_when_it_is_missing(write):
    script = "import sys; sys.modules['cvc5'] = None; from guardrails.cli import main; sys.exit(main(sys.argv[1:]))"
    policy = write(SHOP)
    done = subprocess.run([sys.executable, "-c", script, "diff", policy, policy], capture_output=True, text=True)
    assert (done.returncode, '".[diff]"' in done.stderr) == (2, True)


def test_a_key_that_is_not_compared_matters_only_when_it_changes(diff):
    secret = SHOP.replace("type: set", "type: set, secret: true")
    assert diff(secret, secret.replace("5000", "500"))[0] == 0
    assert "`secret` is not compared" in diff(secret, SHOP)[1]


def choices(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return {each for inner in get_args(annotation) for each in choices(inner)}


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return [annotation]
    return [each for inner in get_args(annotation) for each in models_in(inner)]


def test_every_key_and_choice_of_a_policy_is_classified():
    """When this fails, teach the comparison what the new key means, or list it in `NOT_COMPARED`."""
    classes, found = [models.PolicyModel], set()
    for model in classes:
        for name, field in model.model_fields.items():
            if name not in schema_keys.NOT_COMPARED.get(model.__name__, ()):
                assert name in schema_keys.UNDERSTOOD.get(model.__name__, ()), f"{model.__name__}.{name}"
                classes += models_in(field.annotation)
                found |= choices(field.annotation) if name != "hook" else set()
    assert {each.__name__ for each in classes} == set(schema_keys.UNDERSTOOD)
    words = "allow deny ask rewrite enforce shadow allowed denied any count sum flag set text phrases"
    assert found == {1, *words.split()}


@pytest.mark.parametrize(
    ("model", "key"), [("RuleModel", "reason"), ("TrackerModel", "window"), ("PolicyModel", "vars")]
)
def test_a_key_that_is_not_understood_makes_a_change_unknown(diff, monkeypatch, model, key):
    monkeypatch.setitem(schema_keys.UNDERSTOOD, model, schema_keys.UNDERSTOOD[model] - {key})
    assert diff(SHOP, SHOP + "# a comment\n")[1].startswith("same")
    code, output = diff(SHOP, SHOP.replace("too much", "far too much"))
    assert code == 1
    assert f"`{key}` is not compared" in output


@pytest.mark.parametrize(
    ("policy", "warning"),
    [
        (rules("args.n > 9 && args.n < 5"), "`policy/r0` can never match"),
        (rules("args.s.lowerAscii() == 'DROP'"), "`policy/r0` can never match"),
        (
            rules("args.n > 9", "args.m > 1", "args.n > 5"),
            "`policy/r0` is redundant: whenever it applies, so does `policy/r2`\n",
        ),
        (rules("args.n > 5", "5 < args.n"), "`policy/r1` is redundant"),
        (rules("args.n > 5", "has(args.n) && args.n > 4"), None),
        (SHOP, None),
    ],
)
def test_deep_check(cli, write, policy, warning):
    assert cli("check", write(policy), "--strict")[0] == 0
    code, output = cli("check", "policy.yaml", "--deep", "--strict")
    assert (code, output.count("warning: ")) == (bool(warning), bool(warning))
    assert (warning or "ok") in output
