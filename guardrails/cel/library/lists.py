"""The lists and sets extensions, and Kubernetes' list functions."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.library import operators, times
from guardrails.cel.overloads import Library
from guardrails.cel.runtime.comparison import equal, family, in_list, positions, sort_keys
from guardrails.cel.runtime.dispatch import call_site
from guardrails.cel.runtime.frame import MAX_VALUE_DEPTH, TOO_DEEP, Frame
from guardrails.cel.runtime.interop import kind_of, readable
from guardrails.cel.runtime.values import NOTHING, Optional

library = Library()
_define = partial(library.define, takes_frame=True)
_ADDITIONS = Library(operators.library, times.library).overloads["_+_"]

library.add(".first(list[T]) -> optional_type[T]", lambda items: Optional(items[0]) if items else NOTHING)
library.add(".last(list[T]) -> optional_type[T]", lambda items: Optional(items[-1]) if items else NOTHING)


@_define("lists.range(int) -> list[int]")
def _range(frame: Frame, count: int) -> list[int]:
    if count < 0:
        raise CelError("the size is negative")
    frame.spend(4 * count)
    return list(range(count))


@_define(".reverse(list[T]) -> list[T]")
def _reverse(frame: Frame, items: list[Any]) -> list[Any]:
    frame.spend(len(items))
    return items[::-1]


@_define(".slice(list[T], int, int) -> list[T]")
def _slice(frame: Frame, items: list[Any], start: int, end: int) -> list[Any]:
    if not 0 <= start <= end <= len(items):
        raise CelError("the range is out of bounds")
    frame.spend(end - start)
    return items[start:end]


@_define(".flatten(list) -> list", ".flatten(list, int) -> list")
def _flatten(frame: Frame, items: list[Any], levels: int = 1) -> list[Any]:
    if levels < 0:
        raise CelError("the depth is negative")
    for level in range(levels):
        frame.spend(4 * len(items))
        parts = [readable(item) for item in items]
        if list not in map(type, parts):
            break
        if level == MAX_VALUE_DEPTH:
            raise CelError(TOO_DEEP)
        frame.spend(sum(len(part) for part in parts if type(part) is list))
        items = [item for part in parts for item in (part if type(part) is list else [part])]
    return items


@_define(".distinct(list[T]) -> list[T]")
def _distinct(frame: Frame, items: list[Any]) -> list[Any]:
    frame.spend(12 * len(items))
    classes = set(map(type, items))
    if classes in ({str}, {int}) or (classes <= {int, float} and all(abs(item) < 2**53 for item in items)):
        return list(dict.fromkeys(items))
    # Only hashes and positions are kept: the garbage collector slows down with each container that stays alive.
    positions_by_hash: dict[int, int] = {}
    for position, item in enumerate(items):
        slot = hash(_fingerprint(frame, item, 0))
        while (first := positions_by_hash.setdefault(slot, position)) != position and not equal(
            frame, item, items[first]
        ):
            frame.spend(12)
            slot += 1
    return [items[position] for position in positions_by_hash.values()]


def _fingerprint(frame: Frame, value: Any, depth: int) -> Any:
    """A hashable key that is the same for equal values, so that most pairs need no full comparison."""
    if type(value) is str:
        return value
    value = readable(value)
    if type(value) is not list and type(value) is not dict:
        return family(kind_of(value)), None if type(value) is Optional else value
    if depth >= MAX_VALUE_DEPTH:
        raise CelError(TOO_DEEP)
    frame.spend(12 * len(value))
    if isinstance(value, list):
        return tuple([_fingerprint(frame, item, depth + 1) for item in value])
    return frozenset([(readable(key), _fingerprint(frame, item, depth + 1)) for key, item in value.items()])


@_define(".sort(list[T]) -> list[T]")
def _sort(frame: Frame, items: list[Any]) -> list[Any]:
    return [items[index] for index in sorted(range(len(items)), key=sort_keys(frame, items).__getitem__)]


@_define(".isSorted(list) -> bool")
def _is_sorted(frame: Frame, items: list[Any]) -> bool:
    keys = sort_keys(frame, items)
    return keys == sorted(keys)


def extreme(pick: Callable[..., int], frame: Frame, items: list[Any]) -> Any:
    if not items:
        raise CelError("the list is empty")
    return items[pick(range(len(items)), key=sort_keys(frame, items).__getitem__)]


_define(".min(list[T]) -> T")(partial(extreme, min))
_define(".max(list[T]) -> T")(partial(extreme, max))


@_define(".sum(list[T]) -> T")
def _sum(frame: Frame, items: list[Any]) -> Any:
    if not {family(kind_of(item)) for item in items} <= {"number", "duration"}:
        raise CelError("the items must be numbers or durations")
    total = reduce(partial(call_site("_+_", _ADDITIONS, (None, None), in_loop=True), frame), items) if items else 0
    if type(total) is Failure:
        raise CelError(total.message)
    return total


@_define(".indexOf(list, dyn) -> int")
def _index_of(frame: Frame, items: list[Any], value: Any) -> int:
    return next(iter(positions(frame, items, value)), -1)


@_define(".lastIndexOf(list, dyn) -> int")
def _last_index_of(frame: Frame, items: list[Any], value: Any) -> int:
    return max(positions(frame, items, value), default=-1)


def _member_test(frame: Frame, items: list[Any]) -> Callable[[Any], bool]:
    """Return a membership test for `items`. It takes constant time if they are all strings or all ints."""
    frame.spend(len(items))
    classes = set(map(type, items))
    members = set(items) if classes in ({str}, {int}) else None
    return lambda value: value in members if members and type(value) in classes else in_list(frame, value, items)


@_define("sets.contains(list, list) -> bool")
def _contains_all(frame: Frame, items: list[Any], wanted: list[Any]) -> bool:
    frame.spend(len(wanted))
    return all(map(_member_test(frame, items), wanted))


@_define("sets.intersects(list, list) -> bool")
def _intersects(frame: Frame, left: list[Any], right: list[Any]) -> bool:
    frame.spend(len(left))
    return any(map(_member_test(frame, right), left))


@_define("sets.equivalent(list, list) -> bool")
def _equivalent(frame: Frame, left: list[Any], right: list[Any]) -> bool:
    return _contains_all(frame, left, right) and _contains_all(frame, right, left)
