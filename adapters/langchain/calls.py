"""One tool call, from its admission to its result. The middleware, the tool node and plain tools share it."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langchain_core.tools.base import _get_runnable_config_param
from langchain_core.utils._signature import _signature_parameters
from langgraph.errors import ParentCommand

from guardrails.engine.flow import ToolCall, run_now
from guardrails.events import Decision, Effect

from ..translation import as_text
from .admission import Admission, Gate
from .callers import Caller
from .pace import Pace
from .results import Inspection, ReplacedError
from .subagents import JUDGED, watching
from .task import Task, is_control_flow, is_pause
from .toolbox import Signature


class Call:
    """`request` has the `name`, `args` and `id` of the call. `signature` is `None` if there is no such tool."""

    admission: Admission
    _tool: BaseTool

    def __init__(
        self, request: Mapping[str, Any], signature: Signature | None, caller: Caller, task: Task, pace: Pace
    ) -> None:
        self.signature = signature
        self.name: str = signature.schema.name if signature else request["name"]
        self.id: str | None = request.get("id")
        self._injected = signature.injected if signature else frozenset()
        self.args = self._without_injected(request["args"])
        self.caller = caller
        self.has_started = False
        self.is_replaced = False
        """Whether the model gets a substitute."""
        self._is_judged = False
        self._is_over = False
        self._has_failed = False
        self._task = task
        self._pace = pace

    async def admit(self, in_turn: bool = False, objection: str | None = None) -> None:
        """Raises `GraphInterrupt` to ask."""
        self._gate = Gate(self._steps(self._pace), self._task, self._pace, in_turn)
        objection = self.caller.failure or objection
        self.admission = self._gate.refuse(objection) if objection else await self._gate.admit()

    async def keep(self, always: bool = False) -> None:
        """Call this when the task pauses."""
        if not self._is_over:
            await self._gate.keep(self.admission, always)

    async def run(self, tool: BaseTool | None, invoke: Callable[[Any, dict[str, Any]], Any]) -> Any:
        """Give the substitute, or what `invoke(tool, args)` gives once that is judged."""
        admission = self.admission
        if admission.response is not None:
            return self._substitute(admission.response, admission.is_refusal)
        self.has_started = True
        if tool is None:
            return await self._pace.of(invoke(None, admission.args))  # LangChain says that there is no such tool
        try:
            output = await self._pace.of(invoke(self._stand_in(tool), admission.args))
        except Exception as error:
            if is_pause(error):
                await self.keep()
            if self._is_judged or is_control_flow(error):
                raise
            return await self._recover(error, self._pace)
        if self._has_failed:
            return await self._judge_apology(output)
        return output if self._is_judged else await self.judge_output(output)

    async def judge_output(self, output: Any) -> Any:
        """For a result that did not come from the tool's function, such as one from a cache."""
        return await self._judge(output, self._pace, has_artifact=False)

    async def _judge_apology(self, output: Any) -> Any:
        """LangChain has made a result of an error that no rule answered. The model reads it, but it is no success."""
        try:
            return await Inspection(self._steps(self._pace), self.admission.args, None, self._task, self._pace).apology(
                output
            )
        except ReplacedError as replaced:
            return self._replacement(replaced.decision)

    def _stand_in(self, tool: BaseTool) -> BaseTool:
        """A copy for this call, with the guard between LangChain and the tool's function.

        There the result is still the tool's own value, and no callback, stream or error handler has seen it yet.
        """
        self._tool = tool

        def run(*positional: Any, **keywords: Any) -> Any:
            return run_now(self._execute(False, positional, keywords))

        async def arun(*positional: Any, **keywords: Any) -> Any:
            return await self._execute(True, positional, keywords)

        copy = tool.model_copy()
        vars(copy).update(
            metadata={**(tool.metadata or {}), JUDGED: self.id},
            _filter_injected_args=self._without_injected,
            _parse_input=self._parse_input,
            _run=_like(type(tool)._run, run),
            _arun=_like(type(tool)._arun, arun),
        )
        return copy

    def _without_injected(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in args.items() if name not in self._injected}

    def _parse_input(self, given: dict[str, Any], call_id: str | None) -> dict[str, Any]:
        """The judged arguments, which a second conversion might change, and those that LangChain injects."""
        if not self._injected:
            return dict(self.admission.args)
        injected = {name: given[name] for name in self._injected & given.keys()}
        parsed: Any = self._tool._parse_input(self.args | injected, call_id)
        return {**self.admission.args, **{name: parsed[name] for name in self._injected & parsed.keys()}}

    async def _execute(self, waits: bool, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """`waits` is false in an async run too, when LangChain has moved a sync tool to a thread."""
        pace, tool = Pace(self._pace.guard, waits), self._tool
        has_artifact = tool.response_format == "content_and_artifact"
        self._is_judged, self._has_failed = True, False
        try:
            with watching(pace.guard, self.caller):
                output = await pace.of((tool._arun if waits else tool._run)(*positional, **keywords))
        except ParentCommand as handover:
            handover.args = (await self._judge(handover.args[0], pace, has_artifact=False),)
            if not self.is_replaced:
                raise
            output = handover.args[0]
        except Exception as error:
            if is_control_flow(error):
                raise
            output = await self._recover(error, pace)
        else:
            output = await self._judge(output, pace, has_artifact)
        return (output, None) if has_artifact and self.is_replaced else output

    async def _judge(self, output: Any, pace: Pace, has_artifact: bool) -> Any:
        self._is_over = True
        notice = self.admission.notice if self.id is not None else None
        if notice is None and "after_tool" not in pace.guard.index.hooks:
            return output
        inspection = Inspection(self._steps(pace), self.admission.args, notice, self._task, pace)
        try:
            if has_artifact and isinstance(output, tuple) and len(output) == 2:
                return await inspection.output(output[0]), await inspection.part(output[1])
            return await inspection.output(output)
        except ReplacedError as replaced:
            return self._replacement(replaced.decision)

    async def _recover(self, error: Exception, pace: Pace) -> Any:
        self._is_over = True
        if "on_tool_error" in pace.guard.index.hooks:
            decision = await pace.of(self._steps(pace).failed(self.admission.args, error))
            if decision.response is not None:
                return self._replacement(decision)
        self._has_failed = True
        raise error

    def _replacement(self, decision: Decision) -> Any:
        return self._substitute(decision.response, decision.effect is Effect.DENY)

    def _substitute(self, response: Any, is_refusal: bool) -> Any:
        self.is_replaced = True
        if self.id is None:
            return response
        status = "error" if is_refusal else "success"
        return ToolMessage(as_text(response), name=self.name, tool_call_id=self.id, status=status)

    def _steps(self, pace: Pace) -> ToolCall[Any]:
        session, context, _ = self.caller
        schema = self.signature and self.signature.schema
        return ToolCall(
            pace.hooks, self.name, self.args, session=session, context=context, call_id=self.id, schema=schema
        )


def _like(method: Callable[..., Any], function: Any) -> Any:
    """LangChain tells from a method's signature whether to pass it the config and the run manager."""
    function.__signature__, function.__annotations__ = _outline(method)
    return function


@functools.lru_cache(maxsize=512)
def _outline(method: Callable[..., Any]) -> tuple[inspect.Signature, dict[str, Any]]:
    config = _get_runnable_config_param(method)
    return inspect.Signature(list(_signature_parameters(method).values())), {config: RunnableConfig} if config else {}
