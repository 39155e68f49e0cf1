import json
import random
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel

from guardrails import AuditLog, Guard
from guardrails.cli import main
from guardrails.host import Caller, GuardBinding, ToolCall, run_sync

OPEN = "default: allow"
ANN, BOB = "ann@example.com", "bob@example.com"
SPARE = "\n  - {id: spare, tool: unused, effect: deny}\n"
COUNTED = """
name: shop
state:
  calls: {type: count, per: "%s", window: 1h, from: {tool: pay}}
rules:
  - {id: two, tool: pay, when: state.calls >= 2, effect: deny}"""
EVERYTHING = """
name: shop
state:
  spent: {type: sum, per: context.user.id, window: 1h, from: {tool: pay, value: args.amount}}
  refused: {type: count, window: 20m, from: {outcome: denied}}
  tried: {type: count, window: 10m, from: {outcome: any}}
  found: {type: flag, window: 30m, from: {hook: after_tool, tool: find}}
  broke: {type: flag, from: {hook: on_model_error}}
rules:
  - {id: budget, tool: pay, when: state.spent + args.amount > 100, effect: deny}
  - {id: big, tool: pay, when: args.amount > 30 || !state.found, effect: ask}
  - {id: locked, when: state.refused > 2 || state.tried > 5 || state.broke, effect: deny}
  - {id: stamp, tool: pay, when: args.amount > 45, effect: rewrite, set: {args.note: string(now)}}
  - {id: cap, tool: find, when: args.limit > 20, effect: rewrite, set: {args.limit: "20"}}
  - {id: noted, tool: find, when: has(args.note), effect: deny}
  - {id: euros, tool: pay, when: args.currency != 'EUR', effect: deny}
"""


class Item(BaseModel):
    count: int


def pay(amount: int, currency: str = "EUR", note: str | None = None): ...
def find(limit: int, note: str | None = None): ...
def order(items: list[Item], limit: int = 5, rush: bool = False): ...
def book(when: datetime, day: date, stay: timedelta, price: Decimal, file: Path, tags: set[str]): ...


@pytest.fixture
def replayed(cli, write):
    def replayed(policy, *options):
        code, output = cli("replay", "--json", "--policy", write(policy), *options)
        result = json.loads(output)
        assert code == bool(result["changed"])
        return result["changed"], result["unknown"]

    return replayed


@pytest.mark.parametrize("seed", range(4))
def test_a_log_written_with_schemas_replays_unchanged_without_them(load, replayed, seed):
    chance, now, waiting, effects = random.Random(seed), [1e9], [], set()
    guard = load(EVERYTHING, tools=[pay, find], state="memory", clock=lambda: now[0])
    for _ in range(400):
        now[0] += chance.randrange(150)
        who = {"session": chance.choice([ANN, BOB, "s"]), "context": {"user": {"id": chance.choice([ANN, BOB, 7])}}}
        amount = chance.choice([chance.randrange(60)] * 8 + ["many"])
        decision = guard.before_tool("pay", {"amount": str(amount)}, **who)
        waiting += [decision] * (decision.effect == "ask")
        if chance.random() < 0.3:
            search = guard.before_tool("find", {"limit": amount}, **who)
            if search.response is None:
                guard.after_tool("find", search.args, ["a row"], **who)
        if waiting and chance.random() < 0.3:
            decision = guard.resolve(waiting.pop(chance.randrange(len(waiting))), chance.random() < 0.7)
        if chance.random() < 0.03:
            guard.state.reset("spent", *chance.choice([(), (7,)]))
        effects.add(decision.effect)
    assert effects == {"allow", "rewrite", "ask", "deny"}
    assert replayed(EVERYTHING) == (0, 0)


@pytest.mark.parametrize("per", ["session", "context.user.id", "[session, tool.name]", "context.user"])
def test_a_pseudonym_serves_as_a_key(load, replayed, per):
    guard = load(OPEN)
    for who in (ANN, BOB, ANN, ANN, BOB):
        guard.before_tool("pay", session=who, context={"user": {"id": who}})
    assert replayed(COUNTED % per) == (1, 0)


def test_a_pseudonym_is_not_the_name_it_stands_for(load, replayed):
    load(OPEN).before_tool("pay", session=ANN)
    assert replayed("rules: [{id: r, when: \"session.endsWith('.com')\", effect: deny}]") == (0, 1)


