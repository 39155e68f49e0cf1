"""A request's list of items, as the flat list of messages that rules and `History` work on."""

from collections.abc import Iterable, Sequence
from typing import Any

from guardrails.host import (
    REFUSED_MESSAGE,
    REFUSED_RESULT,
    REMOVED_RESULT,
    Message,
    PastMessage,
    as_text,
    origins,
)

from .formats import Format, Slot, as_map, field


class Conversation:
    """It never changes an item: an edit puts a copy in `items`, which is a list of its own."""

    def __init__(self, form: Format, items: Iterable[Any]) -> None:
        self._form = form
        self.items = list(items)
        self._places: list[tuple[int, Slot]] = []
        self.messages: list[PastMessage] = []
        for at, item in enumerate(self.items):
            for slot, message in form.read(item):
                self._places.append((at, slot))
                self.messages.append(message)

    def positions(self, role: str) -> list[int]:
        return [position for position, message in enumerate(self.messages) if message.role == role]

    def unseen(self) -> range:
        """The positions after the model's last reply. A reply that ends the list is one begun for the model."""
        size = len(self.messages)
        for position in reversed(range(size)):
            message = self.messages[position]
            if message.role == "assistant" and (message.calls or position < size - 1):
                return range(position + 1, size)
        return range(size)

    def replace(self, position: int, new: PastMessage) -> None:
        (at, slot), old = self._places[position], self.messages[position]
        if new != old:
            self.items[at] = self._form.write(as_map(self.items[at]), slot, old, new)
            self.messages[position] = new

    def set_text(self, position: int, text: str) -> None:
        self.replace(position, self.messages[position]._replace(text=text))

    def blank(self, position: int) -> None:
        """For what the model must never read. A user's images go with the text."""
        at, role = self._places[position][0], self.messages[position].role
        if role in ("user", "tool"):
            self.set_text(position, REFUSED_MESSAGE if role == "user" else as_text(REFUSED_RESULT))
        if role == "user" and not any(place[0] == at and place[1] is not None for place in self._places):
            self.items[at] = {"role": "user", "content": REFUSED_MESSAGE}

    def rewritten(self, shown: list[int], before: Sequence[Message], after: Sequence[Message]) -> list[Any]:
        """The items, with the messages at `shown` changed from `before` to `after`. A call keeps its result."""
        added: dict[int, list[Any]] = {}
        dropped, at = set(shown), self._places[shown[0]][0] - 1 if shown else len(self.items) - 1
        for message, origin in zip(after, origins(before, after), strict=True):
            if origin is None:
                added.setdefault(at, []).append({"role": message["role"], "content": message["text"]})
            else:
                dropped.discard(position := shown[origin])
                self.set_text(position, message["text"])
                at = self._places[position][0]
        paired = {
            place[0] for place, each in zip(self._places, self.messages, strict=True) if each.calls or each.call_id
        }
        for position in dropped:
            self.set_text(position, REMOVED_RESULT if self.messages[position].role == "tool" else "")
        gone = {self._places[position][0] for position in dropped} - paired
        # The Responses API refuses reasoning without the item that it led to.
        gone |= {at - 1 for at in gone if at and field(self.items[at - 1], "type") == "reasoning"}
        items = added.get(-1, [])
        for at, item in enumerate(self.items):
            items += [*([] if at in gone else [item]), *added.get(at, ())]
        return items
