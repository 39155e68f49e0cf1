"""The part of a guard that decides. The host kit builds on it, and `Guard` adds what applications call."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from guardrails.engine.active_policies import ActivePolicies
from guardrails.engine.decide.plans import RuleIndex
from guardrails.engine.hooks import Hooks, Reply
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import Decision, Event

if TYPE_CHECKING:
    from guardrails.engine.explain import Explainer

_Value = TypeVar("_Value")


class GuardCore(Hooks[Decision]):
    """Its underscored members are for this library's own packages. Adapters reach them through `guardrails.host`."""

    def __init__(self, active: ActivePolicies) -> None:
        self._active = active
        self.aio = AsyncGuard(active)
        """The same hooks, for async code."""

    def _decide(self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None) -> Decision:
        return self._active.runner.decide(hook, tool, event, call_id, schema)

    def _take_reply(self, reply: Reply) -> Decision:
        return self._active.runner.take_reply(reply)

    @property
    def _index(self) -> RuleIndex:
        return self._active.runner.index

    @property
    def explain(self) -> "Explainer":
        """Called like `before_tool`, it shows each rule's values and how the effect is reached, and changes nothing."""
        from guardrails.engine.explain import Explainer

        return Explainer(self._active, self._active.manager)


class AsyncGuard(Hooks[Coroutine[Any, Any, Decision]]):
    """Decides in the event loop, and moves to a thread whatever would wait for a store."""

    def __init__(self, active: ActivePolicies) -> None:
        self._active = active
        self._blocks = active.manager.store.blocks

    async def _decide(
        self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None
    ) -> Decision:
        runner = self._active.runner
        if self._blocks and runner.uses_state(hook, tool):
            return await in_thread(runner.decide, hook, tool, event, call_id, schema)
        decision = runner.decide(hook, tool, event, call_id, schema, finish=not self._blocks)
        return await in_thread(runner.finish, decision) if self._blocks and decision.asking else decision

    async def _take_reply(self, reply: Reply) -> Decision:
        runner = self._active.runner
        return await in_thread(runner.take_reply, reply) if self._blocks else runner.take_reply(reply)


async def in_thread(function: Callable[..., _Value], *arguments: Any) -> _Value:
    import asyncio  # slow to import, and already imported by whoever awaits this

    return await asyncio.to_thread(function, *arguments)