@pytest.mark.parametrize(("who", "paths"), [(ANN, []), ("ann", ["session"])])
def test_a_reset_that_cannot_be_matched_to_a_pseudonym_leaves_uncertainty_for_one_window(load, replayed, who, paths):
    now, policy = [1e9], COUNTED % "session"
    guard = load(policy, audit=AuditLog(mask_paths=paths), clock=lambda: now[0])
    for _ in range(2):
        guard.before_tool("pay", session=who)
    guard.state.reset("calls", who)
    for wait in (0, 3700):
        now[0] += wait
        assert guard.before_tool("pay", session=who).effect == "allow"
    assert replayed(policy) == (0, 1)


@pytest.mark.parametrize("key", ["7", "--all"])
def test_a_reset_from_the_command_line_is_replayed(load, cli, replayed, key):
    guard = load(COUNTED % "session")
    for _ in range(2):
        guard.before_tool("pay", session=7)
    assert cli("state", "reset", "shop/calls", key)[0] == 0
    assert guard.before_tool("pay", session=7).effect == "allow"
    assert replayed(COUNTED % "session") == (0, 0)


def test_a_reset_ends_uncertainty(load, replayed):
    policy = """
    name: p
    state: {seen: {type: set, from: {tool: look, value: args.who}}}
    rules: [{id: r, tool: send, when: size(state.seen) > 0, effect: deny}]
    """
    guard = load(policy)
    guard.before_tool("look", {"who": ANN}, session="s")
    guard.before_tool("send", session="s")
    guard.state.reset("seen", "s")
    guard.before_tool("send", session="s")
    assert replayed(policy) == (0, 1)


@pytest.mark.parametrize(
    "when",
    [
        "args.when > timestamp('2026-01-01T00:00:00Z')",
        "args.day > timestamp('2026-01-01T00:00:00Z')",
        "args.stay > duration('1h')",
        "args.price > 1",
        "args.file == '/srv/a'",
        "'a' in args.tags",
    ],
)
def test_converted_values_are_read_as_the_rules_read_them(load, replayed, when):
    args = {"when": "2026-02-01T09:00:00Z", "day": "2026-02-01", "stay": "PT2H", "price": "1.50", "file": "/srv/a"}
    load(OPEN, tools=[book]).before_tool("book", args | {"tags": ["a"]})
    assert replayed(f'rules: [{{id: r, when: "{when}", effect: deny}}]') == (1, 0)


@pytest.mark.parametrize("when", ["args.items[0].count > 5", "!has(args.rush)"])
def test_conversion_is_not_guessed_from_a_rewritten_call(load, replayed, when):
    policy = f"""rules:
  - {{id: cap, when: args.limit > 20, effect: rewrite, set: {{args.limit: "20"}}}}
  - {{id: r, when: "{when}", effect: deny}}"""
    assert load(policy, tools=[order]).before_tool("order", {"items": [{"count": "2"}], "limit": 50}).changed
    assert (replayed(policy), replayed(policy + SPARE)) == ((0, 0), (0, 1))


def test_rewrites_to_values_that_were_masked_are_not_taken_to_be_alike(load, replayed):
    policy = "rules:\n  - {id: r, effect: rewrite, set: {args.bcc: \"'%s'\"}}"
    load(policy % ANN).before_tool("send", {"bcc": "x"})
    assert (replayed(policy % ANN), replayed(policy % BOB)) == ((0, 0), (0, 1))


def test_a_masked_value_that_a_rewrite_leaves_alone_makes_no_difference(load, replayed):
    policy = "rules:\n  - {id: r, when: '!has(args.limit)', effect: rewrite, set: {args.limit: '5'}}"
    load(policy).before_tool("send", {"to": ANN})
    assert (replayed(policy + SPARE), replayed(policy.replace("5", "6"))) == ((0, 0), (1, 0))


@pytest.mark.parametrize("args", [{ANN: 1}, {f"k{number}": number for number in range(3000)}])
def test_unrecorded_arguments_matter_only_to_rules_that_read_them(load, replayed, args):
    load(OPEN).before_tool("send", args)
    assert replayed("rules: [{id: r, tool: send, effect: deny}]") == (1, 0)
    assert replayed("rules: [{id: r, when: has(args.k2999), effect: deny}]") == (0, 1)


