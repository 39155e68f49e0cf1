"""The methods that an agent loop calls. `Guard` gives their decisions; `guard.aio` gives them to await."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from guardrails.cel.runtime.interop import plain
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import Answer, Decision, Event

Result = TypeVar("Result")
Context = Mapping[str, Any] | None


class Reply(NamedTuple):
    """An answer, with what the caller knows about the call that it is for."""

    answer: Answer
    event: Event | None = None
    call_id: str | None = None
    schema: ToolSchema | None = None
    why_not: str = "it was not approved"
    has_run: bool = False
    is_from_decision: bool = False


class Hooks(ABC, Generic[Result]):
    """Every hook takes the conversation's `session`, trusted facts from the application as `context`, and a `call_id`
    that links a call's records. None raises: what cannot be judged is denied.

    At the tool hooks, `schema` is for a host that knows the tool better than `tools=` did.
    """

    @abstractmethod
    def _decide(self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None) -> Result: ...

    @abstractmethod
    def _take_reply(self, reply: Reply) -> Result:
        """What `resolve` does, with the further details that a host may have."""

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

    def resolve(
        self,
        question: Decision | str,
        approved: bool = True,
        by: str | None = None,
        *,
        schema: ToolSchema | None = None,
    ) -> Result:
        """Answer an `ask`, given its decision or that decision's id, and get the final decision.

        Only `True` approves. An unknown, used or expired question gives a denial.
        """
        if isinstance(question, Decision):
            return self._take_reply(
                Reply(
                    Answer(question.id, approved is True, by),
                    question.event,
                    question.call_id,
                    schema,
                    is_from_decision=True,
                )
            )
        return self._take_reply(Reply(Answer(question, approved is True, by), schema=schema))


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
