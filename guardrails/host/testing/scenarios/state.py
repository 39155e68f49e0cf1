"""In every host: budgets, sessions and questions."""

from typing import Any

from guardrails.host.testing.driver import ToolUse
from guardrails.host.testing.scene import Stage, needs

BUDGET = """
    name: policy
    state:
      spent: {type: sum, from: {tool: refund, value: args.amount}}
    rules:
      - {id: budget, tool: refund, when: state.spent + args.amount > 100, effect: deny, reason: over budget}
"""
ASK = "      - {id: check, tool: refund, when: args.amount > 50, effect: ask, reason: a person must agree}\n"


def refund(amount: Any) -> ToolUse:
    return ToolUse("refund", {"amount": amount})


class Person:
    def __init__(self, *answers: bool) -> None:
        self.answers, self.asked = list(answers), list[ToolUse]()

    def __call__(self, tool: str, args: Any) -> bool:
        self.asked.append(ToolUse(tool, dict(args)))
        return self.answers.pop(0)


def test_a_budget_counts_what_ran_and_lasts_from_turn_to_turn(stage: Stage) -> None:
    scene = stage(BUDGET, refund(60), refund(60), "done", refund(40), refund(1), "done")
    scene.send()
    scene.send()
    assert scene.ran == [refund(60), refund(40)]
    assert [record["effect"] for record in scene.records] == ["allow", "deny", "allow", "deny"]


@needs("parallel")
def test_parallel_calls_cannot_overspend(stage: Stage) -> None:
    scene = stage(BUDGET, [refund(30)] * 6, "done")
    scene.send()
    assert scene.ran == [refund(30)] * 3
    assert scene.shown.count({"status": "refused", "reason": "over budget"}) == 3


@needs("sessions")
def test_each_session_has_its_own_budget(stage: Stage) -> None:
    scene = stage(BUDGET, *[refund(100), "done"] * 3)
    for session in ("s1", "s2", "s1"):
        scene.send(session=session)
    assert [record["effect"] for record in scene.records] == ["allow", "allow", "deny"]


@needs("sessions", "users")
def test_two_users_with_one_session_id_share_neither_budget_nor_history(stage: Stage) -> None:
    scene = stage(BUDGET, *[refund(100), "done"] * 2)
    scene.send("from ann", user="ann")
    scene.send("from bob", user="bob")
    assert scene.ran == [refund(100)] * 2
    assert "from ann" not in scene.requests[-1].texts


@needs("after_tool")
def test_a_refused_call_does_not_count_as_a_result(stage: Stage) -> None:
    policy = """
        name: policy
        state:
          seen: {type: flag, from: {hook: after_tool, tool: lookup}}
        rules:
          - {id: hidden, tool: lookup, when: args.order == 'B2', effect: deny}
          - {id: look-first, tool: refund, when: state.seen == false, effect: deny}
    """
    hidden, visible = ToolUse("lookup", {"order": "B2"}), ToolUse("lookup", {"order": "A1"})
    scene = stage(policy, hidden, refund(1), visible, refund(2), "done")
    scene.send()
    assert scene.ran == [visible, refund(2)]


@needs("ask")
def test_a_yes_runs_the_call_once_and_counts_it_once(stage: Stage) -> None:
    person = Person(True)
    scene = stage(BUDGET + ASK, refund(60), refund(40), refund(1), "done", approver=person)
    assert scene.send().answer == "done"
    assert person.asked == [refund(60)]
    assert scene.ran == [refund(60), refund(40)]
    assert scene.shown[:2] == [{"paid": 60}, {"paid": 40}]
    question, answer, *_ = scene.records
    assert [record["effect"] for record in scene.records] == ["ask", "allow", "allow", "deny"]
    assert (answer["answer"]["question"], answer["answer"]["approved"]) == (question["id"], True)


@needs("ask")
def test_a_no_is_enforced_and_spends_nothing(stage: Stage) -> None:
    scene = stage(BUDGET + ASK, refund(60), refund(50), "done", approver=Person(False))
    assert scene.send().answer == "done"
    assert scene.ran == [refund(50)]
    assert scene.shown[0] == {"status": "refused", "reason": "a person must agree (it was not approved)"}
    assert scene.log == ["before_tool refund ask check", "before_tool refund deny check", "before_tool refund allow"]
    assert scene.records[1]["answer"]["approved"] is False


@needs("ask")
def test_a_yes_does_not_cover_the_same_call_again(stage: Stage) -> None:
    person = Person(True, False)
    scene = stage("rules:\n" + ASK, refund(60), refund(60), "done", approver=person)
    scene.send()
    assert (person.asked, scene.ran) == ([refund(60)] * 2, [refund(60)])


@needs("ask", "parallel")
def test_each_of_two_parallel_questions_gets_its_own_answer(stage: Stage) -> None:
    calls = [refund(60), refund(1), refund(70)]
    scene = stage("rules:\n" + ASK, calls, "done", approver=lambda tool, args: args["amount"] == 70)
    scene.send()
    assert sorted(call.args["amount"] for call in scene.ran) == [1, 70]


@needs("ask", "parallel")
def test_approved_calls_cannot_together_overspend(stage: Stage) -> None:
    scene = stage(BUDGET + ASK, [refund(60), refund(60)], "done", approver=lambda tool, args: True)
    scene.send()
    assert scene.ran == [refund(60)]


@needs("ask")
def test_an_approved_call_is_still_rewritten(stage: Stage) -> None:
    cap = "      - {id: cap, tool: refund, when: args.amount > 80, effect: rewrite, set: {args.amount: '80'}}"
    scene = stage("rules:\n" + ASK + cap, refund(500), "done", approver=Person(True))
    scene.send()
    assert scene.ran == [refund(80)]


@needs("nobody")
def test_with_nobody_to_ask_the_call_is_refused_and_the_reason_says_so(stage: Stage) -> None:
    scene = stage("rules:\n" + ASK, refund(60), "done")
    assert scene.send().answer == "done"
    assert scene.ran == []
    assert scene.shown[0]["status"] == "refused"
    assert "nobody to ask" in scene.shown[0]["reason"]
    assert scene.log == ["before_tool refund ask check", "before_tool refund deny check"]
