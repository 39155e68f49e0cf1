"""Who a call is made for: its session and its context."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from guardrails.cel.runtime.interop import plain
from guardrails.engine.decorator import caller as outer
from guardrails.engine.guard import Guard
from guardrails.errors import GuardrailsError
from guardrails.events import Decision

from ..callers import merged, parent, session_for, with_inherited
from .pace import Pace
from .task import Task

ContextOption: TypeAlias = Mapping[str, Any] | Callable[[Any], Any] | None


class Caller(NamedTuple):
    session: str | None
    context: dict[str, Any]
    failure: str | None = None
    """Why the context is not known, in which case nothing can be judged."""


def check_options(guard: object, context: object) -> None:
    if not isinstance(guard, Guard):
        raise GuardrailsError(f"the guard must come from `Guard.load(…)`, and is a `{type(guard).__name__}`")
    if not (context is None or callable(context) or isinstance(context, Mapping)):
        raise GuardrailsError("`context` must be a map, or a function that gives one")


async def judge(hook: str, variables: tuple[Any, ...], caller: Caller, pace: Pace) -> Decision:
    if caller.failure:
        return pace.guard.refuse(hook, caller.failure, session=caller.session, context=caller.context)
    outcome = getattr(pace.hooks, hook)(*variables, session=caller.session, context=caller.context)
    decision: Decision = await outcome if pace.waits else outcome
    return decision


async def identify(task: Task, option: ContextOption, pace: Pace) -> Caller:
    agent = task.agent
    if agent is not None and parent.get() and (outer.get()[1] or {}).get("agent") == agent:
        agent = task.last_speaker  # a subagent that is handed its parent's config gets the parent's name with it
    context = _host_context(task, agent)
    failure = None
    try:
        given = option(task.runtime) if callable(option) else option
        if pace.waits and inspect.isawaitable(given):
            given = await given
        if inspect.iscoroutine(given):
            given.close()
            failure = "the context function is async, and the run is not"
        elif isinstance(given, Mapping):
            context = merged(context, given)
        elif given is not None:
            failure = "the context function did not give a map"
    except Exception as error:
        failure = f"the context function raised {type(error).__name__}"
    context = with_inherited(context)
    return Caller(session_for(task.conversation, context), context, failure)


def _host_context(task: Task, agent: str | None) -> dict[str, Any]:
    runtime = task.runtime
    given = runtime and runtime.context and plain(runtime.context)
    context = dict(given) if type(given) is dict else {}
    signed_in = runtime and runtime.server_info and runtime.server_info.user
    user = signed_in.identity if signed_in else context.get("user_id")
    if user is not None:
        context.setdefault("user", {"id": user})
    if agent is not None:
        context.setdefault("agent", agent)
    return context
