"""The session and context that an event is judged for, and what is inherited from the enclosing tool or block."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, NamedTuple
from urllib.parse import quote

from guardrails.cel.runtime.interop import plain
from guardrails.errors import GuardrailsError
from guardrails.events import DELEGATED


class ContextError(GuardrailsError):
    """The application's `context` function failed."""


class Caller(NamedTuple):
    """What rules read as `session` and `context`."""

    session: Any = None
    context: Mapping[str, Any] = {}
    error: ContextError | None = None
    """Set if the context is not known. Every event that has rules is then denied."""

    def delegated(self) -> "Caller":
        """For a message that a model wrote. In a session of its own, it cannot pass for what the user said."""
        return self if self.session is None else self._replace(session=f"{self.session}{DELEGATED}")


class Scope(NamedTuple):
    """The `guard.session` block or guarded tool that the code is running in."""

    session: Any = None
    context: Mapping[str, Any] | None = None
    binding: Any = None
    """Inside a tool: the `GuardBinding` that judged its call."""


SCOPE = ContextVar("guardrails_scope", default=Scope())  # noqa: B039 (a tuple)
current_scope = SCOPE.get
_quote = lru_cache(maxsize=256)(partial(quote, safe="@:+", errors="surrogatepass"))  # runs at each step of an agent


@contextmanager
def session_scope(session: Any, context: Mapping[str, Any] | None, binding: Any = None) -> Iterator[None]:
    token = SCOPE.set(Scope(session, context, binding or SCOPE.get().binding))
    try:
        yield
    finally:
        SCOPE.reset(token)


def as_context(value: Any) -> dict[str, Any] | None:
    """The fields of a mapping, dataclass or pydantic model; `None` for anything else."""
    fields = value if value is None else plain(value)
    return fields if type(fields) is dict else None


def merge_context(context: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of `over` win. `user` is merged one level down."""
    both = {**context, **over}
    if "user" in context and "user" in over:
        under, above = as_context(context["user"]), as_context(over["user"])
        if under is not None and above is not None:
            both["user"] = under | above
    return both


def inherit_context(context: Mapping[str, Any], is_agent: bool = True) -> Mapping[str, Any]:
    """`context` merged over that of the current scope, unless the two name different users."""
    scope = SCOPE.get()
    outer = as_context(scope.context)
    if not outer or len({user_id(outer), user_id(context)} - {None}) > 1:
        return context
    if is_agent and scope.binding is not None:  # a subagent does not take its parent's name
        outer = {key: value for key, value in outer.items() if key != "agent"}
    return merge_context(outer, context)


def user_id(context: Mapping[str, Any]) -> str | None:
    """`context.user` if it is an id itself, or else its `id` or `email`."""
    given = context.get("user")
    user = given if given is None else plain(given)
    if user is None or type(user) in (str, int):
        return None if user is None else str(user)
    found = (user.get(key) if type(user) is dict else getattr(given, key, None) for key in ("id", "email"))
    return next((str(each) for each in found if each not in (None, "")), None)


def session_id(*parts: object) -> str:
    """One id from several, such as an app, a user and a conversation. Different parts never give the same id."""
    return "/".join(map(_quote, map(str, parts)))


def user_session(conversation: object, context: Mapping[str, Any]) -> str:
    """Includes the user's id, so that another user who names the same conversation gets another session."""
    user = user_id(context)
    return session_id(conversation) if user is None else session_id(user, conversation)


def session_for(conversation: object, context: Mapping[str, Any]) -> Any:
    """The current scope's session wins, so that starting a subagent resets no budget."""
    outer = SCOPE.get().session
    return outer if outer is not None or conversation is None else user_session(conversation, context)
