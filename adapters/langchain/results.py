"""Judging what a tool returned, in whichever of LangChain's envelopes it comes."""

from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.messages.tool import ToolOutputMixin
from langgraph.prebuilt.tool_node import msg_content_output
from langgraph.types import Command, Send

from guardrails.host import ToolCall

from ._compat import Task, command_update

_WITHHELD: Any = object()


class ReplacedError(Exception):
    """A rule has put a substitute in place of the whole result. The call's `response` holds it."""


class ResultFilter:
    """The result is what the model will read. The rest (an artifact, a state update) is judged part by part."""

    def __init__(self, call: ToolCall, task: Task, unjudged: tuple[str, ...]) -> None:
        self._unjudged = unjudged
        self._call = call
        self._task = task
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

    async def with_artifact(self, pair: tuple[Any, Any]) -> tuple[Any, Any]:
        return await self.output(pair[0]), await self.part(pair[1])

    async def part(self, part: Any, otherwise: Any = None) -> Any:
        decision = None if part is None else await self._call.after_part(part)
        return decision and (decision.result if decision.response is None else otherwise)

    async def error_message(self, output: Any) -> Any:
        """The model reads it, but no tracker counts it as a result. Raises `ReplacedError`."""
        is_message = isinstance(output, ToolMessage)
        decision = await self._call.after_part(output.content if is_message else output)
        if decision.response is not None:
            self._call.substitute(decision)
            raise ReplacedError
        if is_message and decision.changed:
            return output.model_copy(update={"content": msg_content_output(decision.result)})
        return output if is_message else decision.result

    async def _result(self, value: Any) -> Any:
        self._has_result, call = True, self._call
        decision = await call.after(value)
        if decision.response is not None:
            raise ReplacedError
        value = decision.result
        if call.notice is None or call.call_id is None:
            return value
        is_blocks = isinstance(value, list) and value and msg_content_output(value) is value
        return [*value, {"type": "text", "text": call.notice}] if is_blocks else call.with_notice(value)

    async def _carried(self, value: Any) -> Any:
        if isinstance(value, BaseMessage):
            return await self._message(value)
        if isinstance(value, Command):
            update = value.update
            if update is not None and not isinstance(update, dict) and not _holds_envelopes(update):
                update = dict(command_update(value))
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
            given = convert_to_messages(value) if is_chat else value
            judged = value if key in self._unjudged else await self._carried(given)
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
        """A handover carries the whole conversation, which this tool did not produce."""
        if message.id is None:
            return False
        if self._history is None:
            self._history = {getattr(each, "id", None): each for each in self._task.messages}
        return bool(self._history.get(message.id) == message)


def _holds_envelopes(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, BaseMessage | Command | Send) for item in items)
