"""`History`, for a flat list of items."""

from collections.abc import Collection, Sequence
from typing import Any

from guardrails.host.history import History, PastCall, PastMessage
from guardrails.host.messages import from_text
from guardrails.host.request_items import Item


async def masked_values(history: History, items: Sequence[Item], positions: Collection[int]) -> dict[int, Any]:
    """The new value of each item at `positions` that must change."""
    if not positions:
        return {}
    wanted, values = set(positions), {}
    # Of the rest, only calls matter: the rules for a result read its call's arguments.
    places = [at for at, item in enumerate(items) if at in wanted or item.role == "call"]
    past = [_as_past(items, at) if at in wanted else _as_past(items, at)._replace(is_judged=True) for at in places]
    for index, message in (await history.masked(past)).items():
        position = places[index]
        item = items[position]
        if item.role == "call":
            values[position] = message.calls[0].args
        else:
            values[position] = message.text if isinstance(item.value, str) else from_text(message.text)
    return values


def remember(history: History, items: Sequence[Item], positions: Collection[int]) -> None:
    """Record that the items at `positions` were judged live."""
    for position in positions:
        item = items[position]
        earlier = (items[at] for at in reversed(range(position))) if item.role == "tool" else ()
        answered = next((each for each in earlier if each.role == "call" and each.call_id == item.call_id), None)
        history.remember(_as_past(items, position), answered and _as_call(answered))


def _as_past(items: Sequence[Item], position: int) -> PastMessage:
    item = items[position]
    if item.role == "call":
        return PastMessage("assistant", "", (_as_call(item),))
    if item.role == "tool":
        return PastMessage("tool", item.text, call_id=item.call_id, tool=item.tool)
    # Text beside a call is not an answer.
    beside = items[position + 1 : position + 2] if item.role == "assistant" else ()
    return PastMessage(item.role, item.text, tuple(_as_call(each) for each in beside if each.role == "call"))


def _as_call(item: Item) -> PastCall:
    return PastCall(item.tool or "", item.value, item.call_id)
