"""What every host's adapter needs beside the flow of a tool call."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from guardrails.engine.guard import Guard
from guardrails.policy.rules import Rule, TrackerSource

Message = Mapping[str, Any]

CALLBACK_PARAMETERS = {
    "before_agent": ("callback_context",),
    "after_agent": ("callback_context",),
    "before_model": ("callback_context", "llm_request"),
    "after_model": ("callback_context", "llm_response"),
    "on_model_error": ("callback_context", "llm_request", "error"),
    "before_tool": ("tool", "args", "tool_context"),
    "after_tool": ("tool", "args", "tool_context", "tool_response"),
    "on_tool_error": ("tool", "args", "tool_context", "error"),
}
"""By hook, as ADK names them. The native loop follows it."""


def session_id(*parts: object) -> str:
    """One id from several, such as an app, a user and a conversation. Different parts never give the same id."""
    return "/".join(quote(str(part), safe="@:+", errors="surrogatepass") for part in parts)


def as_text(substitute: Any) -> str:
    """A substitute, or any result, where the host has room only for text."""
    return substitute if isinstance(substitute, str) else json.dumps(substitute, ensure_ascii=False, default=str)


def enforces(guard: Guard, hook: str, tool: str | None = None) -> bool:
    """Whether anything but shadow rules would be lost if this hook were missed."""
    return any(
        not each.tracker.shadow if isinstance(each, TrackerSource) else isinstance(each, Rule) and not each.shadow
        for each in guard.index.triggers(hook, tool)
    )


def must_hold_output(guard: Guard) -> bool:
    """Whether the model's text may be refused or changed, and so must not be streamed before it is judged."""
    index = guard.index
    for trigger in index.triggers("after_model") + index.triggers("after_agent"):
        if isinstance(trigger, Rule) and not trigger.shadow:
            return True
    return False


def origins(before: Sequence[Message], after: Sequence[Message]) -> list[int | None]:
    """For each message that a rewrite gave, the position of the one that it was made from, or `None` if it is new.

    With that, an adapter changes only the text of the host's messages, and keeps their images and tool calls.
    """
    places = {id(message): position for position, message in enumerate(before)}
    same = [places.pop(id(message), None) for message in after]
    if None not in same:
        return same
    if [message["role"] for message in before] == [message["role"] for message in after]:
        return list(range(len(after)))
    if len(after) >= len(before):
        return _aligned(before, after, same)
    # From the end, since of two messages that read alike it is usually the older that is dropped.
    return _mirrored(_aligned(before[::-1], after[::-1], _mirrored(same, len(before))), len(before))


def _mirrored(found: list[int | None], size: int) -> list[int | None]:
    return [None if origin is None else size - 1 - origin for origin in reversed(found)]


def _aligned(before: Sequence[Message], after: Sequence[Message], found: list[int | None]) -> list[int | None]:
    """First the messages that are one of a kind, then between those by text, then by role alone."""
    old, new = ([(message["role"], message["text"]) for message in each] for each in (before, after))
    old_counts, new_counts, places = Counter(old), Counter(new), {key: position for position, key in enumerate(old)}
    for position, key in enumerate(new):
        if old_counts[key] == new_counts[key] == 1:
            found[position] = places[key]
    _fill_gaps(found, old, new)
    _fill_gaps(found, [role for role, _ in old], [role for role, _ in new])
    return found


def _fill_gaps(found: list[int | None], old: Sequence[Hashable], new: Sequence[Hashable]) -> None:
    """Give each message with no origin the first free one that has its key and lies between those of its neighbours."""
    taken = set(found)
    free: dict[Hashable, list[int]] = {}
    for position, key in enumerate(old):
        if position not in taken:
            free.setdefault(key, []).append(position)
    limits = [len(old)]
    for origin in reversed(found):
        limits.append(limits[-1] if origin is None else origin)
    last = -1
    for position, key in enumerate(new):
        limit, origin, candidates = limits.pop(), found[position], free.get(key, [])
        if origin is not None:
            last = origin
        elif (first := bisect_right(candidates, last)) < len(candidates) and candidates[first] < limit:
            found[position] = last = candidates.pop(first)
