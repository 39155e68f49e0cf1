"""In every host: what happens to a tool call, its result and its error."""

import pytest

from support.hosts.base import Call, ToolBrokeError

needs = pytest.mark.needs
BIG_REFUND = """
    rules:
      - {id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}
"""
REFUSED = {"status": "refused", "reason": "too much"}
CAP = """
    rules:
      - {id: cap, tool: search, when: args.limit > 5, effect: rewrite, set: {args.limit: "5"}, reason: five at most}
"""


def refund(amount):
    return Call("refund", {"amount": amount})


def test_an_allowed_call_runs_and_a_denied_one_does_not(stage):
    scene = stage(BIG_REFUND, refund(50), refund(500), "done")
    assert scene.send().answer == "done"
    assert scene.ran == [refund(50)]
    assert scene.shown == [{"paid": 50}, REFUSED]
    assert scene.log == ["before_tool refund allow", "before_tool refund deny big"]
    assert [record["args"] for record in scene.records] == [{"amount": 50}, {"amount": 500}]


def test_default_deny_lets_through_only_what_a_rule_allows(stage):
    policy = "{default: deny, rules: [{id: reads, tool: lookup, effect: allow}]}"
    scene = stage(policy, Call("lookup", {"order": "A1"}), refund(1), "done")
    scene.send()
    assert scene.ran == [Call("lookup", {"order": "A1"})]
    assert scene.shown[1]["status"] == "refused"
    assert scene.log == ["before_tool lookup allow reads", "before_tool refund deny"]


@pytest.mark.parametrize("effect", ["deny", "rewrite"])
def test_a_rule_can_answer_in_place_of_the_tool(stage, effect):
    policy = "rules: [{id: queue, tool: refund, effect: EFFECT, respond: {queued: '${args.amount}'}}]"
    scene = stage(policy.replace("EFFECT", effect), refund(7), "done")
    scene.send()
    assert (scene.ran, scene.shown) == ([], [{"queued": 7}])
    assert scene.log == [f"before_tool refund {effect} queue"]


def test_a_shadow_rule_is_logged_and_changes_nothing(stage):
    scene = stage("{mode: shadow, rules: [{id: big, tool: refund, effect: deny}]}", refund(500), "done")
    scene.send()
    assert (scene.ran, scene.shown) == ([refund(500)], [{"paid": 500}])
    assert [(record["effect"], record["shadow"]["effect"]) for record in scene.records] == [("allow", "deny")]


@needs("conversion")
def test_arguments_are_converted_before_they_are_judged_and_the_tool_gets_those(stage):
    scene = stage(BIG_REFUND, refund("500"), refund("50"), "done")
    scene.send()
    assert scene.ran == [refund(50)]
    assert scene.shown == [REFUSED, {"paid": 50}]
    assert scene.requests[-1].results[1].notice is None
    assert scene.log == ["before_tool refund deny big", "before_tool refund allow"]


@needs("conversion")
def test_a_default_is_judged_as_if_the_model_had_sent_it(stage):
    scene = stage(CAP, Call("search", {"query": "late"}), "done")
    scene.send()
    assert scene.ran == [Call("search", {"query": "late", "limit": 5})]


def test_the_tool_gets_the_rewritten_arguments(stage):
    scene = stage(CAP, Call("search", {"query": "late", "limit": 900}), "done")
    scene.send()
    assert scene.ran == [Call("search", {"query": "late", "limit": 5})]
    assert scene.shown == [{"found": 5}]
    assert scene.log == ["before_tool search rewrite cap"]


@needs("notice")
def test_the_model_is_told_of_a_rewrite_and_only_then(stage):
    scene = stage(CAP, *(Call("search", {"query": "late", "limit": limit}) for limit in (900, 2)), "done")
    scene.send()
    rewritten, untouched = scene.requests[-1].results
    assert "`limit` is now 5 (five at most)" in rewritten.notice
    assert untouched.notice is None


