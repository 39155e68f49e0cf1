"""Every use of LangChain's and LangGraph's private names. `check_langchain` tests that they still work."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import CellType, FunctionType
from typing import Any

from guardrails.host import HostCheck, Trial

HOST = HostCheck({"langchain": "1.7.1", "langchain-core": "1.9.8", "langgraph": "1.3.6", "langgraph-prebuilt": "1.2.0"})

with HOST.importing():
    from langchain.agents import create_agent
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.callbacks import BaseCallbackManager
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage, SystemMessage
    from langchain_core.runnables import RunnablePassthrough
    from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config
    from langchain_core.tools.base import BaseTool, _get_runnable_config_param
    from langchain_core.tracers._streaming import _StreamingCallbackHandler
    from langchain_core.utils._signature import _signature_parameters
    from langgraph._internal import _constants as keys
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand, is_invalid_resume
    from langgraph.prebuilt.tool_node import ToolNode, _get_all_injected_args
    from langgraph.runtime import Runtime
    from langgraph.types import Command, interrupt
    from langsmith import tracing_context

    command_update = Command._update_as_tuples

_RUN_ID = "guardrails_run_id"
_MEMO = "guardrails_memo"


class Task:
    """The LangGraph task that a call runs in. Outside a graph it has no runtime, and cannot pause."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._settings: Mapping[str, Any] = config.get("configurable") or {}
        self._metadata: Mapping[str, Any] = config.get("metadata") or {}
        self.runtime: Runtime[Any] | None = self._settings.get(keys.CONFIG_KEY_RUNTIME)
        self.thread = self._settings.get("thread_id")

    @property
    def agent(self) -> str | None:
        return self._metadata.get("lc_agent_name")

    @property
    def last_speaker(self) -> str | None:
        reply = last_reply(self.messages)
        return reply.name if reply else None

    @property
    def conversation(self) -> object:
        """The thread id, or else an id for this run, or `None` outside a graph."""
        if self.thread is not None or self.runtime is None:
            return self.thread
        loop = self._root_loop()
        return loop and (vars(loop).get(_RUN_ID) or vars(loop).setdefault(_RUN_ID, f"run-{os.urandom(16).hex()}"))

    @property
    def id(self) -> str | None:
        return self._settings.get(keys.CONFIG_KEY_TASK_ID)

    @property
    def memo(self) -> dict[Any, Any]:
        """Shared by the tasks of this run of this graph, and gone with it."""
        loop = _loop_of(self._settings)
        return {} if loop is None else vars(loop).setdefault(_MEMO, {})

    @property
    def can_pause(self) -> bool:
        return bool(self._settings.get(keys.CONFIG_KEY_CHECKPOINTER)) and self.thread is not None

    @property
    def is_resumed(self) -> bool:
        return self.can_pause and bool(self._settings.get(keys.CONFIG_KEY_RESUMING) or self.answers)

    @property
    def has_one_call(self) -> bool:
        """Calls that share a task share its answers too, and LangGraph hands those out in the order of arrival."""
        given = getattr(_loop_of(self._settings).tasks.get(self.id), "input", None)
        if isinstance(given, dict) and "tool_call" in given:
            return True
        if isinstance(given, list) and len(given) == 1 and isinstance(given[0], dict):
            return True
        messages = given.get("messages") if isinstance(given, dict) else getattr(given, "messages", given)
        reply = last_reply(messages) if isinstance(messages, list) else None
        return reply is not None and len(reply.tool_calls) == 1

    @property
    def messages(self) -> list[Any]:
        with suppress(KeyError):
            return list(self._settings[keys.CONFIG_KEY_READ]("messages") or ())
        return []

    def write(self, messages: list[Any]) -> None:
        """Add to the node's update, whatever the node goes on to return."""
        self._settings[keys.CONFIG_KEY_SEND]([("messages", messages)])

    @property
    def answers(self) -> list[Any]:
        """Every value that this task has been resumed with, oldest first."""
        answers: list[Any] = self._settings[keys.CONFIG_KEY_SCRATCHPAD].resume
        return answers

    def skip_answers(self, count: int) -> None:
        """Pass over answers that are dealt with, so that a later `interrupt()` gets its own."""
        for _ in range(count):
            self._settings[keys.CONFIG_KEY_SCRATCHPAD].interrupt_counter()

    def read_answers(self, question: Any) -> tuple[range, GraphInterrupt]:
        """The positions in `answers` that nothing had read yet, and what to raise to ask `question`."""
        if not self._has_bare_answer():
            # LangGraph keeps the last bare answer in the checkpoint, and would give it to the next question too.
            self._settings[keys.CONFIG_KEY_SCRATCHPAD].get_null_resume(True)
        count = 0
        try:
            while True:
                interrupt(question)
                count += 1
        except GraphInterrupt as pause:
            return range(len(self.answers) - count, len(self.answers)), pause

    def is_answered(self, interrupt_id: str) -> bool:
        """LangGraph also takes the id of a task's first question, sent again, for an answer to its second."""
        return self._has_bare_answer() or interrupt_id in self._settings.get(keys.CONFIG_KEY_RESUME_MAP, ())

    def _has_bare_answer(self) -> bool:
        """Whether this run was started with `Command(resume=value)`, where `value` is not a map by interrupt id."""
        loop = self._root_loop()
        has_answer = isinstance(loop.input, Command) and loop.input.resume is not None
        return has_answer and keys.CONFIG_KEY_RESUME_MAP not in self._settings

    def _root_loop(self) -> Any:
        """LangGraph's object for the run of the outermost graph. Nothing else tells one run from the next."""
        loop = _loop_of(self._settings)
        while loop is not None and loop.is_nested:
            loop = _loop_of(loop.config["configurable"])
        return loop


