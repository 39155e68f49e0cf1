"""One call to the model, with the hooks of the agent and of the model around it.

All five run inside `wrap_model_call`: that adds no node to the graph, and text replaced there is never checkpointed.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableBinding
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command
from pydantic import TypeAdapter

from guardrails import Effect
from guardrails.host import NO_USAGE, History, ModelCall, as_text

from . import history, messages
from ._compat import Task, hidden_from_streams, is_control_flow, last_reply, with_last_step
from .streams import MaskedTokens

WITHDRAWN = "guardrails_withdrawn"
"""In a reply's metadata: the tools that it calls although a rule removed them from the available tools."""
_NO_SYSTEM = SystemMessage("")
Handler = Callable[[ModelRequest[Any]], Any]
Response = ModelResponse[Any]


class GuardedModelCall:
    def __init__(self, call: ModelCall, task: Task) -> None:
        self._call = call
        self._binding = call.binding
        self._task = task
        self._history = History(call)
        self._edited: list[BaseMessage] = []
        """Earlier messages as they must stay in the history."""
        self._withdrawn: set[str] = set()
        self._substitute_id: str | None = None
        self._tokens: MaskedTokens | None = None

    async def run(self, request: ModelRequest[Any], handler: Handler) -> Response | ExtendedModelResponse[Any]:
        judged = None
        try:
            response = await self._respond(request, handler)
            judged = last_reply(response.result)
        except Exception:
            if self._edited:  # other middleware may recover, and the run then goes on without our command
                self._task.write(self._edited)
            raise
        finally:
            if self._tokens is not None:
                await self._tokens.end(judged)
        if self._history.has_rules:
            history.mark(self._history, response.result)
        return ExtendedModelResponse(response, Command(update={"messages": self._edited})) if self._edited else response

    async def _respond(self, request: ModelRequest[Any], handler: Handler) -> Response:
        self._call.model = _model_name(request.model)
        if self._binding.has_rules("before_agent") or self._history.has_rules:
            given = request.state["messages"]
            self._edited, substitute = await _judge_input(given, self._call, self._history, self._task)
            if substitute is not None:
                return self._substitute(substitute)
            if self._edited:
                request = request.override(messages=messages.with_edits(request.messages, given, self._edited))
        if self._binding.has_rules("before_model"):
            handler = with_last_step(
                handler, lambda send: self._binding.as_callback(lambda last: self._send(last, send))
            )
        holds_output = self._binding.holds_output
        if holds_output and request.response_format is None and not self._binding.holds_stream:
            self._tokens = MaskedTokens(self._call)
        try:
            with hidden_from_streams(self._tokens) if holds_output else nullcontext():
                response: Response = await self._binding.wait(handler(request))
        except Exception as error:
            if is_control_flow(error) or (decision := await self._call.failed(error)).response is None:
                raise
            return self._substitute(decision.response)
        reply = last_reply(response.result)
        if reply is None or (reply.id is not None and reply.id == self._substitute_id):
            return response
        return await self._after(response, reply)

    async def _send(self, request: ModelRequest[Any], send: Handler) -> Any:
        """`before_model`, on the request as the model will get it."""
        self._call.model = _model_name(request.model)
        if (kept := messages.without_refused(request.messages)) is not request.messages:
            request = request.override(messages=kept)
        system = request.system_message or _NO_SYSTEM
        shown, names = messages.described(request.messages), list(map(_tool_name, request.tools))
        decision = await self._call.before_model(shown, messages.text_of(system), names)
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
        return await self._binding.wait(send(request.override(**changes) if changes else request))

    async def _after(self, response: Response, reply: AIMessage) -> Response:
        is_structured = response.structured_response is not None
        said = _structured_text(response, reply) if is_structured else messages.text_of(reply)
        calls = [{"name": call["name"], "args": call["args"]} for call in reply.tool_calls]
        counts: Any = reply.usage_metadata or {}
        usage = {name: counts[name] for name in NO_USAGE if name in counts}
        decision = await self._call.after_model(said, calls, usage, is_answer=is_structured or not calls)
        if decision.response is not None:
            return self._substitute(decision.response, reply)
        text = decision.text
        if is_structured and text != said:
            return replace(self._substitute(text, reply), structured_response=_parsed(text, response))
        # Any words beside a structured answer have not been judged.
        unjudged = is_structured and reply.tool_calls and self._binding.holds_output
        judged = messages.with_text(reply, "" if unjudged else text) if unjudged or text != said else reply
        if text != said and not reply.tool_calls:  # beside calls, providers want it back untouched
            judged = messages.without_reasoning(judged)
        if withdrawn := sorted(self._withdrawn.intersection(call["name"] for call in reply.tool_calls)):
            judged = judged.model_copy(update={"response_metadata": {**reply.response_metadata, WITHDRAWN: withdrawn}})
        if judged is reply:
            return response
        return replace(response, result=[judged if message is reply else message for message in response.result])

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


def is_history_masked(task: Task, guard: object) -> bool:
    """Whether an earlier model call of this run has done it. A retry of that same call needs its edits again."""
    done_by: str | None = task.memo.get(id(guard), (task.id,))[0]
    return done_by != task.id


async def _judge_input(
    given: Sequence[BaseMessage], call: ModelCall, past: History, task: Task
) -> tuple[list[BaseMessage], Any]:
    """The messages that must change in the history, and the substitute for the answer if there is one.

    Middleware that retries a model call gets the same outcome, so that a message is counted once.
    """
    last_task, edited, substitute = task.memo.get(id(call.binding.guard), (None, None, None))
    if edited is not None and last_task == task.id:
        return edited, substitute
    is_first_call = edited is None
    unnamed = [each for each in given if each.id is None]
    for message in unnamed:
        message.id = str(uuid4())
    new = messages.new_from_user(given) if call.binding.has_rules("before_agent") else []
    decided = [(each, await call.before_agent(messages.text_of(each))) for each in new]
    substitute = next((decision.response for _, decision in decided if decision.response is not None), None)
    edited = [
        history.edited(each, decision.text if decision.response is None else None)
        for each, decision in decided
        if decision.changed or decision.response is not None
    ]
    # What the run adds after this is judged live. With no context, the refusal of a new message ends the run here.
    if is_first_call and past.has_rules and not (call.caller.error and substitute is not None):
        edited += await history.masked(past, given, set(map(id, new)))
    if edited and unnamed:
        # deepagents stores tuples with no id. When the thread is read back, an edit would be added beside the original.
        task.write([RemoveMessage(REMOVE_ALL_MESSAGES), *messages.with_edits(given, given, edited)])
    task.memo[id(call.binding.guard)] = task.id, edited, substitute
    return edited, substitute
