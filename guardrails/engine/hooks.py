"""The methods that an agent loop calls. `Guard` gives their decisions; `guard.aio` gives them to await."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from guardrails.cel.runtime.interop import plain
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import Decision, Event

Result = TypeVar("Result")
Context = Mapping[str, Any] | None


NOT_APPROVED = "it was not approved"


class Reply(NamedTuple):
    """A request to resume a question's call, with an answer if the caller has one."""

    question: Any
    approved: bool | None = None
    """`None` leaves it to the stored answers."""
    by: Any = None
    note: str | None = None
    event: Event | None = None
    """The call as the caller has it now. It must be the one that was asked about."""
    call_id: str | None = None
    schema: ToolSchema | None = None
    why_not: str = NOT_APPROVED
    is_from_host: bool = False
    """Whether it comes from the adapter that will run the call."""
    is_trusted: bool = True
    """Whether the application vouches for `by`. The value with which a run is resumed may come from any client."""
    must_finish: bool = False
    """Reject the call if answers are lacking and this reply adds none."""
    is_unclear: bool = False
    """As `must_finish`, unless the question has `approvers`."""
    only_answers: bool = False
    holds: bool = False
    """Leave an approved question unused. Its decision is then an `ask` whose cause is `answer`."""


class Hooks(ABC, Generic[Result]):
    """Every hook takes the conversation's `session`, trusted facts from the application as `context`, and a `call_id`
    that links a call's records. None raises: what cannot be judged is denied.

    At the tool hooks, `schema` is for a host that knows the tool better than `tools=` did.
    """

    @abstractmethod
    def _decide(self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None) -> Result: ...

    @abstractmethod
    def _take_reply(self, reply: Reply) -> Result:
        """What `resume` and `resolve` do."""

    def before_agent(
        self, text: Any, *, session: Any = None, context: Context = None, call_id: str | None = None
    ) -> Result:
        """Judge the user's message."""
        event = {"text": text, "session": session, "context": {} if context is None else context}
        return self._decide("before_agent", None, event, call_id, None)

    def after_agent(
        self, text: Any, *, session: Any = None, context: Context = None, call_id: str | None = None
    ) -> Result:
        """Judge the final answer."""
        event = {"text": text, "session": session, "context": {} if context is None else context}
        return self._decide("after_agent", None, event, call_id, None)

    def before_model(
        self,
        messages: Sequence[Mapping[str, Any]],
        system: str | None = None,
        tools: Sequence[str] | None = None,
        model: str | None = None,
        *,
        session: Any = None,
        context: Context = None,
        call_id: str | None = None,
    ) -> Result:
        """Judge a request to the model. A message is `{role, text}`, and `tools` are the names offered."""
        event = {
            "messages": messages,
            "system": _or(system, ""),
            "tools": _or(tools, []),
            "model": _or(model, ""),
            "session": session,
            "context": _or(context, {}),
        }
        return self._decide("before_model", None, event, call_id, None)

    def after_model(
        self,
        text: Any,
        tool_calls: Sequence[Mapping[str, Any]] | None = None,
        usage: Mapping[str, int] | None = None,
        model: str | None = None,
        *,
        session: Any = None,
        context: Context = None,
        call_id: str | None = None,
    ) -> Result:
        """Judge the model's reply. A tool call is `{name, args}`. Usage that is not given is missing, not zero."""
        event = {
            "text": _or(text, ""),
            "tool_calls": _or(tool_calls, []),
            "usage": _with_total(_or(usage, {})),
            "model": _or(model, ""),
            "session": session,
            "context": _or(context, {}),
        }
        return self._decide("after_model", None, event, call_id, None)

    def on_model_error(
        self, error: Any, *, session: Any = None, context: Context = None, call_id: str | None = None
    ) -> Result:
        """Judge an exception from the model. If there is no `response`, raise it as usual."""
        event = {"error": _described(error), "session": session, "context": _or(context, {})}
        return self._decide("on_model_error", None, event, call_id, None)

    def before_tool(
        self,
        name: str,
        args: Any = None,
        *,
        session: Any = None,
        context: Context = None,
        call_id: str | None = None,
        schema: ToolSchema | None = None,
    ) -> Result:
        """Judge a call. Run the tool only if there is no `response`, and then with the decision's `args`."""
        event = {
            "tool": {"name": name},
            "args": {} if args is None else args,
            "session": session,
            "context": {} if context is None else context,
        }
        return self._decide("before_tool", name, event, call_id, schema)

    def after_tool(
        self,
        name: str,
        args: Any,
        result: Any,
        *,
        session: Any = None,
        context: Context = None,
        call_id: str | None = None,
        schema: ToolSchema | None = None,
    ) -> Result:
        """Judge what a tool returned. Give the model the decision's `result`."""
        event = call_event(name, args, session, context)
        event["result"] = result
        return self._decide("after_tool", name, event, call_id, schema)

    def on_tool_error(
        self,
        name: str,
        args: Any,
        error: Any,
        *,
        session: Any = None,
        context: Context = None,
        call_id: str | None = None,
        schema: ToolSchema | None = None,
    ) -> Result:
        """Judge an exception from a tool. If there is no `response`, raise it as usual."""
        event = call_event(name, args, session, context)
        event["error"] = _described(error)
        return self._decide("on_tool_error", name, event, call_id, schema)

    def resume(self, question: Decision | str, *, schema: ToolSchema | None = None) -> Result:
        """The final decision on a question, given its `ask` or that decision's id: judged again, counted and used up.

        While answers are lacking, it gives the `ask` again and changes nothing.
        """
        return self._take_reply(_reply_to(question, schema))

    def resolve(
        self,
        question: Decision | str,
        approved: bool,
        by: Any = None,
        *,
        note: str | None = None,
        schema: ToolSchema | None = None,
    ) -> Result:
        """`answer` and `resume` at once, for a caller who then runs the tool. Only `True` approves.

        If a paused run is waiting on the question, this only answers it, and the decision is still an `ask`.
        """
        return self._take_reply(_reply_to(question, schema)._replace(approved=approved is True, by=by, note=note))


def _reply_to(question: Decision | str, schema: ToolSchema | None) -> Reply:
    if isinstance(question, Decision):
        return Reply(question.id, event=question.event, call_id=question.call_id, schema=schema)
    return Reply(question, schema=schema)


def call_event(name: Any, args: Any, session: Any, context: Context) -> Event:
    return {"tool": {"name": name}, "args": _or(args, {}), "session": session, "context": _or(context, {})}


def _or(value: Any, default: Any) -> Any:
    return default if value is None else value


def _with_total(usage: Any) -> Any:
    usage = usage if type(fields := plain(usage)) is not dict else fields
    if type(usage) is not dict or usage.get("total_tokens") is not None:
        return usage
    parts = [usage.get("input_tokens"), usage.get("output_tokens")]
    return usage | {"total_tokens": sum(filter(None, parts))} if all(type(part) is int for part in parts) else usage


def _described(error: Any) -> Any:
    if isinstance(error, str):
        return {"type": "Error", "message": error}
    if not isinstance(error, BaseException):
        return error
    try:
        return {"type": type(error).__name__, "message": str(error)}
    except Exception:
        return {"type": type(error).__name__}
