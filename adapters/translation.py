"""What every host's adapter needs beside the flow of a tool call."""

import json
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any
from urllib.parse import quote

from guardrails.engine.guard import Guard
from guardrails.policy.rules import Rule

Message = Mapping[str, Any]


def session_id(*parts: object) -> str:
    """One id from several, such as an app, a user and a conversation. Different parts never give the same id."""
    return "/".join(quote(str(part), safe="@:+", errors="surrogatepass") for part in parts)


def as_text(substitute: Any) -> str:
    """A substitute, or any result, where the host has room only for text."""
    return substitute if isinstance(substitute, str) else json.dumps(substitute, ensure_ascii=False, default=str)


def must_hold_output(guard: Guard) -> bool:
    """Whether the model's text may be refused or changed, and so must not be streamed before it is judged."""
    index = guard.index
    rules = (rule for hook in ("after_model", "after_agent") for rule in index.triggers(hook))
    return any(isinstance(rule, Rule) and not rule.shadow for rule in rules)


def origins(before: Sequence[Message], after: Sequence[Message]) -> list[int | None]:
    """For each message that a rewrite gave, the position of the one that it was made from, or `None` if it is new.

    With that, an adapter changes only the text of the host's messages, and keeps their images and tool calls.
    """
    if [message["role"] for message in before] == [message["role"] for message in after]:
        return list(range(len(after)))
    found: list[int | None] = [None] * len(after)
    old, new = ([(message["role"], message["text"]) for message in each] for each in (before, after))
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for position in range(new_start, new_end):
            origin = next((each for each in range(start, end) if old[each][0] == new[position][0]), None)
            if origin is not None:
                found[position], start = origin, origin + 1
    return found
