import pytest

POLICY = """
    name: p
    default: deny
    defs: {big: args.amount > 100}
    state: {spent: {type: sum, from: {tool: refund, value: args.amount}}}
    rules:
      - {id: budget, when: defs.big && state.spent + args.amount > 500, effect: deny}
      - {id: cap, when: args.amount > 300, effect: rewrite, set: {args.amount: 300}}
      - {id: known, tool: refund, effect: allow}
      - {id: quiet, hook: after_agent, when: text.contains('x'), effect: deny}
    """


@pytest.fixture
def guard(load):
    return load(POLICY, state="memory")


def test_shows_each_rule_its_values_the_state_and_the_steps(guard):
    guard.before_tool("refund", {"amount": 150}, session="s")
    text = str(guard.explain("refund", {"amount": 400}, session="s"))
    for line in (
        "p/budget (deny): matched",
        "      args.amount > 100  =>  true",
        "      state.spent + args.amount  =>  550",
        "p/budget (deny, after rewrites): not matched",
        "p/cap (rewrite): matched",
        'state p/spent for "s": 150',
        'rewrites changed `args` to {"amount": 300}',
        "the default is deny, and an allow rule lifts it",
        "deny, the strongest effect: denied by rule p/budget",
    ):
        assert line in text.splitlines()


def test_changes_no_state_and_logs_nothing(guard, home):
    assert guard.explain("refund", {"amount": 50}, session="s").decision.effect == "allow"
    assert (guard.state.entries(), (home / "decisions.jsonl").read_text()) == ([], "")


def test_explains_failures_and_other_hooks(guard):
    assert "args.amount  =>  error: `args.amount` is missing" in str(guard.explain("refund", {}, session="s"))
    assert guard.explain.after_agent("x").rules == guard.explain("x", hook="after_agent").rules != []