@needs("after_tool")
def test_a_denied_result_is_withheld_from_the_model(stage):
    policy = "rules: [{id: pin, hook: after_tool, when: has(result.pin), effect: deny, reason: it has a pin}]"
    scene = stage(policy, Call("lookup", {"order": "A1"}), "done")
    scene.send()
    assert scene.ran == [Call("lookup", {"order": "A1"})]
    assert scene.shown == [{"status": "withheld", "reason": "it has a pin"}]
    assert scene.log == ["before_tool lookup allow", "after_tool lookup deny pin"]


@needs("after_tool")
def test_rules_see_and_rewrite_the_tools_own_value(stage):
    policy = """
        rules:
          - {id: map, hook: after_tool, tool: lookup, effect: rewrite, remove: [result.pin]}
          - id: text
            hook: after_tool
            tool: read_note
            effect: rewrite
            set: {result: "result.replace('swordfish', '***')"}
    """
    scene = stage(policy, Call("lookup", {"order": "A1"}), Call("read_note", {"title": "door"}), "done")
    scene.send()
    assert scene.shown == [{"order": "A1"}, "the code is ***"]
    assert scene.log[1::2] == ["after_tool lookup rewrite map", "after_tool read_note rewrite text"]


@needs("after_tool")
def test_after_tool_sees_the_arguments_that_ran_and_shares_the_calls_id(stage):
    policy = CAP + "      - {id: odd, hook: after_tool, when: args.limit != 5 || size(result) != 1, effect: deny}"
    scene = stage(policy, Call("search", {"query": "late", "limit": 900}), "done")
    scene.send()
    assert scene.log == ["before_tool search rewrite cap", "after_tool search allow"]
    before, after = scene.records
    assert before["call_id"] == after["call_id"] is not None


@needs("after_tool")
def test_a_refusal_is_not_treated_as_a_result(stage):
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
def test_a_rule_can_answer_a_tools_error_and_that_is_not_treated_as_a_result(stage, effect, how, shown):
    policy = f"""
        rules:
          - {{id: down, hook: on_tool_error, when: args.order == 'A1', effect: {effect}, {how}}}
          - {{id: all, hook: after_tool, effect: deny}}
    """
    scene = stage(policy, Call("broken", {"order": "A1"}), "done")
    assert scene.send().answer == "done"
    assert scene.shown == [shown]
    assert scene.log == ["before_tool broken allow", f"on_tool_error broken {effect} down"]


@needs("on_tool_error", "raises")
def test_a_tools_error_that_no_rule_answers_is_raised_as_usual(stage):
    policy = "rules: [{id: other, hook: on_tool_error, when: error.type != 'ToolBrokeError', effect: deny}]"
    scene = stage(policy, Call("broken", {"order": "A1"}), "done")
    with pytest.raises(ToolBrokeError):
        scene.send()
    assert scene.log == ["before_tool broken allow", "on_tool_error broken allow"]


@needs("parallel")
def test_parallel_calls_are_judged_each_on_its_own(stage):
    scene = stage(BIG_REFUND, [refund(1), refund(500), refund(2)], "done")
    scene.send()
    assert sorted(call.args["amount"] for call in scene.ran) == [1, 2]
    assert scene.shown == [{"paid": 1}, REFUSED, {"paid": 2}]
    assert sorted(scene.log) == ["before_tool refund allow"] * 2 + ["before_tool refund deny big"]


@needs("users")
def test_rules_know_the_user(stage):
    policy = "rules: [{id: who, tool: refund, when: context.user.id != 'ann', effect: deny}]"
    scene = stage(policy, refund(1), "done", refund(2), "done")
    scene.send(user="ann")
    scene.send(user="bob")
    assert scene.ran == [refund(1)]


@needs("context")
def test_rules_read_what_the_applications_function_gives(stage):
    policy = "rules: [{id: plan, tool: refund, when: args.amount > context.allowance, effect: deny}]"
    scene = stage(policy, refund(5), refund(50), "done", context=lambda *_, **__: {"allowance": 10})
    scene.send()
    assert scene.ran == [refund(5)]
    assert scene.log == ["before_tool refund allow", "before_tool refund deny plan"]
