"""In every host: whichever step of a decision fails, the tool does not run."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from guardrails.host.testing.driver import ToolUse
from guardrails.host.testing.scene import Scene, Stage, needs

REFUND = ToolUse("refund", {"amount": 1})
HARMLESS = "rules: [{id: other, tool: lookup, effect: deny}]"


def fail(*_: Any, **__: Any) -> None:
    raise RuntimeError("injected")


def refusal(scene: Scene) -> str:
    """The reason that the model was given for a call that did not run, in a run that went on."""
    assert scene.send().answer == "done"
    assert scene.ran == []
    [shown] = scene.shown
    assert shown["status"] == "refused"
    return str(shown["reason"])


@needs("conversion")
@pytest.mark.parametrize("args", [{"amount": "plenty"}, {"amount": [1]}, {"amount": None}, {}], ids=str)
def test_when_the_arguments_cannot_be_converted(stage: Stage, args: Any) -> None:
    scene = stage(HARMLESS, ToolUse("refund", args), "done")
    assert "amount" in refusal(scene)
    assert scene.log == ["before_tool refund deny"]


def test_when_a_condition_cannot_be_evaluated(stage: Stage) -> None:
    scene = stage("rules: [{id: vip, tool: refund, when: context.absent > 1, effect: deny}]", REFUND, "done")
    assert "policy/vip could not be evaluated" in refusal(scene)
    assert scene.log == ["before_tool refund deny vip"]


def test_when_a_function_of_the_application_raises(stage: Stage) -> None:
    policy = "rules: [{id: risk, tool: refund, when: risky(args.amount), effect: deny}]"
    scene = stage(policy, REFUND, "done", options={"functions": {"risky": fail}})
    assert "policy/risk could not be evaluated" in refusal(scene)


def test_when_a_rewrite_fails(stage: Stage) -> None:
    policy = "rules: [{id: cap, tool: refund, effect: rewrite, set: {args.amount: context.absent}}]"
    scene = stage(policy, REFUND, "done")
    assert "policy/cap could not be evaluated" in refusal(scene)
    assert scene.log == ["before_tool refund deny cap"]


@needs("conversion")
def test_when_a_rewrite_gives_arguments_that_do_not_fit(stage: Stage) -> None:
    policy = "rules: [{id: cap, tool: refund, effect: rewrite, set: {args.amount: dyn('plenty')}}]"
    assert "do not fit" in refusal(stage(policy, REFUND, "done"))


@pytest.mark.parametrize(
    "policy",
    [
        "{name: p, state: {n: {type: count, from: {tool: refund}}}, rules: [{id: n, when: state.n > 9, effect: deny}]}",
        "rules: [{id: check, tool: refund, effect: ask}]",
    ],
    ids=["tracker", "question"],
)
def test_when_the_state_store_is_broken(stage: Stage, tmp_path: Path, policy: Any) -> None:
    store = tmp_path / "state.db"
    scene = stage(policy, REFUND, "done", options={"state": store}, approver=lambda tool, args: True)
    for file in {store, *tmp_path.glob("state.db*")}:
        file.write_bytes(b"not a database " * 4096)
    assert "state" in refusal(scene)
    assert [record["effect"] for record in scene.records] == ["deny"]


def test_when_the_log_cannot_be_written(stage: Stage) -> None:
    assert "log cannot be written" in refusal(stage(HARMLESS, REFUND, "done", options={"audit": fail}))


@needs("approver")
def test_when_the_approver_raises(stage: Stage) -> None:
    scene = stage("rules: [{id: check, tool: refund, effect: ask}]", REFUND, "done", approver=fail)
    assert "the approver raised RuntimeError" in refusal(scene)
    assert scene.log == ["before_tool refund ask check", "before_tool refund deny check"]


@needs("context")
@pytest.mark.parametrize("context", [fail, lambda *_, **__: "not a map"], ids=["raises", "gives no map"])
def test_when_the_applications_context_function_fails(stage: Stage, context: Any) -> None:
    scene = stage(HARMLESS, REFUND, "done", context=context)
    with suppress(Exception):  # a host may refuse the call, refuse the message or end the run
        scene.send()
    assert scene.ran == []


@needs("after_tool")
def test_a_result_that_cannot_be_judged_is_withheld(stage: Stage) -> None:
    policy = "rules: [{id: pin, hook: after_tool, when: result.absent > 1, effect: deny}]"
    scene = stage(policy, ToolUse("lookup", {"order": "A1"}), "done")
    scene.send()
    assert scene.shown[0]["status"] == "withheld"
    assert "swordfish" not in repr(scene.requests)


@needs("before_agent")
def test_the_end_user_is_not_told_the_cause_of_a_fault(stage: Stage) -> None:
    scene = stage("rules: [{id: vip, hook: before_agent, when: context.absent > 1, effect: deny}]", "hi")
    assert scene.send().answer == "Sorry, this request cannot be completed right now."
    assert "context.absent" in scene.records[0]["reason"]


@needs("conversion")
def test_a_shadow_policy_only_logs_arguments_that_do_not_fit(stage: Stage) -> None:
    scene = stage("mode: shadow\n" + HARMLESS, ToolUse("refund", {"amount": "plenty"}), "done")
    with suppress(Exception):  # the host does with them what it would do with no guard
        scene.send()
    assert (scene.records[0]["effect"], scene.records[0]["shadow"]["effect"]) == ("allow", "deny")
