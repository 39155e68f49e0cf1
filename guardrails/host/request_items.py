"""Between a flat list of messages, calls and results, and the `{role, text}` messages that rules see."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from guardrails.cel.runtime.interop import as_json
from guardrails.host.history import REFUSED_MESSAGE, REFUSED_RESULT, REMOVED_RESULT
from guardrails.host.messages import Message, as_text, origins

MODEL_ROLES = ("assistant", "call", "reasoning")
_REFUSED = {"user": REFUSED_MESSAGE, "tool": REFUSED_RESULT}


class Item(NamedTuple):
    """One entry of a request."""

    role: str
    """`user`, `system`, `assistant`, `call`, `tool` (a result), `reasoning` (all else from the model) or `other`."""
    value: Any = ""
    """The text, a call's arguments, or a result."""
    tool: str | None = None
    call_id: str | None = None
    is_refusal: bool = False
    """Whether it is the answer that stands for a refused request."""

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else as_text(as_json(self.value))

    @property
    def key(self) -> tuple[Any, ...]:
        """Equal for the same entry in two requests of a run, as long as the first is kept alive."""
        return self.role, self.call_id, self.value if isinstance(self.value, str) else id(self.value)


Edited: TypeAlias = list[tuple[int | None, Item]]
"""The items to send, each with the position of the one that it was made from, or `None` if it is new."""


def without_refused(items: list[Item]) -> list[Item]:
    """What a refused request would have shown the model for the first time must not reach it on a later turn."""
    is_refused = False
    for position in reversed(range(len(items))):
        item = items[position]
        if item.role in MODEL_ROLES:
            is_refused = item.is_refusal
        elif is_refused and item.role in _REFUSED:
            items[position] = item._replace(value=_REFUSED[item.role])
    return items


def as_messages(items: Sequence[Item]) -> tuple[list[dict[str, str]], list[list[int]]]:
    """The messages, and the positions of each one's items. All that the model gave in one turn is one message."""
    messages: list[dict[str, str]] = []
    groups: list[list[int]] = []
    for position, item in enumerate(items):
        if item.role == "other":
            continue
        role, text = item.role, "" if item.role in ("call", "reasoning") else item.text
        if role in MODEL_ROLES and messages and messages[-1]["role"] == "assistant":
            messages[-1]["text"] += text
            groups[-1].append(position)
        else:
            messages.append({"role": "assistant" if role in MODEL_ROLES else role, "text": text})
            groups.append([position])
    return messages, groups


def rewritten(
    items: Sequence[Item], groups: Sequence[Sequence[int]], before: Sequence[Message], after: Sequence[Message]
) -> Edited:
    """`items`, which rules saw as `before`, changed to read as `after`."""
    edited: Edited = []
    for source, message in zip(origins(before, after), after, strict=True):
        text = message["text"]
        if source is None:
            edited.append((None, Item(message["role"] if message["role"] in ("assistant", "system") else "user", text)))
            continue
        group: Edited = [(position, items[position]) for position in groups[source]]
        if text != before[source]["text"]:
            texts = [index for index, (_, item) in enumerate(group) if item.role not in ("call", "reasoning")]
            for index in texts:
                group[index] = group[index][0], group[index][1]._replace(value=text if index == texts[0] else "")
            if not texts:
                group.insert(0, (None, Item("assistant", text)))
        edited += group
    return _completed(items, edited)


def _completed(items: Sequence[Item], edited: Edited) -> Edited:
    """Put back the items that rules do not see. Providers refuse a call with no result, and a result with no call."""
    kept = {position for position, _ in edited}
    calls: dict[str | None, int] = {}
    followers: dict[int | None, Edited] = {}
    orphans, last_kept, last_call = set(), -1, -1
    for position, item in enumerate(items):
        if item.role == "call":
            calls[item.call_id] = last_call = position
        has_call = item.role == "tool" and calls.get(item.call_id, -1) in kept
        if item.role == "other":
            followers.setdefault(last_kept, []).append((position, item))
        elif has_call and position not in kept:
            followers.setdefault(last_call, []).append((position, item._replace(value=REMOVED_RESULT)))
        elif item.role == "tool" and item.call_id in calls and not has_call:
            orphans.add(position)
        elif position in kept:
            last_kept = position
    completed = followers.get(-1, [])
    for source, item in edited:
        completed += [] if source in orphans else [(source, item), *followers.get(source, ())]
    return completed
