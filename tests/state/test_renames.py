"""Edits to a policy that would strand its stored values."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from guardrails import Guard, PolicyError, PolicyWarning

POLICY = """
    name: shop
    state:
      spent: {type: sum, per: context.user, from: {tool: pay, value: args.amount}}
    rules:
      - {id: budget, tool: pay, when: state.spent + args.amount > 500, effect: deny, reason: over}
"""
NEW_TRACKER, NEW_POLICY = POLICY.replace("spent", "paid"), POLICY.replace("shop", "store")
UNRELATED = NEW_TRACKER.replace("type: sum,", "type: sum, start_empty: true,")
RENAMES = [NEW_TRACKER, NEW_POLICY, NEW_TRACKER.replace("shop", "store")]


def pay(guard, amount=500, user="ann"):
    return guard.before_tool("pay", {"amount": amount}, context={"user": user}).reason or "paid"


def carried(policy, old="shop/spent"):
    return policy.replace("type: sum,", f"type: sum, renamed_from: {old},")


@pytest.mark.parametrize("renamed", RENAMES, ids=["tracker", "policy", "both"])
def test_a_rename_is_refused_until_it_is_declared(load, store, renamed):
    old = load(POLICY, state=store)
    pay(old)
    for _ in range(2):
        with pytest.raises(PolicyError, match="add `renamed_from: shop/spent`"):
            load(renamed, state=store)
    assert pay(old) == "over"
    assert pay(load(carried(renamed), state=store)) == "over"
    assert pay(load(renamed, state=store)) == "over"
    assert "was renamed to" in pay(old)
    with pytest.raises(PolicyError, match="was renamed to"):
        load(POLICY, state=store)


def test_a_rename_can_be_undone_and_spelt_briefly(load):
    pay(load(POLICY))
    assert pay(load(carried(NEW_TRACKER, "spent"))) == "over"
    assert pay(load(carried(POLICY, "paid"))) == "over"
    assert pay(load(NEW_POLICY + "    renamed_from: shop")) == "over"


def test_a_reload_keeps_the_old_policy(load, write):
    guard = load(POLICY, state="memory")
    pay(guard)
    write(NEW_TRACKER)
    with pytest.warns(PolicyWarning, match="renamed_from"):
        assert not guard.reload()
    write(carried(NEW_TRACKER))
    assert guard.reload()
    assert pay(guard) == "over"


def test_a_policy_renamed_with_its_file_is_refused(write):
    path = write(POLICY, "shop.yaml")
    pay(Guard.load(path))
    path.unlink()
    with pytest.raises(PolicyError, match="renamed_from"):
        Guard.load(write(NEW_POLICY, "store.yaml"))


def test_other_policies_in_the_store_are_not_taken_for_renames(write, store):
    others = [POLICY, NEW_POLICY, NEW_TRACKER.replace("args.amount}", "args.amount + 0}")]
    paths = [write(policy, f"{number}.yaml") for number, policy in enumerate(others)]
    assert [pay(Guard.load(path, state=store)) for path in paths * 2] == ["paid"] * 3 + ["over"] * 3


def test_a_pack_may_have_another_name_in_another_policy(write):
    for name in ("a", "b"):
        guard = Guard.load(write(f"include: [{{use: 'pack:loops', as: {name}}}]", f"for-{name}.yaml"))
        assert guard.before_tool("x", {}, session="s").effect == "allow"


def test_a_new_tracker_may_start_empty(load):
    pay(load(POLICY))
    assert pay(load(UNRELATED)) == "paid"


def test_nothing_is_stranded_once_the_window_has_passed(load, clock):
    pay(load(POLICY.replace("sum,", "sum, window: 1h,"), clock=clock))
    clock.now += 3600
    assert pay(load(NEW_TRACKER, clock=clock)) == "paid"


def test_values_are_not_carried_into_a_tracker_that_cannot_take_them(load):
    pay(load(POLICY))
    with pytest.raises(PolicyError, match="its `type` or `per` differs"):
        load(carried(NEW_TRACKER).replace("context.user", "session"))
    pay(load(UNRELATED))
    with pytest.raises(PolicyError, match="both have stored values"):
        load(carried(NEW_TRACKER))
    assert pay(load(POLICY)) == "over"


def test_replicas_carry_values_over_together(load, write, shared_location):
    old = load(POLICY, state=shared_location, audit=None)
    for user in range(1, 451):
        pay(old, user=user)
    path = write(carried(NEW_TRACKER))
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda _: len(Guard.load(path, state=shared_location).state.entries("paid")), range(4))
    assert list(counts) == [450] * 4


@pytest.mark.parametrize("per", ["(context.user)", "'((context)[\"user\"])'"])
def test_another_spelling_of_per_shares_the_values(load, store, per):
    old = load(POLICY, state=store)
    pay(old)
    new = load(POLICY.replace("context.user", per), state=store)
    assert [pay(new), pay(new, user="bob"), pay(old, user="bob")] == ["over", "paid", "over"]
    assert pay(load(carried(NEW_TRACKER).replace("context.user", per), state=store)) == "over"


def test_a_changed_def_behind_per_is_refused(load):
    policy = POLICY.replace("context.user", "defs.who") + "    defs: {who: defs.user, user: context.user}"
    pay(load(policy))
    assert pay(load(policy.replace("context.user", "(context.user)"))) == "over"
    with pytest.raises(PolicyError, match="per a def that has changed"):
        load(policy.replace("context.user", "session"))
