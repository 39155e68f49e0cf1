"""Requests and replies: the hooks of the agent and of the model."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai.exceptions import ContentFilterError, SkipModelRequest
from pydantic_ai.messages import InstructionPart, ModelMessage, ModelResponse, SystemPromptPart, TextPart, ToolCallPart
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestContext, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel

from guardrails.host import NO_USAGE, AgentRun, ModelCall, as_text

from . import parts
from .streams import MaskedResponse


async def judge_request(run: AgentRun, call: ModelCall, request: ModelRequestContext) -> None:
    """Edits `request`, which leaves the run's history as it is. Raises `SkipModelRequest` if a rule answers."""
    parameters = request.model_request_parameters
    before = run.items(
        call, request.messages, lambda message: [parts.described(message, part) for part in message.parts]
    )
    reads_system = call.binding.has_rules("before_model")
    prompts = [
        part for each in request.messages if reads_system for part in each.parts if isinstance(part, SystemPromptPart)
    ]
    system = "\n\n".join(part.content for part in (*prompts, *(parameters.instruction_parts or ())))
    names = [*(tool.name for tool in parameters.function_tools), *(tool.kind for tool in parameters.native_tools)]
    judged = await run.request(call, before, system, names)
    if judged.response is not None:
        mark = {parts.REFUSAL_MARK: True} if judged.is_refusal else None
        raise SkipModelRequest(substitute(judged.response, parameters, metadata=mark))
    if judged.items is not None or judged.system is not None:
        owned = [(message, part) for message in request.messages for part in message.parts]
        if judged.items is not None:
            owned = parts.with_edits(owned, before, judged.items)
        if judged.system is not None:
            owned = [each for each in owned if not any(each[1] is prompt for prompt in prompts)]
            parameters = replace(
                parameters, instruction_parts=[InstructionPart(judged.system)] if judged.system else []
            )
        request.messages = parts.as_messages(owned)
    if run.withdrawn:
        parameters = replace(
            parameters,
            function_tools=[tool for tool in parameters.function_tools if tool.name not in run.withdrawn],
            native_tools=[tool for tool in parameters.native_tools if tool.kind not in run.withdrawn],
        )
    request.model_request_parameters = parameters


def substitute(response: Any, parameters: ModelRequestParameters, **fields: Any) -> ModelResponse:
    """Text cannot stand for a structured answer: the model would be asked to try again."""
    if parameters.output_tools and isinstance(response, dict):
        return ModelResponse([ToolCallPart(parameters.output_tools[0].name, response)], **fields)
    if isinstance(response, str) and (parameters.output_object or not parameters.allow_text_output):
        raise ContentFilterError(response)
    return ModelResponse([TextPart(as_text(response))], **fields)


class GuardedModel(WrapperModel):
    """Under `run_stream`, the change that an `after_model_request` hook makes is lost, so replies are judged here."""

    def __init__(self, wrapped: Model, run: AgentRun, call: ModelCall) -> None:
        super().__init__(wrapped)
        self._run, self._call = run, ModelCall(call.binding, call.caller, wrapped.model_name)

    async def request(
        self, messages: list[ModelMessage], model_settings: Any, model_request_parameters: ModelRequestParameters
    ) -> ModelResponse:
        try:
            response = await self.wrapped.request(messages, model_settings, model_request_parameters)
        except Exception as error:
            return await self._failed(error, model_request_parameters)
        return await self._after(response, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: Any,
        model_request_parameters: ModelRequestParameters,
        run_context: Any = None,
    ) -> AsyncIterator[Any]:
        parameters, is_changed = model_request_parameters, self._call.binding.holds_output
        text = await self._call.open_stream(hold=bool(parameters.output_tools or parameters.output_object))

        async def judge(error: Exception | None = None) -> ModelResponse:
            if error is not None:
                return await self._failed(error, parameters)
            return await self._after(stream.get(), parameters, is_streamed=is_changed)

        async with AsyncExitStack() as stack:
            try:
                opening = self.wrapped.request_stream(messages, model_settings, parameters, run_context)
                stream = await stack.enter_async_context(opening)
                if text.is_held:
                    async for _ in stream:
                        pass
            except Exception as error:
                response = await judge(error)
            else:
                if not text.is_held:
                    masked = MaskedResponse(stream, text, judge) if is_changed else None
                    yield masked or stream
                    if not (masked and masked.is_judged):  # for the log, trackers and shadow rules
                        await judge()
                    return
                response = await judge()
        yield CompletedStreamedResponse(response, model_request_parameters=parameters, replay_events=True)

    async def _failed(self, error: Exception, parameters: ModelRequestParameters) -> ModelResponse:
        if (response := (await self._call.failed(error)).response) is None:
            raise error
        return substitute(response, parameters)

    async def _after(
        self, response: ModelResponse, parameters: ModelRequestParameters, is_streamed: bool = False
    ) -> ModelResponse:
        if self._call.binding.hooks.isdisjoint(("after_model", "after_agent")):
            return response
        output_tools = {tool.name for tool in parameters.output_tools}
        answers = [part for part in response.tool_calls if part.tool_name in output_tools]
        calls = [{"name": part.tool_name, "args": part.args_as_dict()} for part in response.tool_calls]
        texts = [part for part in response.parts if isinstance(part, TextPart)]
        said = as_text(answers[0].args_as_dict()) if answers else "".join(part.content for part in texts)
        usage = {name: getattr(response.usage, name) for name in NO_USAGE}
        is_answer = bool(answers) or not calls
        judged = await self._run.reply(self._call, said, calls, usage, is_answer, is_streamed, response.thinking or "")
        if judged.response is not None:
            return substitute(judged.response, parameters, usage=response.usage, model_name=response.model_name)
        # Any words or further answers beside a structured answer have not been judged.
        unjudged = [*texts, *answers[1:]] if answers and self._call.binding.holds_output else []
        if judged.text == said and judged.keeps_reasoning and not unjudged:
            return response
        old = answers[0] if answers else next(iter(texts), None)
        new = replace(answers[0], args=judged.text) if answers else TextPart(judged.text)
        dropped = {id(part) for part in (unjudged if answers else texts[1:])}
        if not (judged.keeps_reasoning or calls):
            dropped |= {id(part) for part in response.parts if part.part_kind == "thinking"}
        kept = [new if part is old else part for part in response.parts if id(part) not in dropped]
        kept = [part for part in ([new, *kept] if old is None else kept) if part is not new or judged.text or not calls]
        # With no id, a conversation that the provider stores does not go on from the answer that was replaced.
        return replace(response, parts=kept, provider_response_id=response.provider_response_id if calls else None)
