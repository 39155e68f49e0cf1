"""What a guard would decide now. Nothing is counted, stored or logged."""

from typing import Any

from guardrails.engine.decide.judge import judge, new_decision, refuse_for_error
from guardrails.engine.decide.runner import DecisionRunner
from guardrails.engine.hooks import Hooks, Reply
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.events import Decision, Event
from guardrails.policy.eval_context import EvalContext


class DryRun(Hooks[Decision]):
    """Far quicker than `guard.explain`, which also evaluates every part of every condition."""

    def __init__(self, runner: DecisionRunner) -> None:
        self._runner = runner

    def _decide(self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None) -> Decision:
        evaluation, manager = EvalContext(), self._runner.manager
        evaluation.clock = manager.clock
        try:
            plan = self._runner.plan(hook, tool)
            return judge(plan, event, evaluation.begin(manager.begin()), schema or plan.schema)
        except Exception as error:
            return refuse_for_error(new_decision(hook, event), error)

    def _take_reply(self, reply: Reply) -> Decision:
        raise GuardrailsError("an answer has no dry run")
