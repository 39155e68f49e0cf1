"""Masking the partial events of a streamed reply."""

from functools import partial

from google.adk.events import Event
from google.adk.models import LlmResponse

from guardrails.host import AnswerStream

from ._compat import Context, InvocationContext, event_queue, invocation_of, private_notes, watch_queue
from .binding import AdkBinding, RunNotes, agent_name
from .contents import text_content, text_of


async def masked_part(binding: AdkBinding, context: Context, reply: LlmResponse) -> LlmResponse:
    """Only text is passed on. Thoughts and calls come with the whole reply."""
    invocation = invocation_of(context)
    run = binding.run(invocation)
    if (stream := run.streams.get(_key(invocation))) is None:
        # The last piece goes straight into the queue, where a second guard would not see it.
        guards = sum(isinstance(notes, RunNotes) for notes in private_notes(invocation).values())
        hold = guards > 1 or run.nested or event_queue(invocation) is None
        hold = hold or getattr(invocation.agent, "output_schema", None) is not None
        call = await binding.model_call(invocation, context)
        stream = run.streams[_key(invocation)] = await call.open_stream(hold)
    if not (piece := await stream.afeed(text_of(reply.content))):
        return LlmResponse(partial=True)
    run.pieces.add(piece)
    return LlmResponse(content=text_content(piece), partial=True)


def take(binding: AdkBinding, invocation: InvocationContext) -> AnswerStream | None:
    return binding.run(invocation).streams.pop(_key(invocation), None)


def end(binding: AdkBinding, invocation: InvocationContext, stream: AnswerStream | None, judged: str) -> None:
    """A callback gives one response, so the last piece is queued when the event with the whole reply is."""
    if stream is not None and stream.shown and (rest := stream.rest(judged)):
        run = binding.run(invocation)
        run.endings[_key(invocation)] = rest
        watch_queue(invocation, f"{binding.key}-stream", partial(_queue_ending, run, invocation))


async def _queue_ending(run: RunNotes, invocation: InvocationContext, event: Event) -> None:
    rest = None if event.partial else run.endings.pop((event.author, event.branch), None)
    if rest and rest.strip() in text_of(event.content):  # else a callback has changed the reply since
        run.pieces.add(rest)
        fields = {name: getattr(event, name) for name in ("id", "invocation_id", "author", "branch", "node_info")}
        await event_queue(invocation).put((Event(content=text_content(rest), partial=True, **fields), None))


def _key(invocation: InvocationContext) -> tuple[str, str | None]:
    return agent_name(invocation), invocation.branch
