"""A scripted model for Pydantic AI, which sends no telemetry unless it is instrumented."""

import itertools
import os

from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel
from pydantic_ai.usage import RequestUsage

os.environ["PYDANTIC_AI_NO_BANNER"] = os.environ["DO_NOT_TRACK"] = "1"
_ids = itertools.count()


def call(name, /, **args):
    return ToolCallPart(name, args, f"call_{next(_ids)}")


def supplied(history):
    """`PastMessage`s as Pydantic AI's messages."""

    def message(past):
        if past.role == "assistant":
            return ModelResponse(
                [*([TextPart(past.text)] if past.text else []), *(ToolCallPart(*each) for each in past.calls)]
            )
        is_user = past.role == "user"
        return ModelRequest(
            [UserPromptPart(past.text) if is_user else ToolReturnPart(past.tool, past.text, past.call_id)]
        )

    return list(map(message, history))


class Scripted(FunctionModel):
    """Takes a function of the request, or turns: text, a part, a list of parts or an error. Streams in small pieces."""

    def __init__(self, *turns):
        script, self.requests = iter(turns), []

        def reply(messages, info):
            self.requests.append([part for message in messages for part in message.parts])
            turn = turns[0](messages, info) if callable(turns[0]) else next(script)
            if isinstance(turn, Exception):
                raise turn
            parts = [
                TextPart(each) if isinstance(each, str) else each for each in (turn if type(turn) is list else [turn])
            ]
            return ModelResponse(parts, usage=RequestUsage(input_tokens=10, output_tokens=5))

        async def stream(messages, info):
            for index, part in enumerate(reply(messages, info).parts):
                if isinstance(part, ToolCallPart):
                    yield {
                        index: DeltaToolCall(part.tool_name, part.args_as_json_str(), tool_call_id=part.tool_call_id)
                    }
                elif isinstance(part, ThinkingPart):
                    yield {index: DeltaThinkingPart(content=part.content)}
                else:
                    for start in range(0, len(part.content), 4):
                        yield part.content[start : start + 4]

        super().__init__(reply, stream_function=stream)

    @property
    def results(self):
        return [part.content for part in self.requests[-1] if part.part_kind == "tool-return"]

    @property
    def seen(self):
        return repr(self.requests)
