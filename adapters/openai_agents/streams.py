"""The events of a streamed reply whose text is masked as it arrives. All its other events wait until it is judged."""

from collections.abc import Iterator, Sequence
from typing import Any

from openai.types import responses

from guardrails.host import AnswerStream

from . import items

_DELTA = "response.output_text.delta"
_STARTS = ("response.created", "response.in_progress")


class MaskedEvents:
    def __init__(self, text: AnswerStream) -> None:
        self._text = text
        self._starts: list[Any] = []
        self._first: Any = None
        """The model's delta at which text was first shown."""

    async def masked(self, event: Any) -> list[Any]:
        """What can be shown now, given the model's next event."""
        if event.type in _STARTS:
            self._starts.append(event)
        if event.type != _DELTA or not (piece := await self._text.afeed(event.delta)):
            return []
        is_first, self._first = self._first is None, self._first or event
        return [*(self._opening(event) if is_first else ()), self._delta(piece)]

    def ending(self, events: Sequence[Any], judged: str) -> Iterator[Any]:
        """The events of the judged reply, without what has been shown."""
        if self._first is None:
            yield from events
            return
        if rest := self._text.rest(judged):
            yield self._delta(rest)
        for event in events:
            is_message = event.type.startswith("response.output_item.") and event.item.type == "message"
            is_text = event.type == "response.content_part.added" and event.part.type == "output_text"
            if is_message and event.type.endswith("done"):  # a rewritten message has a new id
                yield event.model_copy(update={"item": event.item.model_copy(update={"id": self._first.item_id})})
            elif not (is_message or is_text or event.type in (_DELTA, *_STARTS)):
                yield event

    def _opening(self, delta: Any) -> Iterator[Any]:
        """These are made anew, since a provider may put text into its own."""
        yield from self._starts
        message = items.message("", delta.item_id)
        empty = message.model_copy(update={"content": [], "status": "in_progress"})
        where = {"output_index": delta.output_index, "sequence_number": 0}
        yield responses.ResponseOutputItemAddedEvent(type="response.output_item.added", item=empty, **where)
        where |= {"item_id": delta.item_id, "content_index": delta.content_index, "part": message.content[0]}
        yield responses.ResponseContentPartAddedEvent(type="response.content_part.added", **where)

    def _delta(self, text: str) -> Any:
        return self._first.model_copy(update={"delta": text, "logprobs": []})
