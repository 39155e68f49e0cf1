"""Which events a tracker counts."""

import pytest

POLICY = """
    name: p
    state:
      allowed: {type: count, from: {outcome: allowed}}
      denied: {type: count, from: {outcome: denied}}
      any: {type: count, from: {outcome: any}}
      spent: {type: sum, from: {value: args.n}}
    rules:
      - {id: stop, when: args.n == 1, effect: deny}
      - {id: check, when: args.n == 2, effect: ask}
      - {id: cap, when: args.n == 30, effect: rewrite, set: {args.n: 3}}
      - {id: cached, when: args.n == 4, effect: rewrite, respond: done}
    """


@pytest.mark.parametrize(
    ("n", "answer", "allowed", "denied", "spent"),
    [
        (5, None, 1, 0, 5),
        (1, None, 0, 1, 0),
        (2, None, 0, 0, 0),
        (2, True, 1, 0, 2),
        (2, False, 0, 1, 0),
        (30, None, 1, 0, 3),
        (4, None, 0, 0, 0),
        (-5, None, 0, 1, 0),
    ],
    ids=["allowed", "denied", "waiting", "approved", "declined", "rewritten", "substituted", "an update fails"],
)
def test_a_call_counts_once_by_its_outcome_and_with_its_final_values(load, n, answer, allowed, denied, spent):
    guard = load(POLICY, state="memory")
    decision = guard.before_tool("t", {"n": n}, session="s")
    if answer is not None:
        guard.resolve(decision, approved=answer)
    counts = [guard.state.value(name, "s") for name in ("allowed", "denied", "any", "spent")]
    assert counts == [allowed, denied, 1, spent]
