"""Showing an answer while it is generated. Pieces are only masked; the decision is made, and logged, on the whole."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING, Any

from guardrails.cel.errors import Failure
from guardrails.engine.active_policies import ActivePolicies
from guardrails.engine.background import in_thread
from guardrails.engine.decide.rewrites import rewrite
from guardrails.engine.decide.verdict import Matches
from guardrails.engine.hooks import Context
from guardrails.errors import GuardrailsError
from guardrails.events import Decision
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.masks import OUTPUT_HOOKS
from guardrails.policy.rules import Rule

if TYPE_CHECKING:
    from guardrails.engine.placeholders.stream_revealer import StreamRevealer

Chunks = Iterable[str | None]

_MAX_INLINE_CHARACTERS = 4000
"""Splitting or masking more than this would hold an event loop for several milliseconds."""


class AnswerStream:
    """One reply: show what `feed` gives for each chunk, have the whole reply judged, and then show `rest`."""

    def __init__(
        self,
        active: ActivePolicies,
        session: Any,
        context: Context,
        hooks: Iterable[str] = OUTPUT_HOOKS,
        hold: bool = False,
    ) -> None:
        self._active, self._runner = active, active.runner
        self._event = {"session": session, "context": {} if context is None else context}
        index = self._runner.index
        # A rule that is switched off masks no kinds. Its condition may still call a slow function, so it is left out.
        self._rules = {hook: list(filter(index.policies.masks.get, index.plan(hook).rewrites)) for hook in hooks}
        enforced = [each for hook in hooks for each in index.triggers(hook) if type(each) is Rule and not each.shadow]
        masks = [index.policies.masks[rule] for rule in enforced]
        self.reads_store = index.plan("after_agent").placeholders is not None
        """If so, call `read_store` once the model has been asked, and before `feed`."""
        self.is_held = None in masks or (hold and (bool(masks) or self.reads_store))
        """Whether `feed` gives nothing."""
        self.reads_store &= not self.is_held
        self._revealer: StreamRevealer | None = None
        self._splitter = None
        if not self.is_held and (kinds := {kind for each in masks for kind in each or ()}):
            from guardrails.sensitive import StreamSplitter

            self._splitter = StreamSplitter(kinds)
        self._received: list[str] = []
        self._shown: list[str] = []
        self._line_length = 0
        """How much of the current line the splitter holds."""
        self._ahead = ""
        """The words after the last cut, which have been shown already."""

    @property
    def shown(self) -> str:
        return "".join(self._shown)

    def read_store(self) -> None:
        """Get the session's placeholders. If that fails, the decision on the whole text will say why."""
        from guardrails.engine.placeholders.stream_revealer import StreamRevealer
        from guardrails.engine.placeholders.table import Table

        settings, self.reads_store = self._runner.index.placeholders, False
        assert settings
        try:
            table = self._runner.manager.transact(lambda transaction: Table(settings, transaction, self._event))
            self._revealer = StreamRevealer(table)
        except Exception:
            self.is_held = True

    def feed(self, chunk: str) -> str:
        """The text that can be shown now, which is often empty."""
        return (piece := self._release(chunk)) and self._show(piece)

    async def afeed(self, chunk: str) -> str:
        """`feed` for async code. Work on a large text is done in a thread."""
        is_large = self._line_length + len(chunk) > _MAX_INLINE_CHARACTERS
        piece = await in_thread(self._release, chunk) if is_large else self._release(chunk)
        return (
            await in_thread(self._show, piece) if len(piece) > _MAX_INLINE_CHARACTERS else piece and self._show(piece)
        )

    def _release(self, chunk: str) -> str:
        """The text that no later chunk can change, not yet masked."""
        if self.is_held or self._active.runner is not self._runner:  # after a reload, other rules will judge it
            return ""
        self._received.append(chunk)
        if self._revealer is not None:  # rules judge the revealed text
            chunk = self._revealer.feed(chunk)
        if self._splitter is None:
            return chunk
        piece = self._splitter.feed(chunk)
        self._line_length = len(chunk) + (0 if piece or "\n" in chunk else self._line_length)
        return piece

    def _show(self, piece: str) -> str:
        if self._splitter is not None:
            masked = self._masked(piece, self._rules)
            if masked is None or not (masked := masked + self._splitter.ahead).startswith(self._ahead):
                self.is_held = True
                return ""
            piece, self._ahead = masked[len(self._ahead) :], self._splitter.ahead
        self._shown.append(piece)
        return piece

    def interrupt(self) -> str:
        """End a reply that broke off. Gives the model's text behind what was shown, to be judged and so logged.

        The end that was held back is left out: it may stop in the middle of a secret, which no mask would recognise.
        """
        received, self._received, self.is_held = "".join(self._received), [], True
        held = self._splitter.finish()[len(self._ahead) :] if self._splitter else ""
        # `held` may differ from the model's text at a revealed placeholder.
        unshown = sum(takewhile(bool, map(eq, reversed(received), reversed(held))))
        return received[: len(received) - unshown] if self.shown else ""

    def rest(self, judged: str) -> str:
        """What is left to show of the judged text. A refusal that comes after some text follows it as a paragraph."""
        shown = self.shown
        return judged[len(shown) :] if judged.startswith(shown) else judged and f"\n\n{judged}"

    def as_answer(self, text: str) -> str:
        """Text that turned out to stand beside tool calls, treated like the part of it that was shown."""
        masked = self._masked(self._revealer.whole(text) if self._revealer else text, ["after_agent"])
        return self.shown if masked is None or self._active.runner is not self._runner else masked

    def _masked(self, text: str, hooks: Iterable[str]) -> str | None:
        """`None` if a rule failed. The decision on the whole text will then say why."""
        event, evaluation = self._event | {"text": text}, EvalContext()
        evaluation.clock = self._runner.manager.clock
        matches: Matches = {}
        try:
            for hook in hooks:
                event, _ = rewrite(self._rules[hook], event, evaluation, matches)
                if Failure in map(type, matches.values()):
                    return None
        except Exception:
            return None
        return str(event["text"])


