"""An answer is valid only once, before it expires, and for the call that was asked about."""

import io
import json

import pytest

from guardrails import terminal_approver

POLICY = """
    name: p
    state:
      spent: {type: sum, from: {tool: pay, value: args.amount}}
    rules:
      - {id: big, tool: pay, when: args.amount > 100, effect: ask, reason: a large payment}
      - {id: budget, tool: pay, when: state.spent + args.amount > 500, effect: deny, reason: spent}
"""


@pytest.fixture
def guard(load, location, clock):
    return load(POLICY, state=location, clock=clock, question_ttl=60)


def pay(guard, amount=200):
    return guard.before_tool("pay", {"amount": amount}, session="s")


def approve(guard, question):
    return guard.resolve(question, approved=True, by="ann")


def spent(guard):
    return sum(entry.value for entry in guard.state.entries())


def test_a_question_is_listed_and_spends_nothing_until_it_is_approved(guard):
    asked = pay(guard)
    assert (asked.effect, asked.response["status"], spent(guard)) == ("ask", "refused", 0)
    [question] = guard.questions()
    assert (question.id, question.tool, question.args, question.session) == (asked.id, "pay", {"amount": 200}, "s")
    assert (question.rules, question.reason) == (["p/big"], "a large payment")
    final = approve(guard, asked)
    assert (final.effect, final.args, spent(guard), guard.questions()) == ("allow", {"amount": 200}, 200, [])


def test_ten_open_questions_cannot_together_overspend(guard):
    questions = [pay(guard) for _ in range(10)]
    assert [approve(guard, question).effect for question in questions] == ["allow"] * 2 + ["deny"] * 8
    assert spent(guard) == 400


@pytest.mark.parametrize("first", [True, False])
def test_an_answer_cannot_be_used_twice_or_changed(guard, first):
    asked = pay(guard)
    assert guard.resolve(asked, approved=first, by="ann").effect == ("allow" if first else "deny")
    assert approve(guard, asked).effect == approve(guard, asked.id).effect == "deny"
    assert spent(guard) == 200 * first


def test_an_answer_cannot_be_used_after_expiry(guard, clock):
    asked = pay(guard)
    clock.now += 60
    assert approve(guard, asked).effect == "deny"
    assert spent(guard) == 0


def test_an_answer_cannot_be_used_for_other_arguments(guard):
    args = {"amount": 200}
    first, second = (guard.before_tool("pay", args, session="s") for _ in range(2))
    args["amount"] = 499
    assert approve(guard, first).reason == "the answer was given for another call"
    final = approve(guard, second.id)
    assert (final.effect, final.args, spent(guard)) == ("allow", {"amount": 200}, 200)
    assert pay(guard).effect == "ask"


def test_only_a_question_can_be_approved(guard):
    others = ["", "unknown", "\ud800", "x" * 10_000, pay(guard, 1), pay(guard, 501)]
    assert {approve(guard, other).effect for other in others} == {"deny"}


def test_another_guard_on_the_same_store_can_answer(load, shared_location):
    asked = pay(load(POLICY, state=shared_location))
    assert approve(load(POLICY, state=shared_location), asked.id).args == {"amount": 200}


def test_an_ask_rule_that_did_not_match_before_asks_anew(load):
    guard = load(POLICY + "      - {id: second, tool: pay, when: state.spent > 0, effect: ask}\n")
    first, second = pay(guard), pay(guard)
    approve(guard, first)
    again = approve(guard, second)
    assert (again.effect, spent(guard)) == ("ask", 200)
    assert [question.id for question in guard.questions()] == [again.id] != [second.id]
    assert approve(guard, again).effect == "allow"


def test_the_question_the_answer_and_who_gave_it_are_logged(load, home):
    guard = load(POLICY)
    asked = pay(guard)
    approve(guard, asked)
    *_, question, answer = map(json.loads, (home / "decisions.jsonl").read_text().splitlines())
    assert (question["id"], question["effect"], answer["effect"]) == (asked.id, "ask", "allow")
    assert answer["answer"] == {"question": asked.id, "approved": True, "by": "ann"}


@pytest.mark.parametrize(("typed", "runs"), [("y\n", True), ("\n", False), ("", False)])
def test_the_terminal_prompt_shows_the_reason_and_the_exact_arguments(load, monkeypatch, capsys, typed, runs):
    @load(POLICY).tool(approver=terminal_approver, session="s")
    def pay(amount: int, memo: str):
        return "paid"

    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert (pay(200, "a\x1b[2Jb") == "paid") is runs
    shown = capsys.readouterr().err
    assert all(part in shown for part in ("a large payment", "amount = 200", r"a\x1b[2Jb"))


def test_with_nobody_to_ask_the_call_is_refused_and_the_reason_says_so(load):
    guard = load(POLICY)

    @guard.tool(session="s")
    def pay(amount: int):
        return "paid"

    assert "nobody to ask" in pay(200)["reason"]
    assert guard.questions() == []
