"""In every host: what happens to a tool call, its result and its error."""

import gc
from types import FunctionType, ModuleType
from typing import Any

import pytest

from guardrails.host.testing.driver import ToolBrokeError, ToolUse
from guardrails.host.testing.scene import Stage, needs

BIG_REFUND = """
    rules:
      - {id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}
"""
REFUSED = {"status": "refused", "reason": "too much"}
CAP = """
    rules:
      - {id: cap, tool: search, when: args.limit > 5, effect: rewrite, set: {args.limit: "5"}, reason: five at most}
"""


def refund(amount: Any) -> ToolUse:
    return ToolUse("refund", {"amount": amount})


def test_an_allowed_call_runs_and_a_denied_one_does_not(stage: Stage) -> None:
    scene = stage(BIG_REFUND, refund(50), refund(500), "done")
    assert scene.send().answer == "done"
    assert scene.ran == [refund(50)]
    assert scene.shown == [{"paid": 50}, REFUSED]
    assert scene.log == ["before_tool refund allow", "before_tool refund deny big"]
    assert [record["args"] for record in scene.records] == [{"amount": 50}, {"amount": 500}]


def test_default_deny_lets_through_only_what_a_rule_allows(stage: Stage) -> None:
    policy = "{default: deny, rules: [{id: reads, tool: lookup, effect: allow}]}"
    scene = stage(policy, ToolUse("lookup", {"order": "A1"}), refund(1), "done")
    scene.send()
    assert scene.ran == [ToolUse("lookup", {"order": "A1"})]
    assert scene.shown[1]["status"] == "refused"
    assert scene.log == ["before_tool lookup allow reads", "before_tool refund deny"]


@pytest.mark.parametrize("effect", ["deny", "rewrite"])
def test_a_rule_can_answer_in_place_of_the_tool(stage: Stage, effect: str) -> None:
    policy = "rules: [{id: queue, tool: refund, effect: EFFECT, respond: {queued: '${args.amount}'}}]"
    scene = stage(policy.replace("EFFECT", effect), refund(7), "done")
    scene.send()
    assert (scene.ran, scene.shown) == ([], [{"queued": 7}])
    assert scene.log == [f"before_tool refund {effect} queue"]


def test_a_shadow_rule_is_logged_and_changes_nothing(stage: Stage) -> None:
    scene = stage("{mode: shadow, rules: [{id: big, tool: refund, effect: deny}]}", refund(500), "done")
    scene.send()
    assert (scene.ran, scene.shown) == ([refund(500)], [{"paid": 500}])
    assert [(record["effect"], record["shadow"]["effect"]) for record in scene.records] == [("allow", "deny")]


@needs("conversion")
def test_arguments_are_converted_before_they_are_judged_and_the_tool_gets_those(stage: Stage) -> None:
    scene = stage(BIG_REFUND, refund("500"), refund("50"), "done")
    scene.send()
    assert scene.ran == [refund(50)]
    assert scene.shown == [REFUSED, {"paid": 50}]
    assert scene.requests[-1].results[1].notice is None
    assert scene.log == ["before_tool refund deny big", "before_tool refund allow"]


@needs("conversion")
def test_a_default_is_judged_as_if_the_model_had_sent_it(stage: Stage) -> None:
    scene = stage(CAP, ToolUse("search", {"query": "late"}), "done")
    scene.send()
    assert scene.ran == [ToolUse("search", {"query": "late", "limit": 5})]


def test_the_tool_gets_the_rewritten_arguments(stage: Stage) -> None:
    scene = stage(CAP, ToolUse("search", {"query": "late", "limit": 900}), "done")
    scene.send()
    assert scene.ran == [ToolUse("search", {"query": "late", "limit": 5})]
    assert scene.shown == [{"found": 5}]
    assert scene.log == ["before_tool search rewrite cap"]


@needs("notice")
def test_the_model_is_told_of_a_rewrite_and_only_then(stage: Stage) -> None:
    scene = stage(CAP, *(ToolUse("search", {"query": "late", "limit": limit}) for limit in (900, 2)), "done")
    scene.send()
    rewritten, untouched = scene.requests[-1].results
    assert "`limit` is now 5 (five at most)" in str(rewritten.notice)
    assert untouched.notice is None


@needs("after_tool")
def test_a_denied_result_is_withheld_from_the_model(stage: Stage) -> None:
    policy = "rules: [{id: pin, hook: after_tool, when: has(result.pin), effect: deny, reason: it has a pin}]"
    scene = stage(policy, ToolUse("lookup", {"order": "A1"}), "done")
    scene.send()
    assert scene.ran == [ToolUse("lookup", {"order": "A1"})]
    assert scene.shown == [{"status": "withheld", "reason": "it has a pin"}]
    assert scene.log == ["before_tool lookup allow", "after_tool lookup deny pin"]


@needs("after_tool")
def test_rules_see_and_rewrite_the_tools_own_value(stage: Stage) -> None:
    policy = """
        rules:
          - {id: map, hook: after_tool, tool: lookup, effect: rewrite, remove: [result.pin]}
          - id: text
            hook: after_tool
            tool: read_note
            effect: rewrite
            set: {result: "result.replace('swordfish', '***')"}
    """
    scene = stage(policy, ToolUse("lookup", {"order": "A1"}), ToolUse("read_note", {"title": "door"}), "done")
    scene.send()
    assert scene.shown == [{"order": "A1"}, "the code is ***"]
    assert scene.log[1::2] == ["after_tool lookup rewrite map", "after_tool read_note rewrite text"]


