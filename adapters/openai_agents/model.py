"""The model of a guarded agent: the hooks of the agent and of the model all run here, before any tool can."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing
from typing import Any

from agents import Handoff, Model, ModelResponse, Usage
from openai.types import responses

from guardrails.host import NO_USAGE, GuardBinding, ModelCall

from . import items
from ._compat import FAKE_RESPONSES_ID, ModelProxy
from .binding import Run
from .streams import MaskedEvents

Output = list[Any]


class GuardedModel(ModelProxy):
    def __init__(self, wrapped: Model, binding: GuardBinding, run: Run) -> None:
        super().__init__(wrapped)
        self._binding, self._run, self._judged = binding, run, run.under(binding)

    async def get_response(self, **request: Any) -> ModelResponse:
        call, output = await self._before(request)
        if output is not None:
            return ModelResponse(output, Usage(), None)
        try:
            response = await self.wrapped.get_response(**request)
        except Exception as error:
            return ModelResponse(await self._failed(call, request, error), Usage(), None)
        output = await self._after(call, request, response.output, response.usage)
        # With no id, a conversation that the provider stores does not go on from the reply that was replaced.
        return (
            response
            if output is None
            else ModelResponse(output, response.usage, _kept_id(response.response_id, output))
        )

    async def stream_response(self, *given: Any, **request: Any) -> AsyncIterator[Any]:
        request |= zip(_POSITIONAL, given, strict=False)
        call, output = await self._before(request)
        is_held, held, done, completed = self._binding.holds_output, [], [], None
        shown = MaskedEvents(await call.open_stream(hold=_is_structured(request)))
        if output is None:
            try:
                async with aclosing(self.wrapped.stream_response(**request)) as events:  # type: ignore[type-var]
                    async for event in events:
                        if event.type == "response.output_item.done":
                            done.append(event.item)
                        elif event.type in ("response.completed", "response.incomplete", "response.failed"):
                            completed = event.response
                        if is_held or completed:
                            held.append(event)
                        else:
                            yield event
                        for masked in await shown.masked(event) if is_held else ():
                            yield masked
            except Exception as error:
                output = await self._failed(call, request, error)
            finally:
                if completed is None:
                    await call.interrupted()
        if output is None and completed is not None:
            output = await self._after(call, request, completed.output or done, completed.usage, is_held)
        if output is not None:
            held = list(_events(output, completed))
        elif completed is None:  # the stream broke off, so its text has not been judged
            held = [event for event in held if "error" in event.type]
        judged = output or ((completed.output or done) if completed else [])
        for event in shown.ending(held, _said(judged)):
            yield event

    async def _before(self, request: dict[str, Any]) -> tuple[ModelCall, Output | None]:
        """Edits `request`. Gives the output that stands for the model's, if a rule answered."""
        name = getattr(self.wrapped, "model", "")
        call = ModelCall(self._binding, await self._run.caller(self._binding), name if isinstance(name, str) else "")
        if not self._judged.reads_requests(call):
            return call, None
        before = self._judged.items(call, request["input"], lambda item: [items.described(item)])
        names = [_name(tool) for tool in (*request["tools"], *request["handoffs"])]
        judged = await self._judged.request(call, before, request["system_instructions"] or "", names)
        if judged.response is not None:
            return call, [items.substitute(judged.response, _is_structured(request), judged.is_refusal)]
        if judged.items is not None:
            request["input"] = items.with_edits(request["input"], before, judged.items)
        if judged.system is not None:
            request["system_instructions"] = judged.system or None
        for key in ("tools", "handoffs") if self._judged.withdrawn else ():
            request[key] = [tool for tool in request[key] if _name(tool) not in self._judged.withdrawn]
        return call, None

    async def _failed(self, call: ModelCall, request: dict[str, Any], error: Exception) -> Output:
        if (response := (await call.failed(error)).response) is None:
            raise error
        return [items.substitute(response, _is_structured(request))]

    async def _after(
        self, call: ModelCall, request: dict[str, Any], output: Output, usage: Any, is_streamed: bool = False
    ) -> Output | None:
        """The output to use in place of the model's, if a rule changed it."""
        if self._binding.hooks.isdisjoint(("after_model", "after_agent")):
            return None
        messages = [item for item in output if item.type == "message"]
        text = _said(output)
        calls = [
            {"name": item.name, "args": args if isinstance(args := items.arguments(item.arguments), dict) else {}}
            for item in output
            if item.type == "function_call"
        ]
        thoughts = [
            part for item in output if item.type == "reasoning" for part in (*item.summary, *(item.content or ()))
        ]
        counts = {name: getattr(usage, name, 0) for name in NO_USAGE}
        is_answer = not _goes_on(output)
        judged = await self._judged.reply(
            call, text, calls, counts, is_answer, is_streamed, "\n".join(map(_text, thoughts))
        )
        if judged.response is not None:
            return [items.substitute(judged.response, _is_structured(request))]
        if judged.text == text and judged.keeps_reasoning:
            return None
        # A provider wants reasoning and the id of the message that follows it together, or neither.
        keeps_id = messages and judged.keeps_reasoning and any(item.type == "reasoning" for item in output)
        new = items.message(judged.text, messages[0].id if keeps_id else FAKE_RESPONSES_ID)
        dropped = ("message",) if judged.keeps_reasoning else ("message", "reasoning")
        first = messages[0] if messages else None
        kept = [new if item is first else item for item in output if item is first or item.type not in dropped]
        return kept if messages else [*kept, new]


_POSITIONAL = ("system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs", "tracing")
_LOCAL_CALLS = ("function_call", "custom_tool_call", "computer_call", "local_shell_call", "apply_patch_call")


def _name(tool: Any) -> str:
    return str(tool.tool_name if isinstance(tool, Handoff) else tool.name)


def _text(part: Any) -> str:
    return str(part.refusal if part.type == "refusal" else part.text)


def _said(output: Sequence[Any]) -> str:
    return "".join(_text(part) for item in output if item.type == "message" for part in item.content)


def _is_structured(request: dict[str, Any]) -> bool:
    return request["output_schema"] is not None and not request["output_schema"].is_plain_text()


def _goes_on(output: Sequence[Any]) -> bool:
    """Whether the reply has a call for the SDK to answer. A shell at the provider comes with its output."""
    kinds = {item.type for item in output}
    return not kinds.isdisjoint(_LOCAL_CALLS) or ("shell_call" in kinds and "shell_call_output" not in kinds)


def _kept_id(response_id: str | None, output: Sequence[Any]) -> str | None:
    """The results of calls can follow only the response that made them."""
    return response_id if _goes_on(output) else None


def _events(output: Output, original: Any) -> Iterator[Any]:
    """A stream of `output`, with each text in one piece."""
    fields: dict[str, Any] = {"output": output, "status": "completed", "object": "response"}
    fields |= {"id": _kept_id(original and original.id, output), "usage": original and original.usage}
    for index, item in enumerate(output):
        where: dict[str, Any] = {"output_index": index, "sequence_number": 0}
        empty = item.model_copy(update={"content": []}) if item.type == "message" else item
        yield responses.ResponseOutputItemAddedEvent(type="response.output_item.added", item=empty, **where)
        if item.type == "message" and (text := getattr(item.content[0], "text", "")):
            yield responses.ResponseTextDeltaEvent(
                type="response.output_text.delta", delta=text, item_id=item.id, content_index=0, logprobs=[], **where
            )
        yield responses.ResponseOutputItemDoneEvent(type="response.output_item.done", item=item, **where)
    response = responses.Response.model_construct().model_copy(update=fields)
    yield responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)