def test_an_approval_that_the_guard_rejected_stays_rejected(load, replayed):
    policy = "rules: [{id: r, effect: ask}]"
    guard = load(policy)
    question = guard.before_tool("pay", args := {"amount": 1})
    args["amount"] = 2
    assert guard.resolve(question, True).effect == "deny"
    assert replayed(policy) == (0, 0)


def test_the_result_of_a_call_that_would_be_refused_is_left_out(load, replayed):
    policy = """name: p
state: {read: {type: flag, from: {hook: after_tool, tool: fetch}}}
rules:
  - {id: r, tool: send, when: state.read, effect: deny}"""
    guard = load(policy)
    guard.before_tool("fetch", session="s")
    guard.after_tool("fetch", {}, "a page", session="s")
    assert guard.before_tool("send", session="s").effect == "deny"
    assert replayed(policy + "\n  - {id: no, tool: fetch, effect: deny}") == (2, 0)


def test_shadow_rules_count_when_asked_to(load, replayed):
    policy = "rules: [{id: r, effect: deny, mode: shadow}]"
    load(policy).before_tool("pay")
    assert (replayed(policy), replayed(policy, "--enforce")) == ((0, 0), (1, 0))


def test_unknown_decisions_fail_the_command_when_asked_to(load, cli, write):
    load(OPEN).before_tool("send", {"to": ANN})
    command = ("replay", "--policy", write("rules: [{id: r, when: args.to == 'x', effect: deny}]"))
    assert (cli(*command)[0], cli(*command, "--fail-on-unknown")[0]) == (0, 1)


def test_logged_text_stays_text_and_no_file_is_touched(write, cli, home):
    odd = "\x1b[2J\u202e\n- x: ${y} # *"
    guard = Guard.load(write(COUNTED % "session"))
    decision = guard.before_tool(odd, {odd: odd}, session=odd)
    guard.close()
    before = {path: path.read_bytes() for path in home.iterdir()}
    code, output = cli("replay", "--policy", write("default: deny", "new.yaml"))
    case = cli("replay", "--to-test", decision.id[:6])[1]
    write("tests:" + case, "policy_test.yaml")
    assert (code, (output + case).replace("\n", "").isprintable(), cli("test")[0]) == (1, True, 0)
    assert {path: path.read_bytes() for path in home.iterdir()} == before


@pytest.mark.parametrize(
    "arguments",
    [["none.jsonl", "-p", "policy.yaml"], ["policy.yaml", "-p", "policy.yaml"], ["-p", "x"], ["--to-test", "z"]],
)
def test_what_cannot_run_exits_with_2(load, cli, arguments):
    load(OPEN).before_tool("pay")
    assert cli("replay", *arguments)[0] == 2


def test_an_allow_rule_is_not_named_as_the_cause_of_a_denial(load, cli, write):
    load(OPEN).before_tool("pay")
    output = cli("replay", "-p", write("rules: [{id: a, effect: allow}, {id: d, effect: deny}]", "new.yaml"))[1]
    assert output.startswith("new/d: 1 allow -> deny\n")
    assert output.endswith("1 decision: 1 would change, 0 unknown\n")


def test_tool_schemas_determine_what_a_rewritten_call_was_converted_to(load, replayed):
    policy = "rules:\n  - {id: cap, when: args.limit > 20, effect: rewrite, set: {args.limit: '20'}}"
    load(policy, tools=[find]).before_tool("find", {"limit": "50"})
    assert (replayed(policy), replayed(policy, "--tools", f"{__name__}:find")) == ((0, 1), (0, 0))


def test_a_part_of_a_result_is_not_counted_as_a_result(load, write, home, capsys):
    policy = """
        name: p
        state: {results: {type: count, from: {hook: after_tool}}}
        rules: [{id: r, when: state.results >= 2, effect: deny}]
        """
    guard = load(policy)
    guard.after_tool("find", {}, "text", session="s")
    run_sync(ToolCall(GuardBinding(guard, is_async=False), Caller("s"), "find", {}).after_part("artifact"))
    assert guard.before_tool("find", session="s").effect == "allow"
    assert main(["replay", str(home / "decisions.jsonl"), "--policy", str(write(policy))]) == 0
    assert "0 would change, 0 unknown" in capsys.readouterr().out
