"""Content that a model may read and that is no tool's result, such as an MCP resource, under the `after_tool` rules.

Only rules that take a result as a whole apply. One written for a tool's fields or arguments would fail on anything
else, and so withhold it.
"""

from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

from guardrails.engine.decide.judge import new_decision
from guardrails.engine.decide.runner import DecisionRunner
from guardrails.engine.hooks import call_event
from guardrails.events import RESULT_PART, Decision
from guardrails.host.binding import GuardBinding
from guardrails.host.caller import Caller
from guardrails.policy.rules import Rule

_RUNNERS: WeakKeyDictionary[DecisionRunner, DecisionRunner] = WeakKeyDictionary()


def _takes_any_result(rule: Rule) -> bool:
    reads = {path for path in rule.references if path[0] in ("result", "args")}
    return "after_tool" in rule.hooks and reads == {("result",)} and all(len(edit.path) == 1 for edit in rule.edits)


def _runner(binding: GuardBinding) -> DecisionRunner:
    """The guard's own runner, with its log and state, for those rules alone."""
    whole = binding.guard._active.runner
    if whole not in _RUNNERS:
        runner = copy(whole)
        runner.index = whole.index.only(_takes_any_result, with_placeholders=True)
        runner._plans = runner.index.plans
        _RUNNERS[whole] = runner
    return _RUNNERS[whole]


async def judge_content(
    binding: GuardBinding, caller: Caller, name: str, args: Any, content: Any, call_id: str | None = None
) -> Decision:
    """`name` stands for the tool, in rules and in the log. No tracker counts it. Go on with the decision's `result`."""
    runner, event = _runner(binding), call_event(name, args, caller.session, caller.context) | {"result": content}
    if not runner.plan(RESULT_PART, name).has_rules:
        return new_decision("after_tool", event)
    decision: Decision = await binding._off_loop(runner.decide, RESULT_PART, name, event, call_id, None)
    return decision
