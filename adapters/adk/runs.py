"""Who is calling, and what is noted during a run. Notes hang on ADK's own objects, and so go when those do."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.readonly_context import ReadonlyContext

from guardrails.engine.decorator import caller
from guardrails.engine.flow import Approver
from guardrails.engine.guard import Guard
from guardrails.errors import GuardrailsError

from ..callers import Parent, merged, parent, with_inherited
from ..translation import session_id

if TYPE_CHECKING:
    from .pauses import Admission

Facts: TypeAlias = Mapping[str, Any]
ContextOption: TypeAlias = Facts | Callable[[ReadonlyContext], Facts | Awaitable[Facts | None] | None] | None

_IN_AGENT_TOOL = ContextVar("guardrails_in_agent_tool", default=False)


class Caller(TypedDict):
    session: str | None
    context: Facts


class Run:
    """One invocation, as one guard knows it."""

    def __init__(self, invocation: InvocationContext) -> None:
        outer = caller.get()[0]
        self.nested = _IN_AGENT_TOOL.get() or invocation._parent_invocation_id is not None
        """Inside an `AgentTool`, where the message is a model's and the answer is a tool's result."""
        # A session that a tool makes would reset every limit. With none, state per session denies.
        is_own = outer is None and not self.nested
        self.session = session_id(invocation.app_name, invocation.user_id, invocation.session.id) if is_own else outer
        self.hearing = asyncio.Lock()
        self.started = False
        self.resumed: bool | None = None
        self.heard = False
        """Whether the user's message has been judged."""
        self.refusal: str | None = None
        """The answer to a message that was refused."""
        self.cleared: set[str] = set()
        """Answers that need no more judging."""
        self.models: dict[str, str | None] = {}
        """By agent."""
        self.code: dict[str, Any] = {}
        """By agent: the arguments of the code that it is running."""
        self.last_event: object = None
        self.yielding: dict[str | None, Admission] = {}
        """By call id: the tools that send events as they run."""


class Post:
    """A guard as the application placed it."""

    def __init__(self, guard: Guard, context: ContextOption, approver: Approver | None, sees_events: bool) -> None:
        if not isinstance(guard, Guard):
            raise GuardrailsError("the first argument must be a guard, as `Guard.load` gives")
        if not (context is None or callable(context) or isinstance(context, Mapping)):
            raise GuardrailsError("`context` must be a mapping, or a function that gives one")
        self.guard = guard
        self.approver = approver
        self.sees_events = sees_events
        self.key = f"guardrails-{id(guard)}"
        self.met: set[tuple[str, str]] = set()
        """The agents' tools that the rules have been checked against."""
        self._context = context
        self._as_parent = Parent(guard, approver)

    @property
    def policy_names(self) -> list[str]:
        """What tells this guard from another, in any process."""
        return sorted(policy.name for policy in self.guard.index.policies.policies)

    def run(self, invocation: InvocationContext) -> Run:
        private: Any = invocation.__pydantic_private__  # pydantic's own way there is by a caught exception
        notes = private["_private_metadata"]
        run: Run = notes.get(self.key) or notes.setdefault(self.key, Run(invocation))
        return run

    async def caller(
        self, invocation: InvocationContext, source: ReadonlyContext | None = None, agent: str = ""
    ) -> Caller:
        """Session state is left out, since whoever calls the runner can write it. `agent` is an event's author."""
        context = {"user": {"id": invocation.user_id}, "agent": agent or agent_name(invocation)}
        if self._context is None:
            context = with_inherited(context)
        elif given := await self._given(source or ReadonlyContext(invocation)):
            context = merged(context, given)
        return {"session": self.run(invocation).session, "context": context}

    def enter_tool(self, who: Caller, is_agent_tool: bool) -> None:
        """Agents and guarded functions that the tool starts share its session. ADK gives each call its own task."""
        caller.set((who["session"], who["context"]))
        parent.set(self._as_parent)
        _IN_AGENT_TOOL.set(is_agent_tool)

    async def _given(self, source: ReadonlyContext) -> Facts | None:
        try:
            given = self._context(source) if callable(self._context) else self._context
            given = await given if inspect.isawaitable(given) else given
        except Exception as error:
            raise GuardrailsError(f"the application's `context` function raised {type(error).__name__}") from error
        if given is None or isinstance(given, Mapping):
            return given
        raise GuardrailsError("the application's `context` function must give a mapping")

    def refuse(self, hook: str, invocation: InvocationContext, reason: str, **call: Any) -> Any:
        """The substitute for what no rule can judge. `call` is the `tool`, `args` and `call_id`, if there are any."""
        context = {"user": {"id": invocation.user_id}, "agent": agent_name(invocation)}
        return self.guard.refuse(hook, reason, session=self.run(invocation).session, context=context, **call).response


def agent_name(invocation: InvocationContext) -> str:
    return invocation.agent.name if invocation.agent else ""


def is_live(invocation: InvocationContext) -> bool:
    config = invocation.run_config
    return invocation.live_request_queue is not None or bool(config and config.support_cfc)
