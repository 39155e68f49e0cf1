"""A scripted model for the OpenAI Agents SDK. Tracing is off."""

import itertools
import json

from agents import RunConfig, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

set_tracing_disabled(True)
CONFIG = RunConfig(tracing_disabled=True)
_ids = itertools.count()


def call(name, /, **args):
    return function_call(name, args, call_id=f"call_{next(_ids)}")


def say(text):
    return assistant_message(text, item_id=f"msg_{next(_ids)}")


def supplied(history):
    """`PastMessage`s as input items."""
    items = []
    for past in history:
        if past.role == "tool":
            items.append({"type": "function_call_output", "call_id": past.call_id, "output": past.text})
        elif past.text:
            items.append({"role": past.role, "content": past.text})
        for name, args, call_id in past.calls:
            items.append({"type": "function_call", "name": name, "arguments": json.dumps(args), "call_id": call_id})
    return items


def text_of(item):
    content = item["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class Scripted(ScriptedModel):
    """Takes a function of the request, or turns: text, an item, a list of items or an error. Streams in pieces."""

    def __init__(self, *turns):
        is_function = len(turns) == 1 and callable(turns[0])
        super().__init__([ModelStep.respond(turns[0])] * 50 if is_function else map(_step, turns))

    async def stream_response(self, *given, **named):
        async for event in super().stream_response(*given, **named):
            if event.type != "response.output_text.delta":
                yield event
                continue
            for start in range(0, len(event.delta), 4):
                yield event.model_copy(update={"delta": event.delta[start : start + 4]})

    @property
    def results(self):
        return [item["output"] for item in self.last_call.input if "output" in item]

    @property
    def seen(self):
        return repr([(each.system_instructions, each.input) for each in self.calls])


def _step(turn):
    return turn if isinstance(turn, list | Exception) else [say(turn) if isinstance(turn, str) else turn]


async def deltas(result):
    raw = [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
    return [event.delta for event in raw if event.type == "response.output_text.delta"]