def judged_chunks(chunks: Chunks, stream: AnswerStream, judge: Callable[[str], Decision]) -> Iterator[str]:
    received: list[str] = []
    try:
        for chunk in chunks:
            if stream.reads_store:
                stream.read_store()
            received.append(text := _text_of(chunk))
            if piece := stream.feed(text):
                yield piece
    except BaseException:
        if text := stream.interrupt():
            judge(text)
        raise
    if rest := stream.rest(_answer(judge("".join(received)))):
        yield rest


async def judged_chunks_async(
    chunks: AsyncIterable[str | None] | Chunks, stream: AnswerStream, judge: Callable[[str], Awaitable[Decision]]
) -> AsyncIterator[str]:
    received: list[str] = []
    try:
        async for chunk in chunks if isinstance(chunks, AsyncIterable) else _as_async(chunks):
            if stream.reads_store:
                await in_thread(stream.read_store)
            received.append(text := _text_of(chunk))
            if piece := await stream.afeed(text):
                yield piece
    except BaseException:
        if text := stream.interrupt():
            await judge(text)
        raise
    if rest := stream.rest(_answer(await judge("".join(received)))):
        yield rest


async def _as_async(chunks: Chunks) -> AsyncIterator[str | None]:
    for chunk in chunks:
        yield chunk


def _text_of(chunk: object) -> str:
    if not isinstance(chunk, str | None):  # a provider's event that has no text gives `None`
        raise GuardrailsError(f"`stream` takes chunks of text, not `{type(chunk).__name__}`")
    return chunk or ""


def _answer(decision: Decision) -> str:
    text = decision.text
    return text if isinstance(text, str) else json.dumps(text, ensure_ascii=False, default=str)
