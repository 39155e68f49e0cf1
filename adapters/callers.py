"""Who an event is judged for: the context, user and session, and what an agent takes from the tool that runs it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from guardrails.cel.runtime.interop import plain
from guardrails.engine.decorator import caller, calling_as
from guardrails.engine.flow import Approver
from guardrails.engine.guard import Guard

from .translation import session_id


class Parent(NamedTuple):
    """What stands at the tool that is running."""

    guard: Guard | None
    approver: Approver | None = None


parent: ContextVar[Parent | None] = ContextVar("guardrails_parent", default=None)


@contextmanager
def inside_tool(outer: Parent, session: Any, context: Mapping[str, Any]) -> Iterator[None]:
    """Agents and guarded functions that start in this block share the session and context of the tool's call."""
    token = parent.set(outer)
    try:
        with calling_as(session, context):
            yield
    finally:
        parent.reset(token)


def merged(context: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`over` laid over `context`, and its `user` over that one's."""
    both = {**context, **over}
    if "user" in context and "user" in over:
        under, above = plain(context["user"]), plain(over["user"])
        if type(under) is dict and type(above) is dict:
            both["user"] = under | above
    return both


def with_inherited(context: dict[str, Any]) -> dict[str, Any]:
    """`context` over that of the running tool or `guard.session` block, unless that is for another user."""
    outer = caller.get()[1]
    if not outer or len({user_id(outer), user_id(context)} - {None}) > 1:
        return context
    is_subagent = parent.get() is not None
    return merged({key: value for key, value in outer.items() if key != "agent" or not is_subagent}, context)


def user_id(context: Mapping[str, Any]) -> str | None:
    """`context.user` if it is an id itself, or else its `id` or `email`."""
    given = context.get("user")
    user = given if given is None else plain(given)
    if user is None or type(user) in (str, int):
        return None if user is None else str(user)
    found = (user.get(key) if type(user) is dict else getattr(given, key, None) for key in ("id", "email"))
    return next((str(each) for each in found if each not in (None, "")), None)


def own_session(conversation: object, context: Mapping[str, Any]) -> str:
    """Another user who names the same conversation gets another session."""
    user = user_id(context)
    return session_id(conversation) if user is None else session_id(user, conversation)


def session_for(conversation: object, context: Mapping[str, Any]) -> Any:
    """What rules read as `session`. That of the running tool or `guard.session` block wins, so no budget resets."""
    outer = caller.get()[0]
    return outer if outer is not None or conversation is None else own_session(conversation, context)


def session_of_message(session: Any) -> Any:
    """A subagent's message is a model's. Kept apart, it cannot pass for something that the user said."""
    return session if session is None or parent.get() is None else f"{session}#delegated"


def undecorated(function: Any, guard: Guard | None) -> Any:
    """A function under this guard's `@guard.tool` would otherwise be judged, counted and asked about twice."""
    its_guard, wrapper, original = getattr(function, "__dict__", {}).get("guarded_by", (None, None, None))
    return original if guard is not None and its_guard is guard and wrapper is function else function
