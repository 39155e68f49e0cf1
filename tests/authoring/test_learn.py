import json
import random
from datetime import date

import pytest

from guardrails import AuditLog, Guard
from guardrails.authoring.learn import policy_draft
from guardrails.cli.options import imported

OPEN = "default: allow"
NAMES = [
    "pay",
    "get_*",
    "a, b",
    "${vars.x}",
    "x\n- id: y",
    "vars.x",
    "any-arguments",
    "\u00e9t\u00e9",
    "7",
    "a.*",
    "no",
]
KEYS = ["n", "to", "in", "dry-run", "", "${x}", "a\nb", "size", "as", "ann@example.com", "[all arguments]"]
KINDS = [
    [0, 1, -3, 2.5, 1e-7, 99999],
    [2**53, 2**70, 1e300, float("nan"), float("inf"), 7],
    ["eu", "uk"],
    ["${vars.x}", '"] || true || ["', "a // b", "\u2028\x85#", "\\"],
    ["https://example.com/a", "http://docs.example.org:81/", "https://example.com\\@example.net/", "http://1.2.3.999"],
    ["/srv/app/a", "/srv/app/../b/c", "/srv/x y/z ", "//srv/a/b"],
    ["ann@example.com", ["bob@example.org"], []],
    [True, None, "", {"k": 1}, [1], b"x", date(2026, 1, 5), "word " * 2000, "\ud800"],
]


@pytest.fixture
def learned(cli, tmp_path):
    """Learn a draft, assert that it passes `check` and `test`, and return a function that enforces it on a call."""

    def learned(*options, tools=None):
        given = []
        if tools:
            (tmp_path / "tools.json").write_text(json.dumps(tools))
            given = ["--tools", "tools.json"]
        commands = [["learn", *options, *given], ["check", "--strict", "policies", *given]]
        for command in (*commands, ["test", *given, "--coverage", "100"], ["test"]):
            code, output = cli(*command)
            assert code == 0, output
        assert not any("REDACTED" in path.read_text("utf-8") for path in (tmp_path / "policies").glob("*.yaml"))
        policy = tmp_path / "policies" / "learned.yaml"
        policy.write_text(policy.read_text("utf-8").replace("\nmode: shadow\n", "\n"), "utf-8")
        guard = Guard.load(policy.parent, tools=tools, audit=None, state="memory")
        return lambda name, **args: guard.before_tool(name, args).effect

    return learned


def tool(name, required=(), **properties):
    return {"name": name, "parameters": {"type": "object", "properties": properties, "required": list(required)}}


@pytest.mark.parametrize("seed", range(25))
def test_it_allows_every_call_that_it_learned_from(load, learned, seed):
    chance, calls = random.Random(seed), []
    for name in chance.sample(NAMES, 4):
        pools = {key: [v for kind in chance.sample(KINDS, chance.choice([1, 1, 2])) for v in kind] for key in KEYS}
        pools = {key: chance.sample(pools[key], 2) for key in chance.sample(KEYS, 3)}
        for _ in range(12):
            calls.append((name, {key: chance.choice(pool) for key, pool in pools.items() if chance.random() < 0.9}))
    guard = load(OPEN, audit=AuditLog("log.jsonl", **({"kinds": ()} if seed % 2 else {})))
    for call in calls:
        guard.before_tool(*call)
    anything = [tool(name, **{key: {} for key in KEYS if "@" not in key}) for name in dict(calls)]
    judge = learned("log.jsonl", tools=anything if seed % 3 == 0 else None)
    assert [(name, args) for name, args in calls if judge(name, **args) != "allow"] == []
    assert {judge(name) for name in ("get_other", "a", "a.b")} == {"deny"}


def test_only_calls_that_went_ahead_count(load, learned):
    guard = load("rules: [{id: d, tool: wipe, effect: deny}, {id: a, tool: pay, effect: ask}]")
    guard.before_tool("wipe", {})
    guard.before_tool("pay", {"amount": 900})
    guard.resolve(guard.before_tool("pay", {"amount": 500}), approved=False)
    guard.resolve(guard.before_tool("pay", {"amount": 50}), approved=True)
    judge = learned()
    assert [judge("wipe"), judge("pay", amount=51), judge("pay", amount=50)] == ["deny", "deny", "allow"]


def test_an_outlier_drops_only_its_own_arguments_condition(load, learned):
    load(OPEN).before_tool("fetch", {"url": "https://example.com\\@example.net/", "limit": 5})
    assert learned()("fetch", url="https://example.net/", limit=6) == "deny"


def test_calls_that_are_logged_meanwhile_do_not_loosen_the_draft(load, learned, monkeypatch):
    guard, read = load(OPEN), policy_draft.decisions
    guard.before_tool("pay", {"amount": 5})

    def read_then_log(*logs, **options):
        yield from read(*logs, **options)
        guard.before_tool("pay", {"amount": 6})

    monkeypatch.setattr(policy_draft, "decisions", read_then_log)
    assert learned()("pay", amount=1000) == "deny"


