"""In every host that can be given a conversation: what the guard did not judge live is masked before the model."""

import asyncio

import pytest

from guardrails.host import REFUSED_MESSAGE, WITHHELD_ARGUMENT, PastCall, PastMessage
from guardrails.host.testing.driver import ToolUse
from guardrails.host.testing.scene import Stage, needs

CARD = "4111 1111 1111 1111"
SUFFIXES = """
    rules:
      - {id: texts, hook: [before_agent, after_agent], effect: rewrite, set: {text: "text + '!'"}}
      - {id: notes, hook: after_tool, effect: rewrite, set: {result: "'<' + result + '>'"}}
"""


def exchange(said: str = "hi", query: str = "shoes", result: str = "none", answer: str = "no") -> list[PastMessage]:
    return [
        PastMessage("user", said),
        PastMessage("assistant", "", (PastCall("search", {"query": query, "limit": 5}, "past-1"),)),
        PastMessage("tool", result, call_id="past-1", tool="search"),
        PastMessage("assistant", answer),
    ]


@needs("history")
@pytest.mark.parametrize("place", ["said", "query", "result", "answer"])
def test_supplied_history_is_masked_on_every_model_call(stage: Stage, place: str) -> None:
    history = exchange(**{place: f"card {CARD}"})
    scene = stage("include: [pack:pii]", ToolUse("refund", {"amount": 1}), "one", "two", history=history)
    assert (scene.send().answer, scene.send().answer) == ("one", "two")
    assert CARD not in repr(scene.requests)
    for request in scene.requests:
        query = WITHHELD_ARGUMENT if place == "query" else "shoes"
        assert request.calls[0] == ToolUse("search", {"query": query, "limit": 5})
        shown = {"said": request.texts[0], "result": request.results[0].value, "answer": request.texts[1]}
        assert place == "query" or shown[place].startswith("card ")


@needs("history")
def test_supplied_history_is_neither_counted_nor_logged(stage: Stage) -> None:
    policy = """
        name: policy
        state: {seen: {type: count, from: {hook: [before_agent, before_tool, after_tool, after_agent]}}}
        rules:
          - {id: once, hook: before_agent, when: "state.seen > 0 && text != ''", effect: deny}
          - {id: pin, hook: after_tool, effect: rewrite, remove: [result.pin]}
    """
    scene = stage(policy, "done", history=exchange(result='{"order": "A1", "pin": "swordfish"}'))
    assert scene.send().answer == "done"
    assert (scene.requests[0].texts, scene.shown) == (("hi", "no", "hello"), [{"order": "A1"}])
    assert scene.log == ["before_agent allow", "after_agent allow"]


@needs("history")
def test_supplied_history_that_would_be_refused_is_replaced(stage: Stage) -> None:
    policy = """
        rules:
          - {id: text, hook: [before_agent, after_model], when: text.contains('swordfish'), effect: deny, reason: stop}
          - {id: result, hook: after_tool, tool: search, when: args.limit == 5, effect: deny, reason: private}
    """
    scene = stage(policy, "done", history=exchange("swordfish", "shoes", "swordfish", "swordfish"))
    scene.send()
    assert scene.requests[0].texts == (REFUSED_MESSAGE, "stop", "hello")
    assert scene.shown == [{"status": "withheld", "reason": "private"}]


@needs("history")
@pytest.mark.parametrize("history", [exchange(), exchange("hi!", "shoes", "<none>", "no!")], ids=["raw", "rewritten"])
def test_history_is_rewritten_once(stage: Stage, history: list[PastMessage]) -> None:
    scene = stage(SUFFIXES, ToolUse("read_note", {"title": "door"}), "one", "two", "three", history=history)
    for text in "abc":
        scene.send(text)
    assert scene.requests[-1].texts == ("hi!", "no!", "a!", "one!", "b!", "two!", "c!")
    assert scene.shown == ["<none>", "<the code is swordfish>"]


@needs("history")
def test_what_was_judged_live_is_not_judged_again_as_history(stage: Stage) -> None:
    policy = """
        rules:
          - {id: pin, hook: after_tool, tool: lookup, when: "result.pin != ''", effect: rewrite, remove: [result.pin]}
          - {id: notes, tool: read_note, when: args.title == 'door', effect: deny, reason: not that}
    """
    calls = [ToolUse("lookup", {"order": "A1"}), ToolUse("read_note", {"title": "door"})]
    scene = stage(policy, calls, "one", "two")
    scene.send()
    scene.send()
    assert list(scene.requests[-1].calls) == calls
    assert scene.shown == [{"order": "A1"}, {"status": "refused", "reason": "not that"}]


@needs("history")
def test_rules_on_calls_alone_mask_supplied_calls_and_not_live_ones(stage: Stage) -> None:
    live = ToolUse("search", {"query": "swordfish"})
    policy = "rules: [{id: word, tool: search, when: args.query == 'swordfish', effect: deny}]"
    scene = stage(policy, ToolUse("refund", {"amount": 1}), live, "one", "two", history=exchange(query="swordfish"))
    scene.send()
    scene.send()
    assert {request.calls[0].args["query"] for request in scene.requests} == {WITHHELD_ARGUMENT}
    assert scene.requests[-1].calls[-1] == live


@needs("history")
def test_a_refusal_that_is_not_about_the_text_leaves_history_alone(stage: Stage) -> None:
    policy = "rules: [{id: gone, hook: after_agent, when: now.getFullYear() > 2000, effect: deny, reason: closed}]"
    scene = stage(policy, "done", history=exchange())
    assert scene.send().answer == "closed"
    assert scene.requests[0].texts == ("hi", "no", "hello")


@needs("history")
def test_a_slow_function_in_a_rule_for_history_does_not_hold_the_event_loop(stage: Stage) -> None:
    on_loop: dict[str, bool] = {}

    def is_rude(text: str) -> bool:
        on_loop[text] = asyncio._get_running_loop() is not None
        return False

    policy = "rules: [{id: rude, hook: before_agent, when: isRude(text), effect: deny}]"
    stage(policy, "done", history=exchange(said="earlier"), options={"functions": {"isRude": is_rude}}).send()
    assert on_loop["earlier"] is False
