"""Judging what a tool returned, in whichever of LangChain's envelopes it comes."""

from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.messages.tool import ToolOutputMixin
from langgraph.prebuilt.tool_node import msg_content_output
from langgraph.types import Command, Send

from guardrails.engine.flow import ToolCall, with_notice
from guardrails.events import Decision

from .pace import Pace
from .task import Task

_WITHHELD: Any = object()


class ReplacedError(Exception):
    """A rule has put a substitute in place of the whole result."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision


class Inspection:
    """The result is what the model will read. The rest (an artifact, a state update) is judged part by part."""

    def __init__(self, call: ToolCall[Any], args: Any, notice: str | None, task: Task, pace: Pace) -> None:
        self._call = call
        self._args = args
        self._notice = notice
        self._task = task
        self._pace = pace
        self._has_result = False
        self._history: dict[str | None, Any] | None = None

    async def output(self, output: Any) -> Any:
        """Raises `ReplacedError`."""
        items = output if isinstance(output, list) and output else [output]
        if not all(isinstance(item, ToolOutputMixin) for item in items):
            return await self._result(output)
        judged = await self._carried(output)
        if not self._has_result:
            await self._result(None)
        return judged

    async def part(self, part: Any, otherwise: Any = None) -> Any:
        if part is None or not self._pace.guard.index.plan("after_tool", self._call.name).has_rules:
            return part
        decision = await self._pace.of(self._call.after_part(self._args, part))
        return decision.result if decision.response is None else otherwise

    async def apology(self, output: Any) -> Any:
        """For the words that stand for an error, which no tracker counts. Raises `ReplacedError`."""
        if not self._pace.guard.index.plan("after_tool", self._call.name).has_rules:
            return output
        is_message = isinstance(output, ToolMessage)
        decision = await self._pace.of(self._call.after_part(self._args, output.content if is_message else output))
        if decision.response is not None:
            raise ReplacedError(decision)
        if not decision.changed:
            return output
        return (
            output.model_copy(update={"content": msg_content_output(decision.result)})
            if is_message
            else decision.result
        )

    async def _result(self, value: Any) -> Any:
        self._has_result = True
        if "after_tool" in self._pace.guard.index.hooks:
            decision = await self._pace.of(self._call.after(self._args, value))
            if decision.response is not None:
                raise ReplacedError(decision)
            value = decision.result
        if self._notice and isinstance(value, list) and value and msg_content_output(value) is value:
            return [*value, {"type": "text", "text": self._notice}]
        return with_notice(value, self._notice)

    async def _carried(self, value: Any) -> Any:
        if isinstance(value, BaseMessage):
            return await self._message(value)
        if isinstance(value, Command):
            update = value.update
            if update is not None and not isinstance(update, dict) and not _holds_envelopes(update):
                update = dict(value._update_as_tuples())
            goto = await self._carried(value.goto) if _holds_envelopes(value.goto) else value.goto
            return replace(value, update=await self._update(update), goto=goto)
        if isinstance(value, Send):
            arg = await self._update(value.arg)
            return value if arg is value.arg else Send(value.node, arg, timeout=value.timeout)
        if _holds_envelopes(value):
            items = [await self._carried(item) for item in value]
            return [item for item in items if item is not _WITHHELD]
        return await self.part(value, _WITHHELD)

    async def _update(self, update: Any) -> Any:
        if not isinstance(update, dict):
            judged = await self._carried(update)
            return None if judged is _WITHHELD else judged
        kept = {}
        for key, value in update.items():
            is_chat = key == "messages" and isinstance(value, list)
            judged = await self._carried(convert_to_messages(value) if is_chat else value)
            if judged is not _WITHHELD:
                kept[key] = judged
        return kept

    async def _message(self, message: BaseMessage) -> BaseMessage:
        if self._is_history(message) or message.type == "remove":
            return message
        is_reply = isinstance(message, ToolMessage) and self._call.call_id in (message.tool_call_id, None)
        if is_reply and not self._has_result:
            content = await self._result(message.content)
        else:
            content = await self.part(message.content, "")
        changes = {} if content is message.content else {"content": msg_content_output(content)}
        if isinstance(message, ToolMessage):
            changes["artifact"] = await self.part(message.artifact)
        return message.model_copy(update=changes)

    def _is_history(self, message: BaseMessage) -> bool:
        """A handover carries the whole conversation, which is not this tool's doing."""
        if message.id is None:
            return False
        if self._history is None:
            self._history = {getattr(each, "id", None): each for each in self._task.messages}
        return bool(self._history.get(message.id) == message)


def _holds_envelopes(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, BaseMessage | Command | Send) for item in items)
