"""Sets of plain values. An item is stored as a letter for its kind, then its canonical text."""

from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from guardrails.state.format.encoding import canonical, decode
from guardrails.state.trackers import timed_lines
from guardrails.state.trackers.concealment import PREFIX, Digest, OwnKinds, has_digests, without_secrets

_NULL = "0"
_KINDS: tuple[tuple[Any, str], ...] = (
    (str, "s"),
    (bool, "b"),
    (int | float | Decimal, "n"),
    (list | tuple, "l"),
    (dict, "m"),
    (bytes | bytearray, "y"),
    (date | time, "t"),
    (timedelta, "d"),
)


class SetView:
    """The items of a `set` tracker."""

    __slots__ = ("_body", "_index", "_kinds", "_searches", "digest")

    def __init__(self, body: str) -> None:
        self._body = body
        self.digest: Digest | None = None
        """Set by the reader, to find the items that are stored as digests."""
        self._searches = 0
        self._index: frozenset[str] | None = None
        self._kinds: set[str] = set()

    def __contains__(self, value: object) -> bool:
        """Raises `ValueError` if no item has the value's type, since returning false could silently disable a rule."""
        item = _item(value)
        if self._holds(item) or (self.digest and self._holds_digests() and self._holds(_concealed(item, self.digest))):
            return True
        kind = item[0]
        if kind == _NULL or kind in self._kinds or f"\t{kind}" in self._body:
            self._kinds.add(kind)
        elif len(self) > self._holds(_item(None)):
            raise ValueError("the set has items, but none of this value's kind")
        return False

    def __len__(self) -> int:
        if self._index is None:
            self._index = frozenset(timed_lines.items(self._body))
        return len(self._index)

    def __iter__(self) -> Iterator[Any]:
        return (decode(item[1:]) for item in timed_lines.items(self._body))

    def __repr__(self) -> str:
        return f"SetView({list(self)!r})"

    def _holds_digests(self) -> bool:
        return self._index is not None or has_digests(self._body)  # with an index, a look-up costs less

    def _holds(self, item: str) -> bool:
        if self._index is None:
            self._searches += 1
            if self._searches <= timed_lines.MAX_SUBSTRING_SEARCHES:
                return f"\t{item}\n" in self._body
            self._index = frozenset(timed_lines.items(self._body))
        return item in self._index


def accept(value: Any) -> list[str]:
    return [_item(item) for item in (value if isinstance(value, list | tuple) else [value])]


def conceal(value: Any, digest: Digest, everything: bool, own: OwnKinds) -> list[str]:
    items = accept(value)
    if not everything and without_secrets(value, own) is value:
        return items
    values = value if isinstance(value, list | tuple) else [value]
    return [
        _concealed(item, digest) if everything or without_secrets(each, own) is not each else item
        for each, item in zip(values, items, strict=True)
    ]


def conceal_stored(item: str, digest: Digest) -> str:
    return item if item.startswith(f'"{PREFIX}', 1) else _concealed(item, digest)


def read(body: str, now: int, window: int) -> SetView:
    return SetView(timed_lines.live(body, now, window))


def _concealed(item: str, digest: Digest) -> str:
    return f'{item[0]}"{PREFIX}{digest(item)}"'


def _item(value: Any) -> str:
    text = canonical(value)
    for types, kind in _KINDS:
        if isinstance(value, types):
            return kind + text
    return _NULL + text