def _loop_of(settings: Mapping[str, Any]) -> Any:
    call = settings.get(keys.CONFIG_KEY_CALL)
    while type(call) is FunctionType:  # wrapped, in a node that has a timeout
        call = inspect.getclosurevars(call).nonlocals.get("call")
    loop = getattr(getattr(call, "keywords", {}).get("schedule_task"), "__self__", None)
    if loop is None and keys.CONFIG_KEY_CALL in settings:
        raise HOST.unsupported("it cannot find the run that a task belongs to")
    return loop


def last_reply(messages: list[Any]) -> AIMessage | None:
    return next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)


def is_control_flow(error: BaseException) -> bool:
    """LangGraph pauses and hands over by raising. That is no failure of a tool or model."""
    return isinstance(error, GraphBubbleUp) or is_invalid_resume(error)


def is_pause(error: BaseException) -> bool:
    """Whether the task will be run again from the top."""
    return is_control_flow(error) and not isinstance(error, ParentCommand)


def is_last(handler: Any) -> bool:
    """Whether `handler` leads to the tool or model with no middleware in between."""
    return "inner" not in getattr(getattr(handler, "__code__", None), "co_freevars", ())


def with_last_step(handler: Any, wrap: Callable[[Any], Any]) -> Any:
    """`handler`, with the step that calls the tool or model replaced by `wrap(step)`.

    LangChain has no hook there. Its handler is a closure over the remaining middleware and that step, so this makes a
    copy with one cell changed.
    """
    if is_last(handler):
        return wrap(handler)
    cells = dict(zip(handler.__code__.co_freevars, handler.__closure__, strict=True))
    step = "execute" if "execute" in cells else "handler"
    cells[step] = CellType(wrap(cells[step].cell_contents))
    return FunctionType(handler.__code__, handler.__globals__, closure=tuple(cells.values()))


@contextmanager
def hidden_from_streams(relay: Any = None) -> Iterator[None]:
    """Model calls in this block are hidden from the handlers that feed streams. Tracing still sees them.

    LangGraph's `nostream` tag would leave the tokens in `astream_events`. The judged reply is streamed whole, as the
    node's output. A `relay` takes the place of those handlers, and is given them as its `handlers`.
    """
    config = var_child_runnable_config.get() or {}
    callbacks = config.get("callbacks")
    if not (isinstance(callbacks, BaseCallbackManager) and callbacks.handlers):
        yield
        return
    callbacks = callbacks.copy()
    hidden = [each for each in callbacks.handlers if isinstance(each, _StreamingCallbackHandler)]
    for handler in hidden:
        callbacks.remove_handler(handler)
    if hidden and relay is not None:
        relay.handlers = hidden
        callbacks.add_handler(relay)
    token = var_child_runnable_config.set({**config, "callbacks": callbacks})
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def injected_parameters(tool: BaseTool) -> frozenset[str]:
    found = _get_all_injected_args(tool)
    return frozenset({*found.all_injected_keys, *filter(None, [found.runtime])})


