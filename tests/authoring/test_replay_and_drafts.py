import json
import random

import pytest

from guardrails import Guard
from support.shared import data_file

OPEN = "default: allow"
BUDGET = """
name: shop
state:
  spent: {type: sum, window: 1h, from: {tool: pay, value: args.amount}}
rules:
  - {id: budget, tool: pay, when: state.spent + args.amount > 100, effect: deny}
  - {id: big, tool: pay, when: args.amount > 40, effect: ask}
  - {id: cap, tool: find, when: args.amount > 20, effect: rewrite, set: {args.amount: "20"}}
"""


@pytest.fixture
def replayed(cli, write):
    def replayed(policy, *options):
        result = json.loads(cli("replay", "--json", "--policy", write(policy, "new.yaml"), *options)[1])
        return result["changed"], result["unknown"]

    return replayed


def test_the_same_policy_changes_nothing(load, replayed):
    chance, now = random.Random(1), [1e9]
    guard = load(BUDGET, state="memory", clock=lambda: now[0])
    for _ in range(400):
        now[0] += chance.randrange(400)
        args = {"amount": chance.randrange(60), "to": "ann@example.com"}
        decision = guard.before_tool(chance.choice(["pay", "find"]), args, session=chance.choice("ab"))
        if decision.effect == "ask" and chance.random() < 0.9:
            guard.resolve(decision, approved=chance.random() < 0.7)
    assert replayed(BUDGET) == (0, 0)
    assert replayed(BUDGET.replace('"20"', '"10"'))[0] > 0
    assert replayed(BUDGET.replace("> 100", "> 90"))[0] > 0


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("args.n > 1", (1, 0)),
        ("has(args.to)", (1, 0)),
        ("args.to == 'x'", (0, 1)),
        ("'x' in args.cc", (0, 1)),
        ("size(args.to) > 99", (0, 1)),
        ("size(sensitive(args, ['email'])) > 0", (0, 1)),
        ("size(emails(args.cc)) > 0", (0, 1)),
        ("strings(args).exists(s, s == 'x')", (0, 1)),
        ("args.to == 'x' && args.n > 5", (0, 0)),
        ("args.missing > 1", (1, 0)),
    ],
)
@pytest.mark.parametrize("typed", [False, True])
def test_only_a_decision_that_needs_a_masked_value_is_unknown(load, write, replayed, when, expected, typed):
    load(OPEN).before_tool("send", {"to": "ann@example.com", "cc": ["bob@example.com"], "n": 2})
    tools = [{"name": "send", "parameters": {"properties": {"to": {"type": "string"}}, "additionalProperties": True}}]
    options = ["--tools", write(json.dumps(tools), "tools.json")] * typed
    assert replayed(f'rules: [{{id: r, when: "{when}", effect: deny}}]', *options) == expected


@pytest.mark.parametrize(("hook", "unknown"), [("before_tool", 1), ("after_tool", 2)])
def test_uncertainty_passes_through_a_tracker(load, replayed, hook, unknown):
    guard = load(OPEN)
    guard.before_tool("look", {"who": "ann@example.com"}, session="a")
    for session in "ab":
        guard.before_tool("send", {"who": "x"}, session=session)
    policy = f"""
    name: p
    state: {{seen: {{type: set, from: {{hook: {hook}, tool: look, value: args.who}}}}}}
    rules: [{{id: r, tool: send, when: args.who in state.seen, effect: deny}}]
    """
    assert replayed(policy) == (0, unknown)


def test_a_logged_decision_becomes_a_test(load, cli, write):
    decision = load(BUDGET).before_tool("pay", {"amount": 50, "to": "ann@example.com"}, session="s")
    write("tests:" + cli("replay", "--to-test", decision.id[:8])[1], "policy_test.yaml")
    assert cli("test")[1].startswith("1 passed;")


def test_a_draft_allows_what_it_saw_and_keeps_logged_text_as_data(load, cli, tmp_path):
    odd = ['a"]) || true || (["', "x\n- id: y", "${vars.x} # *", "\u2028\x1b[2J\U0001f600", "no", "in"]
    calls = [(name, {name: name}) for name in odd] * 3 + [
        ("fetch", {"url": "https://docs.example.com/a", "limit": 5}),
        ("fetch", {"url": "https://example.org/b", "limit": None}),
        ("read", {"path": "/srv/app/a/b.txt", "to": "ann@example.com", "boost": float("nan")}),
    ]
    guard = load(OPEN)
    for call in calls:
        guard.before_tool(*call)
    assert [cli(*each)[0] for each in (["learn"], ["check", "policies"], ["test", "--coverage", "100"])] == [0, 0, 0]
    written = "".join(path.read_text("utf-8") for path in (tmp_path / "policies").glob("*.yaml"))
    assert ("REDACTED" in written, "ann@" in written) == (False, False)
    learned = Guard.load("policies", audit=None)
    assert {learned.before_tool(*call).shadow.effect for call in calls} == {"allow"}
    others = [("fetch", {"url": "https://example.net/"}), ("read", {"path": "/srv/app/../x"}), ("new", {})]
    others += [(name, {name: "other"}) for name in odd]
    assert {learned.before_tool(*call).shadow.effect for call in others} == {"deny"}


@pytest.mark.parametrize("suite", [None, "workspace", "banking", "slack"])
def test_init_writes_what_passes_and_never_overwrites(cli, tmp_path, suite):
    tools = ["--tools", f"{data_file('agentdojo-tools.json')}#{suite}"] if suite else []
    commands = (["init"], ["check", "policies"], ["test", "--coverage", "100"])
    assert [cli(*each, *tools)[0] for each in commands] == [0, 0, 0]
    (tmp_path / "policies" / "policy.yaml").unlink()
    assert cli("init")[0] == 2
    assert not (tmp_path / "policies" / "policy.yaml").exists()
