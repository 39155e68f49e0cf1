"""Between a host's messages and the `{role, text}` that rules see."""

import json
import re
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from guardrails.cel.errors import CelError
from guardrails.functions.registry import read_json

Message = Mapping[str, Any]
_FRACTION = re.compile(r"[0-9][.eE][-+0-9]")


def as_text(substitute: Any) -> str:
    """A substitute, or any result, where the host has room only for text."""
    return substitute if isinstance(substitute, str) else json.dumps(substitute, ensure_ascii=False, default=str)


class _Literal(str):
    """A number as it was written."""


def as_text_like(value: Any, originals: Iterable[str]) -> str:
    """`as_text` for a value that was read from JSON texts and then changed. Numbers keep the digits that they had.

    A float holds about 17 digits, so writing one back would change an amount that no rule touched.
    """
    written: dict[tuple[Any, float], deque[str]] = {}

    def collect(item: Any, key: Any) -> None:
        if type(item) is _Literal:
            written.setdefault((key, float(item)), deque()).append(item)
        elif isinstance(item, dict | list):
            for name, part in item.items() if isinstance(item, dict) else ((key, part) for part in item):
                collect(part, name)

    def write(item: Any, key: Any) -> str:
        if isinstance(item, dict):
            return (
                "{" + ", ".join(f"{write(str(name), None)}: {write(part, name)}" for name, part in item.items()) + "}"
            )
        if isinstance(item, list):
            return "[" + ", ".join(write(part, key) for part in item) + "]"
        if type(item) is float and (literals := written.get((key, item))):
            return literals.popleft() if len(literals) > 1 else literals[0]
        return json.dumps(item, ensure_ascii=False, default=str)

    with suppress(RecursionError):
        for text in originals if isinstance(value, dict | list) else ():
            with suppress(ValueError):
                collect(json.loads(text, parse_float=_Literal) if _FRACTION.search(text) else None, None)
        if any(repr(number) != literal for (_, number), literals in written.items() for literal in literals):
            return write(value, None)
    return as_text(value)


def from_text(text: str) -> Any:
    """Servers send a map or a list as JSON text."""
    if text.startswith(("{", "[")):
        with suppress(CelError):  # as for a repeated key, which would hide a value from the rules but not the model
            return read_json(text)
    return text


def parse_arguments(arguments: Any) -> Any:
    """A call's arguments from a provider's JSON text: a dict, or else the text, which a `ToolCall` refuses."""
    try:
        args = from_json(as_text(arguments or "").strip() or "{}", allow_inf_nan=False)
    except (ValueError, TypeError):  # the second is for a lone surrogate
        args = None
    return args if isinstance(args, dict) else arguments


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
    """Match the unique messages first, then those between them by text, and then the rest by role."""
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
