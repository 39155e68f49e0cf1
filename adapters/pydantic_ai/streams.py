"""A streamed reply whose text is masked as it arrives."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ModelResponse, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import CompletedStreamedResponse, StreamedResponse

from guardrails.host import AnswerStream


class MaskedResponse(CompletedStreamedResponse):
    """The other parts follow the text, once `judge` has given the whole reply. It is given the error, if any."""

    def __init__(
        self,
        source: StreamedResponse,
        text: AnswerStream,
        judge: Callable[[Exception | None], Awaitable[ModelResponse]],
    ) -> None:
        empty = replace(source.get(), parts=[])
        super().__init__(empty, model_request_parameters=source.model_request_parameters, replay_events=True)
        self._source, self._text, self._judge = source, text, judge
        self.is_judged = False

    async def _get_event_iterator(self) -> AsyncIterator[Any]:
        parts, failure = self._parts_manager, None
        try:
            async for event in self._source:
                if piece := await self._text.afeed(_text_of(event)):
                    for shown in parts.handle_text_delta(vendor_part_id="text", content=piece):
                        yield shown
        except Exception as error:
            failure = error
        if self.cancelled:
            return
        self.response, self.is_judged = await self._judge(failure), True
        self.state, is_begun = self.response.state, bool(self._text.shown)
        if is_begun and (rest := self._text.rest("".join(map(_text_of, self.response.parts)))):
            for shown in parts.handle_text_delta(vendor_part_id="text", content=rest):
                yield shown
        for part in self.response.parts:
            if not (is_begun and isinstance(part, TextPart)):
                yield parts.handle_part(vendor_part_id=None, part=part)

    def get(self) -> ModelResponse:
        if self.is_judged:
            return super().get()
        state: Any = "interrupted" if self.cancelled else "incomplete"
        return replace(self._source.get(), parts=self._parts_manager.get_parts(), state=state)

    async def close_stream(self) -> None:
        await self._source.cancel()


def _text_of(item: Any) -> str:
    if isinstance(item, PartDeltaEvent):
        return item.delta.content_delta if isinstance(item.delta, TextPartDelta) else ""
    part = item.part if isinstance(item, PartStartEvent) else item
    return part.content if isinstance(part, TextPart) else ""
