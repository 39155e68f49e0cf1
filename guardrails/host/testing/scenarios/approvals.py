"""In every host: answers that are stored from elsewhere while the call waits."""

from collections.abc import Callable
from typing import Any

import pytest

from guardrails import AnswerError, Guard
from guardrails.host.testing.driver import ToolUse
from guardrails.host.testing.scene import Scene, Stage, needs

POLICY = """
    name: policy
    state:
      spent: {type: sum, per: "'all'", from: {tool: refund, value: args.amount}}
    rules:
      - {id: budget, tool: refund, when: state.spent + args.amount > 500, effect: deny}
      - {id: check, tool: refund, effect: ask, reason: a person must agree, APPROVERS}
"""
ANYONE = POLICY.replace(", APPROVERS", "")
MANAGER = POLICY.replace("APPROVERS", "approvers: {when: approver.role == 'manager'}")
TWO_MANAGERS = POLICY.replace("APPROVERS", "approvers: {when: approver.role == 'manager', count: 2}")
REFUND = ToolUse("refund", {"amount": 300})
ANN, BOB = ({"id": name, "role": "manager"} for name in ("ann", "bob"))


def run(stage: Stage, policy: str, meanwhile: Callable[[Guard, str], Any], resume_with: bool) -> Scene:
    """`meanwhile` happens while the call waits. The run is then resumed, and told no if it has to wait again."""
    resumed: list[bool] = []

    def approver(tool: str, args: Any) -> bool:
        assert scene.ran == []
        if not resumed:
            [question] = scene.guard.questions()
            meanwhile(scene.guard, question.id)
            assert spent(scene) == 0
        resumed.append(resume_with and not resumed)
        return resumed[-1]

    scene = stage(policy, REFUND, "done", approver=approver)
    assert scene.send().answer == "done"
    assert scene.guard.questions() == []
    return scene


def spent(scene: Scene) -> Any:
    return scene.guard.state.value("spent", "all")


@needs("ask")
def test_a_managers_stored_approval_runs_the_call_once(stage: Stage) -> None:
    scene = run(stage, MANAGER, lambda guard, asked: guard.answer(asked, approved=True, by=ANN), True)
    assert (scene.ran, spent(scene)) == ([REFUND], 300)
    assert [(each["effect"], each.get("answer", {}).get("by")) for each in scene.records] == [
        ("ask", None),
        ("allow", "ann"),
    ]


@needs("ask")
def test_resolve_only_answers_a_call_that_is_waiting(stage: Stage) -> None:
    def resolve(guard: Guard, asked: str) -> None:
        assert guard.resolve(asked, approved=True, by="ann").response is not None

    scene = run(stage, ANYONE, resolve, True)
    assert (scene.ran, spent(scene), scene.records[-1]["answer"]["by"]) == ([REFUND], 300, "ann")


@needs("ask")
def test_a_stored_rejection_beats_a_yes_and_its_note_reaches_the_model(stage: Stage) -> None:
    scene = run(
        stage, ANYONE, lambda guard, asked: guard.answer(asked, approved=False, by="ann", note="offer a voucher"), True
    )
    assert (scene.ran, spent(scene)) == ([], 0)
    assert "offer a voucher" in scene.shown[0]["reason"]
    assert scene.log == ["before_tool refund ask check", "before_tool refund deny check"]
    assert scene.records[-1]["answer"]["by"] == "ann"


@needs("ask", "notice")
def test_an_approvers_note_reaches_the_model(stage: Stage) -> None:
    scene = run(
        stage, ANYONE, lambda guard, asked: guard.answer(asked, approved=True, by="ann", note="only this once"), True
    )
    assert "only this once" in str(scene.requests[-1].results[0].notice)


@needs("ask")
def test_a_bare_yes_does_not_satisfy_approvers(stage: Stage) -> None:
    scene = run(stage, MANAGER, lambda guard, asked: None, True)
    assert (scene.ran, spent(scene), scene.records[-1]["effect"]) == ([], 0, "deny")


@needs("ask")
@pytest.mark.parametrize("people", [[ANN], [ANN, BOB]], ids=["one", "two"])
def test_two_approvers_must_be_two_people(stage: Stage, people: list[Any]) -> None:
    def answer(guard: Guard, asked: str) -> None:
        for person in people:
            guard.answer(asked, approved=True, by=person)
        with pytest.raises(AnswerError):
            guard.answer(asked, approved=True, by=ANN)

    scene = run(stage, TWO_MANAGERS, answer, True)
    assert (scene.ran, scene.records[-1].get("approvers")) == (
        ([REFUND], ["ann", "bob"]) if BOB in people else ([], None)
    )


@needs("ask", "users")
def test_the_requester_cannot_approve_her_own_call(stage: Stage) -> None:
    refusals = []

    def answer(guard: Guard, asked: str) -> None:
        with pytest.raises(AnswerError, match="requester") as refusal:
            guard.answer(asked, approved=True, by={"id": "u1", "role": "manager"})
        refusals.append(refusal)

    assert (run(stage, MANAGER, answer, True).ran, len(refusals)) == ([], 1)


@needs("ask", "users")
def test_the_log_does_not_guess_that_the_requester_answered(stage: Stage) -> None:
    scene = run(stage, ANYONE, lambda guard, asked: None, True)
    assert (scene.ran, scene.records[-1]["answer"]["by"] == "u1") == ([REFUND], False)


@needs("ask")
def test_an_approval_that_cannot_be_logged_spends_nothing(stage: Stage) -> None:
    def log(record: dict[str, Any]) -> None:
        assert record["effect"] != "allow"

    scene = stage(ANYONE, REFUND, "done", options={"audit": log}, approver=lambda tool, args: True)
    scene.send()
    assert (scene.ran, spent(scene)) == ([], 0)
    assert [question.status in ("open", "approved") for question in scene.guard.questions(status=None)] == [True]