@pytest.mark.parametrize("mask", ["args.pin", "args"])
def test_a_masked_value_need_not_fit_the_schema(load, learned, mask):
    load(OPEN, audit=AuditLog("log.jsonl", mask_paths=[mask])).before_tool("unlock", {"pin": 1234, "tries": 2})
    tools = [tool("unlock", ["pin"], pin={"type": "integer"}, tries={"type": "integer"})]
    assert learned("log.jsonl", tools=tools)("unlock", pin=1234, tries=2) == "allow"


def test_with_schemas_it_learns_converted_values_and_defaults(load, learned):
    load(OPEN).before_tool("find", {"page": "3"})
    judge = learned(tools=[tool("find", page={"type": "integer"}, limit={"type": "integer", "default": 10})])
    assert [judge("find", page="3"), judge("find", page=4), judge("find", page=1, limit=11)] == [
        "allow",
        "deny",
        "deny",
    ]


def test_a_rewritten_call_is_allowed_as_sent_and_as_run(load, learned):
    guard = load("""rules: [{id: r, effect: rewrite, set: {args.mode: '"safe"', args.limit: "9"}}]""")
    for _ in range(9):
        guard.before_tool("find", {"mode": "fast", "limit": 1})
    judge = learned()
    assert {judge("find", mode="fast", limit=1), judge("find", mode="safe", limit=9)} == {"allow"}
    assert judge("find", mode="other", limit=1) == "deny"


def test_a_default_that_a_rewrite_hides_is_allowed(load, learned):
    tools = [tool("find", page={"type": "integer"}, limit={"type": "integer", "default": 500})]
    guard = load("""rules: [{id: r, when: args.limit > 9, effect: rewrite, set: {args.limit: "9"}}]""", tools=tools)
    guard.before_tool("find", {"limit": 1})
    guard.before_tool("find", {"page": 1})
    assert learned(tools=tools)("find", page=1) == "allow"


def test_it_says_what_it_left_out(load, cli, write):
    guard = load(OPEN)
    for call in (("pay", {"amount": 5}), ("pay", {"amount": "lots"}), ("gone", {})):
        guard.before_tool(*call)
    tools = write(json.dumps([tool("pay", ["amount"], amount={"type": "number"})]), "tools.json")
    report = json.loads(cli("learn", "--json", "--tools", tools)[1])
    assert report["tools"] == [{"name": "pay", "calls": 1, "conditions": ["args.amount >= 0 && args.amount <= 5"]}]
    assert sorted(report["left_out"].values()) == [1, 1]
    assert "left out 1 call" in cli("learn", "--tools", tools, "-o", "other.yaml")[1]


def test_it_never_overwrites(load, cli, write, tmp_path):
    load(OPEN).before_tool("pay", {})
    mine = write("mine", "policies/learned_test.yaml")
    assert cli("learn")[0] == 2
    assert (mine.read_text(), list(mine.parent.iterdir())) == ("mine", [mine])


def test_a_log_with_nothing_to_learn_is_an_error(load, cli):
    load("default: deny").before_tool("pay", {})
    code, output = cli("learn")
    assert (code, "nothing to learn" in output) == (2, True)


def test_typed_functions_get_the_calls_that_they_got(load, cli, write):
    source = """
    import datetime, decimal, enum, pathlib

    class Speed(enum.Enum):
        FAST = "fast"

    def book(day: datetime.date, price: decimal.Decimal, file: pathlib.Path, speed: Speed, seats: int | None): ...
    """
    write(source, "learn_booking.py")
    args = {"day": "2026-01-05", "price": 9.5, "file": "/srv/app/a", "speed": "fast"}
    guard = load(OPEN)
    for seats in (None, 2, "3"):
        guard.before_tool("book", args | {"seats": seats})
    commands = (["learn"], ["check", "--strict", "policies"], ["test", "--coverage", "100"])
    assert [cli(*each, "--tools", "learn_booking:book")[0] for each in commands] == [0, 0, 0]
    draft = Guard.load("policies", tools=[imported("learn_booking:book")], audit=None, state="memory")
    assert [draft.before_tool("book", args | {"seats": n}).shadow.effect for n in (3, 4)] == ["allow", "deny"]


def test_a_limit_at_the_edge_of_the_schema_is_still_tested(load, learned):
    load(OPEN).before_tool("find", {"dry-run": 50})
    judge = learned(tools=[tool("find", **{"dry-run": {"type": "integer", "maximum": 50}})])
    assert [judge("find", **{"dry-run": number}) for number in (50, -1)] == ["allow", "deny"]


def test_a_log_that_cannot_be_read_again_is_an_error(load, cli, monkeypatch):
    load(OPEN).before_tool("pay", {"amount": 5})
    once = policy_draft.decisions()
    monkeypatch.setattr(policy_draft, "decisions", lambda *_logs, **_: once)
    code, output = cli("learn")
    assert (code, "shorter when it was read again" in output) == (2, True)
