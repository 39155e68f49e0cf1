"""What stands at the hooks of an agent that has no guard."""

from collections.abc import Coroutine
from typing import Any

from guardrails.engine.decide.judge import judge
from guardrails.engine.decide.plans import Plan
from guardrails.engine.hooks import Hooks, Reply
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import Decision, Event
from guardrails.policy.eval_context import EvalContext

from .errors import AgentError


class Unguarded(Hooks[Coroutine[Any, Any, Decision]]):
    """Judges by no rules: arguments are converted, and only those that do not fit are refused."""

    async def _decide(
        self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None
    ) -> Decision:
        plan = Plan()
        plan.hook, plan.only_blocking_rules, plan.blocking_rules = hook, True, lambda event, evaluation: []
        return judge(plan, event, EvalContext(), schema)

    async def take_reply(self, reply: Reply) -> Decision:
        raise AgentError("an agent with no guard asks no questions")
