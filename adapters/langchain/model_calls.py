"""One call to the model, with the hooks of the agent and of the model around it.

All five run inside `wrap_model_call`: that adds no node to the graph, and text replaced there is never checkpointed.
"""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableBinding
from langgraph.types import Command
from pydantic import TypeAdapter

from guardrails.events import HOOKS, Decision, Effect

from ..translation import as_text, must_hold_output
from . import messages
from .callers import Caller, judge
from .hearing import hear
from .ordering import with_last_step
from .pace import Pace
from .streaming import held_back
from .task import Task, is_control_flow, last_reply

MODEL_HOOKS = frozenset(name for name, hook in HOOKS.items() if not hook.has_tool)
WITHDRAWN = "guardrails_withdrawn"
"""In a reply's metadata: the tools that it calls although a rule took them off the offer."""
_NO_SYSTEM = SystemMessage("")
_USAGE = ("input_tokens", "output_tokens", "total_tokens")
Handler = Callable[[ModelRequest[Any]], Any]
Response = ModelResponse[Any]


class ModelCall:
    def __init__(self, caller: Caller, task: Task, pace: Pace) -> None:
        self._caller = caller
        self._task = task
        self._pace = pace
        self._hooks = pace.guard.index.hooks
        self._edited: list[BaseMessage] = []
        """The user's messages as they must stay in the history."""
        self._withdrawn: set[str] = set()
        self._substitute_id: str | None = None
        self._model: Any = None

    async def run(self, request: ModelRequest[Any], handler: Handler) -> Response | ExtendedModelResponse[Any]:
        try:
            response = await self._respond(request, handler)
        except Exception:
            if self._edited:  # other middleware may recover, and the run then goes on without our command
                self._task.write(self._edited)
            raise
        return ExtendedModelResponse(response, Command(update={"messages": self._edited})) if self._edited else response

    async def _respond(self, request: ModelRequest[Any], handler: Handler) -> Response:
        if "before_agent" in self._hooks:
            self._edited, substitute = await hear(request.state["messages"], self._caller, self._task, self._pace)
            if substitute is not None:
                return self._substitute(substitute)
            if self._edited:
                request = request.override(
                    messages=messages.with_edits(request.messages, request.state["messages"], self._edited)
                )
        self._model = request.model
        if "before_model" in self._hooks:
            handler = with_last_step(handler, lambda send: self._pace.handler(lambda last: self._send(last, send)))
        try:
            with held_back() if must_hold_output(self._pace.guard) else nullcontext():
                response: Response = await self._pace.of(handler(request))
        except Exception as error:
            if is_control_flow(error) or "on_model_error" not in self._hooks:
                raise
            decision = await self._judge("on_model_error", error)
            if decision.response is None:
                raise
            return self._substitute(decision.response)
        reply = last_reply(response.result)
        if reply is None or (reply.id is not None and reply.id == self._substitute_id):
            return response
        return await self._after(response, reply)

    async def _send(self, request: ModelRequest[Any], send: Handler) -> Any:
        """`before_model`, on the request as the model will get it."""
        self._model = request.model
        if (kept := messages.without_refused(request.messages)) is not request.messages:
            request = request.override(messages=kept)
        system = request.system_message or _NO_SYSTEM
        shown, names = messages.described(request.messages), list(map(_tool_name, request.tools))
        decision = await self._judge("before_model", shown, messages.text_of(system), names, _model_name(self._model))
        if decision.response is not None:
            substitute = self._substitute(decision.response)
            if decision.effect is Effect.DENY:
                substitute.result[0].response_metadata[messages.REFUSED_REQUEST] = True
            return substitute
        changes: dict[str, Any] = {}
        if "messages" in decision.changed:
            changes["messages"] = messages.rewritten(request.messages, shown, decision.messages)
        if "system" in decision.changed:
            changes["system_message"] = messages.with_text(system, decision.system) if decision.system else None
        if "tools" in decision.changed:
            self._withdrawn = set(names) - set(decision.tools)
            changes["tools"] = [tool for tool in request.tools if _tool_name(tool) not in self._withdrawn]
        return await self._pace.of(send(request.override(**changes) if changes else request))

    async def _after(self, response: Response, reply: AIMessage) -> Response:
        is_structured = response.structured_response is not None
        text = said = _structured_text(response, reply) if is_structured else messages.text_of(reply)
        hooks: dict[str, tuple[Any, ...]] = {}
        if "after_model" in self._hooks:
            calls = [{"name": call["name"], "args": call["args"]} for call in reply.tool_calls]
            counts: Any = reply.usage_metadata or {}
            usage = {name: counts[name] for name in _USAGE if name in counts}
            hooks["after_model"] = (calls, usage, _model_name(self._model))
        if "after_agent" in self._hooks and (is_structured or not reply.tool_calls):
            hooks["after_agent"] = ()
        for hook, details in hooks.items():
            decision = await self._judge(hook, text, *details)
            if decision.response is not None:
                return self._substitute(decision.response, reply)
            text = decision.text
        if is_structured and text != said:
            return replace(self._substitute(text, reply), structured_response=_parsed(text, response))
        # Any words beside a structured answer have not been judged.
        unjudged = is_structured and reply.tool_calls and must_hold_output(self._pace.guard)
        judged = messages.with_text(reply, "" if unjudged else text) if unjudged or text != said else reply
        if text != said and not reply.tool_calls:  # beside calls, providers want it back untouched
            judged = messages.without_reasoning(judged)
        if withdrawn := sorted(self._withdrawn.intersection(call["name"] for call in reply.tool_calls)):
            judged = judged.model_copy(update={"response_metadata": {**reply.response_metadata, WITHDRAWN: withdrawn}})
        if judged is reply:
            return response
        return replace(response, result=[judged if message is reply else message for message in response.result])

    def _judge(self, hook: str, *variables: Any) -> Awaitable[Decision]:
        return judge(hook, variables, self._caller, self._pace)

    def _substitute(self, response: Any, reply: AIMessage | None = None) -> Response:
        self._substitute_id = str(uuid4())
        usage = reply.usage_metadata if reply else None
        message = AIMessage(as_text(response), id=self._substitute_id, name=self._task.agent, usage_metadata=usage)
        return ModelResponse([message])


def _structured_text(response: Response, reply: AIMessage) -> str:
    """The JSON of a structured answer, which comes as the reply's text or as a call that LangChain has answered."""
    answered = {message.tool_call_id for message in response.result if isinstance(message, ToolMessage)}
    return next((as_text(call["args"]) for call in reply.tool_calls if call["id"] in answered), messages.text_of(reply))


def _parsed(text: str, response: Response) -> Any:
    try:
        return TypeAdapter(type(response.structured_response)).validate_json(text)
    except ValueError:
        return None


def _model_name(model: Any) -> str:
    fields = vars(model.bound if isinstance(model, RunnableBinding) else model)
    names = map(fields.get, ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str)), "")


def _tool_name(tool: Any) -> str:
    """A tool that the provider runs is a map, which may have only a `type`, or only one key."""
    if not isinstance(tool, dict):
        return str(tool.name)
    return str(tool.get("function", tool).get("name") or tool.get("type") or next(iter(tool), ""))