@needs("after_tool")
def test_after_tool_sees_the_arguments_that_ran_and_shares_the_calls_id(stage: Stage) -> None:
    policy = CAP + "      - {id: odd, hook: after_tool, when: args.limit != 5 || size(result) != 1, effect: deny}"
    scene = stage(policy, ToolUse("search", {"query": "late", "limit": 900}), "done")
    scene.send()
    assert scene.log == ["before_tool search rewrite cap", "after_tool search allow"]
    before, after = scene.records
    assert before["call_id"] == after["call_id"] is not None


@needs("after_tool")
def test_a_refusal_is_not_treated_as_a_result(stage: Stage) -> None:
    scene = stage(BIG_REFUND + "      - {id: all, hook: after_tool, effect: deny}", refund(500), "done")
    scene.send()
    assert scene.shown == [REFUSED]
    assert scene.log == ["before_tool refund deny big"]


@needs("on_tool_error")
@pytest.mark.parametrize(
    ("effect", "how", "shown"),
    [
        ("deny", "reason: try later", {"status": "error", "reason": "try later"}),
        ("rewrite", "respond: {stock: unknown}", {"stock": "unknown"}),
    ],
)
def test_a_rule_can_answer_a_tools_error_and_that_is_not_treated_as_a_result(
    stage: Stage, effect: str, how: str, shown: Any
) -> None:
    policy = f"""
        rules:
          - {{id: down, hook: on_tool_error, when: args.order == 'A1', effect: {effect}, {how}}}
          - {{id: all, hook: after_tool, effect: deny}}
    """
    scene = stage(policy, ToolUse("broken", {"order": "A1"}), "done")
    assert scene.send().answer == "done"
    assert scene.shown == [shown]
    assert scene.log == ["before_tool broken allow", f"on_tool_error broken {effect} down"]


@needs("on_tool_error", "raises")
def test_a_tools_error_that_no_rule_answers_is_raised_as_usual(stage: Stage) -> None:
    policy = "rules: [{id: other, hook: on_tool_error, when: error.type != 'ToolBrokeError', effect: deny}]"
    scene = stage(policy, ToolUse("broken", {"order": "A1"}), "done")
    with pytest.raises(ToolBrokeError):
        scene.send()
    assert scene.log == ["before_tool broken allow", "on_tool_error broken allow"]


@needs("parallel")
def test_parallel_calls_are_judged_each_on_its_own(stage: Stage) -> None:
    scene = stage(BIG_REFUND, [refund(1), refund(500), refund(2)], "done")
    scene.send()
    assert sorted(call.args["amount"] for call in scene.ran) == [1, 2]
    assert scene.shown == [{"paid": 1}, REFUSED, {"paid": 2}]
    assert sorted(scene.log) == ["before_tool refund allow"] * 2 + ["before_tool refund deny big"]


@needs("users")
def test_rules_know_the_user(stage: Stage) -> None:
    policy = "rules: [{id: who, tool: refund, when: context.user.id != 'ann', effect: deny}]"
    scene = stage(policy, refund(1), "done", refund(2), "done")
    scene.send(user="ann")
    scene.send(user="bob")
    assert scene.ran == [refund(1)]


@needs("context")
def test_rules_read_what_the_applications_function_gives(stage: Stage) -> None:
    policy = "rules: [{id: plan, tool: refund, when: args.amount > context.allowance, effect: deny}]"
    scene = stage(policy, refund(5), refund(50), "done", context=lambda *_, **__: {"allowance": 10})
    scene.send()
    assert scene.ran == [refund(5)]
    assert scene.log == ["before_tool refund allow", "before_tool refund deny plan"]


@needs("context", "scope")
def test_rules_see_both_the_enclosing_blocks_context_and_the_hosts(stage: Stage) -> None:
    policy = "rules: [{id: frozen, tool: refund, when: has(context.frozen) && context.region == 'eu', effect: deny}]"
    scene = stage(policy, refund(5), "done", context=lambda *_, **__: {"region": "eu"})
    with scene.guard.session("s", {"frozen": True}):
        scene.send()
    assert scene.ran == []
    assert [(record["session"], record["cause"]) for record in scene.records] == [("s", "rule")]


def test_a_host_that_is_built_for_each_request_leaves_nothing_in_the_guard(stage: Stage) -> None:
    scene, sizes = stage(BIG_REFUND, *[refund(5), "done"] * 6, options={"audit": None}), []
    for _ in range(6):
        scene.send()
        scene.host.close()
        scene.host = type(scene.host)(scene.guard, scene.script)
        sizes.append(_objects_held_by(scene.guard))
    assert len(scene.ran) == 6
    assert sizes[-1] <= sizes[1]


def _objects_held_by(root: object) -> int:
    """Code is left out, since it leads to everything."""
    seen, pending = {id(root)}, [root]
    while pending:
        for each in gc.get_referents(pending.pop()):
            if gc.is_tracked(each) and id(each) not in seen and not isinstance(each, type | ModuleType | FunctionType):
                seen.add(id(each))
                pending.append(each)
    return len(seen)
