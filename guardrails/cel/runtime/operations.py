"""Helpers that compiled code uses for everything except function calls. They accept and return `Failure`s."""

from collections.abc import Callable, Iterable
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.comparison import ABSENT, is_present, sort_keys
from guardrails.cel.runtime.frame import OUT_OF_WORK, Frame
from guardrails.cel.runtime.interop import plain
from guardrails.cel.runtime.objects import for_key
from guardrails.cel.runtime.values import KINDS, NOTHING, BoolKey, Optional, UInt

_OUT_OF_WORK = Failure(OUT_OF_WORK)


class OptionalEntry:
    """An optional that was written `?x` in a list or map literal."""

    def __init__(self, optional: Any) -> None:
        self.optional = optional


def wrong_kind(value: Any, label: str | None, wanted: str) -> Failure:
    value = plain(value)
    if type(value) is Failure:
        return value
    kind = "null" if value is None else KINDS[type(value)]
    return Failure(f"{label} is {kind}, where {wanted} is needed" if label else f"got {kind} where {wanted} is needed")


def select(frame: Frame, value: Any, name: str, missing: Failure, label: str | None) -> Any:
    value = plain(for_key(value, name))
    if type(value) is dict:
        return value.get(name, missing)
    return select_optional(frame, value, name, label) if type(value) is Optional else wrong_kind(value, label, "a map")


def select_optional(frame: Frame, value: Any, name: str, label: str | None) -> Any:
    if value is NOTHING or (frame.strict and type(value) is Optional and value.value is None):
        return NOTHING
    value = plain(for_key(value.value if type(value) is Optional else value, name))
    if type(value) is not dict:
        return wrong_kind(value, label, "a map")
    return Optional(value[name]) if is_present(frame, name, value.get(name, ABSENT)) else NOTHING


def has(frame: Frame, value: Any, name: str, label: str | None) -> Any:
    found = select_optional(frame, value, name, label)
    return found if type(found) is Failure else found is not NOTHING


def as_bool(value: Any, label: str | None = None) -> Any:
    value = plain(value)
    return value if type(value) is bool else wrong_kind(value, label, "a bool")


def logic_result(decisive: bool, labels: tuple[str | None, ...], *operands: Any) -> Any:
    """The result of `&&` or `||` when some operand is not a plain bool."""
    results = [as_bool(operand, label) for operand, label in zip(operands, labels, strict=True)]
    if decisive in results:
        return decisive
    return next((result for result in results if type(result) is Failure), not decisive)


def or_else(optional: Any, label: str | None, unwrap: bool) -> Any:
    """Evaluate `orValue` or `or` when the receiver is not the empty optional."""
    if type(optional) is not Optional:
        return wrong_kind(optional, label, "an optional")
    return optional.value if unwrap else optional


def wrap(value: Any) -> Any:
    return value if type(value) is Failure else Optional(value)


def as_optional(value: Any) -> Any:
    return or_else(value, None, unwrap=False)


def _entry_value(value: Any) -> Any:
    """Unwrap an entry of a list or map literal.

    An empty `OptionalEntry` is returned as it is, for the caller to skip.
    """
    if type(value) is not OptionalEntry or value.optional is NOTHING:
        return value
    return or_else(value.optional, None, unwrap=True)


def make_list(*items: Any) -> Any:
    values = []
    for value in map(_entry_value, items):
        if type(value) is Failure:
            return value
        if type(value) is not OptionalEntry:
            values.append(value)
    return values


def make_map(*keys_and_values: Any) -> Any:
    return map_from(zip(keys_and_values[::2], map(_entry_value, keys_and_values[1::2]), strict=True))


def map_from(entries: Iterable[tuple[Any, Any]]) -> Any:
    built = {}
    for key, value in entries:
        if type(key) is not str:
            key = plain(key, text=True)
            if type(key) not in (str, int, UInt, bool):
                return wrong_kind(key, None, "a string, an integer or a bool as a key")
            key = BoolKey(key) if type(key) is bool else key
        if type(value) is Failure:
            return value
        if key in built:
            return Failure("a map has the same key twice")
        if type(value) is not OptionalEntry:
            built[key] = value
    return built


def merge_maps(parts: list[Any]) -> Any:
    maps = [plain(part) for part in parts]
    for each in maps:
        if type(each) is not dict:
            return wrong_kind(each, None, "a map")
    return map_from(entry for each in maps for entry in each.items())


def sorted_by(frame: Frame, pairs: list[tuple[Any, Any]]) -> Any:
    try:
        keys = sort_keys(frame, [key for _, key in pairs])
    except CelError as error:
        return Failure(f"`sortBy`: {error}")
    return [pairs[index][0] for index in sorted(range(len(keys)), key=keys.__getitem__)]


def iterate(frame: Frame, target: Any, steps_per_item: int, pairs: bool, label: str | None) -> Any:
    """Return the items for a comprehension. The whole loop is charged up front, so its body need not count steps."""
    if type(target) is not list:
        target = plain(target)
        if type(target) is not list and type(target) is not dict:
            return wrong_kind(target, label, "a list or a map")
    frame.work_left -= len(target) * steps_per_item
    if frame.work_left < 0:
        return _OUT_OF_WORK
    if type(target) is list:
        return enumerate(target) if pairs else target
    return zip(map(plain, target), target.values(), strict=True) if pairs else map(plain, target)


HELPERS: dict[str, Callable[..., Any] | Optional] = {
    "nothing": NOTHING,
    **{
        helper.__name__: helper
        for helper in (
            *(Failure, Optional, OptionalEntry, as_bool, as_optional, has, iterate, make_list, make_map, map_from),
            *(merge_maps, or_else, select, select_optional, sorted_by, logic_result, wrap),
            *(bool, dict, float, int, len, list, map, str, type),
        )
    },
}
"""The globals available to compiled code, apart from its own constants. It has no access to builtins."""
