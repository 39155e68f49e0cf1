"""One tool call, from its decision to its result. The middleware, the tool node and plain tools share it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest

from guardrails.host import Caller, ToolCall, as_text, run_sync

from ._compat import Task, intercepted, is_control_flow, is_pause
from .binding import KnownTool, LangChainBinding
from .deep_agents import unjudged_state
from .interrupts import InterruptApproval
from .results import ReplacedError, ResultFilter
from .subagents import JUDGED, requiring_guards


class GuardedCall:
    """`request` has the `name`, `args` and `id` of the call. `known` is `None` if there is no such tool."""

    has_started = False
    is_replaced = False
    """Whether the model gets a substitute."""
    _is_judged = _is_withdrawn = _is_over = _has_failed = False
    approval: InterruptApproval
    _unjudged: tuple[str, ...] = ()

    def __init__(
        self, binding: LangChainBinding, request: Mapping[str, Any], known: KnownTool | None, caller: Caller, task: Task
    ) -> None:
        self.known = known
        self._binding = binding
        self._injected = known.injected if known else frozenset()
        self._task = task
        args = {name: value for name, value in request["args"].items() if name not in self._injected}
        name, schema = (known.schema.name, known.schema) if known else (request["name"], None)
        self.steps = ToolCall(binding, caller, name, args, request.get("id"), schema)

    @classmethod
    async def decide(
        cls,
        binding: LangChainBinding,
        request: Mapping[str, Any],
        known: KnownTool | None,
        task: Task,
        in_turn: bool = False,
        refusal: str | None = None,
    ) -> "GuardedCall":
        """Raises `GraphInterrupt` to ask."""
        call = cls(binding, request, known, await binding.caller_of(task), task)
        call.approval = InterruptApproval(call.steps, task, in_turn)
        if reason := call.steps.caller.error or refusal:
            call.steps.refuse(reason)
        else:
            await call.approval.decide()
        return call

    async def save(self) -> None:
        """Call this when the task pauses."""
        if not self._is_over:
            await self.approval.save()

    async def run_request(self, request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> Any:
        call: Any = {**request.tool_call, "args": self.steps.judged_args}
        tool = self._binding.unguarded(request.tool)
        return await self.run(tool, lambda judged: execute(request.override(tool=judged, tool_call=call)))

    async def run(self, tool: BaseTool | None, invoke: Callable[[Any], Any]) -> Any:
        """Give the substitute, or what `invoke` gives for a copy of `tool` whose result is judged."""
        steps = self.steps
        if steps.response is not None:
            return self._substitute(steps)
        self.has_started, self._unjudged = True, unjudged_state(tool)
        if tool is None:
            return await steps.binding.wait(invoke(None))  # LangChain says that there is no such tool
        # Next to the tool's function, the result is still its own value, and no callback or stream has seen it yet.
        has_artifact = tool.response_format == "content_and_artifact"
        run, arun = (partial(self._execute, is_async, has_artifact) for is_async in (False, True))
        copy = intercepted(
            tool,
            steps.judged_args if steps.fits_schema else None,
            self._injected,
            steps.args,
            lambda *call: run_sync(run(*call)),
            arun,
        )
        vars(copy)["metadata"] = {**(tool.metadata or {}), JUDGED: steps.call_id}
        try:
            output = await steps.binding.wait(invoke(copy))
        except Exception as error:
            if is_pause(error):
                await self.save()
            if self._is_judged or is_control_flow(error):
                raise
            return await self._recover(steps, error)
        except BaseException:
            self._is_withdrawn = True
            if not self._is_judged:  # cancelled before the tool's function began
                steps.withdraw_soon()
            raise
        if self._has_failed:  # LangChain has made a message of an error that no rule answered
            return await self._filter(steps, ResultFilter.error_message, output)
        return output if self._is_judged else await self.judge_output(output)

    async def judge_output(self, output: Any) -> Any:
        """For a result that did not come from the tool's function, such as one from a cache."""
        return await self._filter(self.steps, ResultFilter.output, output)

    async def _execute(self, is_async: bool, has_artifact: bool, function: Any, given: Any, named: Any) -> Any:
        """`is_async` is false in an async run too, when LangChain has moved a sync tool to a thread."""
        steps, self._is_judged, self._has_failed = self.steps.in_mode(is_async), True, False
        if self._is_withdrawn:  # a sync tool's thread starts even after its task was cancelled
            raise ToolException("the call was cancelled")
        try:
            with requiring_guards(steps):
                output = await steps.binding.wait(function(*given, **named))
        except ParentCommand as handover:
            handover.args = (await self._filter(steps, ResultFilter.output, handover.args[0]),)
            if not self.is_replaced:
                raise
            output = handover.args[0]
        except Exception as error:
            if is_control_flow(error):
                raise
            output = await self._recover(steps, error)
        else:
            is_pair = has_artifact and isinstance(output, tuple) and len(output) == 2
            output = await self._filter(steps, ResultFilter.with_artifact if is_pair else ResultFilter.output, output)
        return (output, None) if has_artifact and self.is_replaced else output

    async def _filter(self, steps: ToolCall, method: Any, output: Any) -> Any:
        self._is_over = True
        if steps.notice is None and not steps.binding.has_rules("after_tool"):
            return output
        try:
            return await method(ResultFilter(steps, self._task, self._unjudged), output)
        except ReplacedError:
            return self._substitute(steps)

    async def _recover(self, steps: ToolCall, error: Exception) -> Any:
        self._is_over = True
        if (await steps.failed(error)).response is not None:
            return self._substitute(steps)
        self._has_failed = True
        raise error

    def _substitute(self, steps: ToolCall) -> Any:
        self.is_replaced = True
        if steps.call_id is None:
            return steps.response
        status = "error" if steps.is_refusal else "success"
        return ToolMessage(as_text(steps.response), name=steps.name, tool_call_id=steps.call_id, status=status)
