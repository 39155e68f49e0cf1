"""State, approvals, reloading and the decorator, where two features meet."""

import functools
import itertools
import time
import uuid
from collections import UserDict
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, Json

from guardrails import Guard


def eventually(holds):
    for _ in range(200):
        if holds():
            return True
        time.sleep(0.05)
    return False


def test_a_tracker_that_only_serves_a_shadow_tracker_denies_nothing(load):
    guard = load("""
        name: trial
        state:
          seen: {type: set, from: {value: args.id}}
          repeats: {type: count, from: {when: args.id in state.seen}}
        rules:
          - {id: r, mode: shadow, when: state.repeats > 1, effect: deny}
    """)
    assert guard.before_tool("search", {}, session="s").effect == "allow"


def test_a_call_that_breaks_a_validator_counts_as_denied(load):
    def paint(colour: Annotated[str, AfterValidator(lambda name: {"red": "#f00"}[name])]): ...

    policy = """
        name: p
        state: {refused: {type: count, from: {outcome: denied}}}
        rules: [{id: r, when: state.refused > 3, effect: deny}]
    """
    guard = load(policy, tools=[paint])
    assert guard.before_tool("paint", {"colour": "blue"}, session="s").effect == "deny"
    assert guard.state.value("refused", "s") == 1


def test_a_call_that_is_stamped_with_the_time_can_be_approved(load):
    policy = "rules: [{id: a, effect: ask}, {id: b, effect: rewrite, set: {args.at: string(now)}}]"
    guard = load(policy, clock=itertools.count(1_800_000_000).__next__)
    question = guard.before_tool("pay", {})
    final = guard.resolve(question, True)
    assert (final.response, final.args) == (None, question.args)


def test_a_call_with_a_generated_default_is_asked_about_once(load):
    class Payment(BaseModel):
        key: uuid.UUID = Field(default_factory=uuid.uuid4)

    guard, shown = load("rules: [{id: a, effect: ask}]"), []

    @guard.tool(approver=lambda decision: shown.append(decision.args["payment"].key) or True)
    def pay(payment: Payment):
        return payment.key

    assert [pay({})] == shown


def test_watching_notices_the_fix_to_a_newly_included_file(write, recwarn):
    guard = Guard.load(write("rules: []"), watch=True)
    try:
        write("rules: [{id: r, efect: deny}]", "more.yaml")
        write("include: [more.yaml]")
        assert eventually(lambda: guard.reload_error)
        write("rules: [{id: r, effect: deny}]", "more.yaml")
        assert eventually(lambda: guard.before_tool("pay").effect == "deny")
    finally:
        guard.close()


def test_an_include_can_be_removed_together_with_its_file(write, recwarn):
    old = write("rules: []", "old.yaml")
    guard = Guard.load(write("include: [old.yaml]"))
    write("rules: [{id: r, effect: deny}]")
    old.unlink()
    assert guard.reload()


def test_keyword_arguments_reach_an_inner_decorator_as_keywords(load):
    def by_keyword(function):
        return functools.wraps(function)(lambda **keywords: function(**keywords))

    @load("rules: []").tool
    @by_keyword
    def pay(amount: int):
        return amount

    assert pay(amount=5) == 5


def test_a_guarded_function_gets_its_own_default_and_not_a_copy(load):
    shared = {}

    @load("rules: []").tool
    def look_up(cache: dict = shared):
        return cache is shared

    assert look_up() is True


def test_a_mapping_is_not_read_whole_for_each_item_of_a_loop(load):
    reads = itertools.count()

    class Prices(UserDict):
        def __getitem__(self, key):
            next(reads)
            return super().__getitem__(key)

    names = [str(number) for number in range(200)]
    guard = load("rules: [{id: r, effect: deny, when: 'args.names.exists(n, context.prices[n] > 5)'}]", audit=None)
    decision = guard.before_tool("buy", {"names": names}, context={"prices": Prices(dict.fromkeys(names, 1))})
    assert decision.effect == "allow"
    assert next(reads) <= 5 * len(names)


class Query(BaseModel, extra="forbid"):
    max_rows: int = Field(alias="maxRows")


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Annotated[int, AfterValidator(lambda dollars: dollars * 100)], 5),
        (set[int], [7, 15, 23]),
        (Query, {"maxRows": 5}),
        (Json[list[int]], "[7]"),
        (str, "echo $unreadable"),
    ],
    ids=["validator", "set", "alias", "json", "marker"],
)
def test_a_converted_call_can_be_approved_by_its_id(load, annotation, value):
    def act(given: annotation): ...

    guard = load("rules: [{id: r, effect: ask}]", tools=[act])
    question = guard.before_tool("act", {"given": value})
    final = guard.resolve(question.id, True)
    assert (final.effect, final.args) == ("allow", question.args)


def test_an_approval_is_not_charged_to_a_later_user_of_the_same_context(load):
    guard = load("name: p\nstate: {calls: {type: count, per: context.user, from: {}}}\nrules: [{id: r, effect: ask}]")
    context = {"user": "ann"}
    question = guard.before_tool("pay", {}, context=context)
    context["user"] = "bob"
    guard.resolve(question, True)
    assert guard.state.value("calls", "bob") == 0


def test_a_shadow_tracker_does_not_use_up_the_work_of_an_enforced_one(load):
    guard = load("""
        name: p
        state:
          costly: {type: count, from: {when: "args.ids.exists(a, args.ids.exists(b, a + b < 0))"}}
          cheap: {type: count, from: {when: "args.ids.exists(a, a > 2000)"}}
        rules:
          - {id: trial, mode: shadow, when: state.costly > 1, effect: deny}
          - {id: r, when: state.cheap > 5, effect: deny}
    """)
    assert guard.before_tool("find", {"ids": list(range(3000))}, session="s").effect == "allow"


def test_dividing_a_sum_keeps_the_fraction_or_is_reported(load):
    guard = load("""
        name: p
        state: {spent: {type: sum, from: {value: args.amount}}}
        rules: [{id: r, when: state.spent / 1000 > 0.5, effect: deny}]
    """)
    guard.before_tool("pay", {"amount": 900}, session="s")
    assert guard._index.policies.warnings or guard.before_tool("pay", {"amount": 1}, session="s").effect == "deny"


def test_an_empty_set_tracker_does_not_pass_for_true(load):
    guard = load("""
        name: p
        state: {seen: {type: set, from: {tool: find, value: args.id}}}
        rules: [{id: r, tool: pay, when_python: not state.seen, effect: deny}]
    """)
    assert guard.before_tool("pay", {}, session="s").effect == "deny"


def test_a_guard_with_other_policies_cannot_approve_a_question(load, write):
    question = load("name: payments\nrules: [{id: r, effect: ask}]").before_tool("pay", {"amount": 5})
    other = Guard.load(write("name: search\nrules: []", "search.yaml"))
    assert other.resolve(question.id, True).effect == "deny"
