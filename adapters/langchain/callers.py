"""Who a call is made for: its session and its context."""

import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

from guardrails.cel.interop import plain

from ..translation import session_id
from .pace import Pace
from .task import Task

ContextOption: TypeAlias = Mapping[str, Any] | Callable[[Any], Any] | None


class Caller(NamedTuple):
    session: str | None
    context: dict[str, Any]
    failure: str | None = None
    """Why the context is not known, in which case nothing can be judged."""


parent: ContextVar[Caller | None] = ContextVar("guardrails_langchain_parent", default=None)
"""Set while a guarded tool runs, for any agent that it starts."""


async def identify(task: Task, option: ContextOption, pace: Pace) -> Caller:
    outer = parent.get()
    inherited = dict(outer.context) if outer else {}
    agent = task.agent
    if agent is not None and inherited.pop("agent", None) == agent:
        agent = task.last_speaker  # a subagent that is handed its parent's config gets the parent's name with it
    context = _merged(inherited, _host_context(task, agent))
    failure = None
    try:
        given = option(task.runtime) if callable(option) else option
        if pace.waits and inspect.isawaitable(given):
            given = await given
        if inspect.iscoroutine(given):
            given.close()
            failure = "the context function is async, and the run is not"
        elif isinstance(given, Mapping):
            context = _merged(context, given)
        elif given is not None:
            failure = "the context function did not give a map"
    except Exception as error:
        failure = f"the context function raised {type(error).__name__}"
    session = outer.session if outer and outer.session else _session(task, context)
    return Caller(session, context, failure)


def _host_context(task: Task, agent: str | None) -> dict[str, Any]:
    runtime = task.runtime
    given = plain(runtime.context) if runtime else None
    context = dict(given) if type(given) is dict else {}
    signed_in = runtime and runtime.server_info and runtime.server_info.user
    user = signed_in.identity if signed_in else context.get("user_id")
    if user is not None:
        context.setdefault("user", {"id": user})
    if agent is not None:
        context.setdefault("agent", agent)
    return context


def _merged(context: dict[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**context, **over}
    if isinstance(context.get("user"), Mapping) and isinstance(over.get("user"), Mapping):
        merged["user"] = {**context["user"], **over["user"]}
    return merged


def _session(task: Task, context: dict[str, Any]) -> str | None:
    conversation = task.conversation
    if conversation is None:
        return None
    user = plain(context.get("user"))
    user = user.get("id") if type(user) is dict else user
    return session_id(conversation) if user is None else session_id(user, conversation)
