"""Masking a model's tokens on their way to the handlers that feed LangChain's and LangGraph's streams."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.callbacks.manager import ahandle_event, handle_event
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult

from guardrails.host import AnswerStream, ModelCall

from . import messages

_KEPT_FIELDS = ("tool_calls", "invalid_tool_calls", "usage_metadata", "response_metadata", "additional_kwargs")


class MaskedTokens(BaseCallbackHandler):
    """Stands in for `handlers`. They get the text that can be shown, and the end of the run once it is judged."""

    run_inline = True
    _stream: AnswerStream

    def __init__(self, call: ModelCall) -> None:
        self.handlers: list[Any] = []
        self._call = call
        self._run: dict[str, Any] = {}
        self._message_id: str | None = None
        steps: dict[str, Any] = {"on_chat_model_start": self._start, "on_llm_new_token": self._token}
        vars(self).update({name: call.binding.as_callback(step) for name, step in steps.items()})

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        """With these two methods, LangChain takes it for a stream's handler, and has the model stream."""
        return output

    tap_output_aiter = tap_output_iter

    async def _start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        await self.end(None)  # later middleware may call a model more than once
        self._stream, self._message_id = await self._call.open_stream(), None
        self._run = {key: run.get(key) for key in ("run_id", "parent_run_id", "tags")}
        await self._send("on_chat_model_start", serialized, prompts, **run)

    async def _token(self, token: Any, *, chunk: Any = None, run_id: Any, **_: Any) -> None:
        if run_id == self._run.get("run_id") and isinstance(chunk, ChatGenerationChunk):
            self._message_id = self._message_id or chunk.message.id
            binding = self._call.binding
            feed = self._stream.afeed if binding.is_async else self._stream.feed
            if piece := await binding.wait(feed(messages.text_of(chunk.message))):
                await self._show(AIMessageChunk(content=piece, id=self._message_id))

    async def end(self, judged: AIMessage | None) -> None:
        """A reply that was not streamed under its id, such as a refusal, reaches the stream as the node's output."""
        if not self._run:
            return
        if judged is None:
            await self._call.interrupted()
        if judged is None or self._message_id not in (None, judged.id):
            judged = AIMessage(self._stream.shown, id=self._message_id)
        elif self._message_id is not None:
            text = messages.text_of(judged)
            rest = self._stream.rest(self._stream.as_answer(text) if judged.tool_calls else text)
            fields = {name: getattr(judged, name) for name in _KEPT_FIELDS}
            content = messages.with_text(judged, rest).content
            await self._show(AIMessageChunk(content=content, id=judged.id, chunk_position="last", **fields))
        await self._send("on_llm_end", LLMResult(generations=[[ChatGeneration(message=judged)]]), **self._run)
        self._run = {}

    async def _show(self, message: AIMessageChunk) -> None:
        await self._send("on_llm_new_token", message.content, chunk=ChatGenerationChunk(message=message), **self._run)

    async def _send(self, event: str, *given: Any, **named: Any) -> None:
        binding = self._call.binding
        await binding.wait(
            (ahandle_event if binding.is_async else handle_event)(self.handlers, event, None, *given, **named)
        )