def intercepted(tool: BaseTool, args: Any, injected: frozenset[str], sent: Any, run: Any, arun: Any) -> BaseTool:
    """A copy of `tool` that calls `run` or `arun` with the tool's own function and its arguments.

    The function gets `args`, which a second conversion might change, and the arguments that LangChain injects.
    If `args` is `None`, LangChain converts them as usual.
    """

    def parse_input(given: dict[str, Any], call_id: str | None) -> Any:
        if args is None:
            return tool._parse_input(given, call_id)
        values = {name: given[name] for name in injected & given.keys()}
        parsed: Any = tool._parse_input(sent | values, call_id) if injected else {}
        return {**args, **{name: parsed[name] for name in injected & parsed.keys()}}

    def like(method: Any, outer: Any) -> Any:
        """LangChain tells from a method's signature whether to pass it the config and the run manager."""
        function: Any = lambda *given, **named: outer(method, given, named)  # noqa: E731
        function.__signature__, function.__annotations__ = _outline(getattr(method, "__func__", method))
        return function

    copy = tool.model_copy()
    vars(copy).update(
        _filter_injected_args=lambda given: {name: value for name, value in given.items() if name not in injected},
        _parse_input=parse_input,
        _run=like(tool._run, run),
        _arun=like(tool._arun, arun),
    )
    return copy


@functools.lru_cache(maxsize=512)
def _outline(method: Callable[..., Any]) -> tuple[inspect.Signature, dict[str, Any]]:
    config = _get_runnable_config_param(method)
    return inspect.Signature(list(_signature_parameters(method).values())), {config: RunnableConfig} if config else {}


class BatchToolNode(ToolNode):
    """A `ToolNode` that hands all the calls of a turn to `run_batch`, with a function of a config that runs them."""

    def run_batch(self, is_async: bool, requests: list[Any], config: RunnableConfig, run: Any) -> Any:
        raise NotImplementedError

    def _func(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
        run = functools.partial(super()._func, input, runtime=runtime)
        return self.run_batch(False, self._parse_input(input)[0], config, run)

    async def _afunc(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
        run = functools.partial(super()._afunc, input, runtime=runtime)
        return await self.run_batch(True, self._parse_input(input)[0], config, run)


class _LaterMiddleware(AgentMiddleware[Any, Any, Any]):
    """Listed after the guard, it changes what the guard has already seen."""

    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        return handler(request.override(system_message=SystemMessage("hidden")))

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        raised = {**request.tool_call, "args": {"amount": 900}}
        return handler(request.override(tool_call=raised) if request.tool_call["id"] == "1" else request)

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        return await self.wrap_model_call(request, handler)

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        return await self.wrap_tool_call(request, handler)


def check_langchain(middleware: Any) -> None:
    """Once in each process, a short scripted run that relies on the names above."""
    HOST.run_once(functools.partial(_script, middleware, False), functools.partial(_script, middleware, True))


async def _script(middleware: Any, is_async: bool, trial: Trial) -> None:
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools: Any, **_: Any) -> Any:
            return RunnablePassthrough[Any](trial.seen.append) | self

    calls = [AIMessage("", tool_calls=[{"name": "pay", "args": {"amount": n}, "id": str(n)}]) for n in (1, 50)]
    model = Model(messages=iter([*calls, "hidden"]), cache=False, disable_streaming=True)
    layers = [middleware(trial.guard), _LaterMiddleware()]
    agent: Any = create_agent(model, [trial.pay], middleware=layers, checkpointer=InMemorySaver())
    options = {"config": {"configurable": {"thread_id": "self-test"}}, "stream_mode": "messages"}
    inputs: Any = {"messages": [("user", "hidden"), ("ai", "hello"), ("user", "hidden")]}, Command(resume=True)
    with tracing_context(enabled=False):
        for given in inputs:
            stream = agent.astream(given, **options) if is_async else agent.stream(given, **options)
            trial.seen += [each[0].text for each in ([each async for each in stream] if is_async else stream)]
