"""The functions that search or mask everything inside a value: `strings`, `urls` and `redact`."""

from collections.abc import Callable, Iterator
from typing import Any

from guardrails.cel.library.formatting import text_of
from guardrails.cel.runtime.exposure import exposed, restored
from guardrails.cel.runtime.frame import MAX_VALUE_DEPTH, Frame

_STEPS_PER_ITEM = 4


def strings(frame: Frame, value: Any) -> list[str]:
    found: list[str] = []
    _collect(frame, [value], found, 0, is_exposed=False)
    return found


def _collect(frame: Frame, items: Any, found: list[str], depth: int, is_exposed: bool) -> None:
    """Plain data is read in one pass, without converting it first."""
    frame.spend(len(items) * _STEPS_PER_ITEM + 1)
    for item in items:
        cls = type(item)
        if cls is str:
            found.append(item)
        elif cls is int:
            found.append(f"{item}")
        elif (cls is dict or cls is list) and (depth < MAX_VALUE_DEPTH or is_exposed):
            _collect(frame, item.values() if cls is dict else item, found, depth + 1, is_exposed)
        elif cls is bool:
            found.append("true" if item else "false")
        elif cls is float and 1e-4 <= abs(item) < 1e16:
            found.append(repr(item).removesuffix(".0"))
        elif item is None:
            continue
        elif not is_exposed:
            _collect(frame, [exposed(frame, item, depth)], found, depth, is_exposed=True)
        elif cls is tuple:
            start, rest = len(found), list[str]()
            _collect(frame, item[:1], found, depth, is_exposed)
            _collect(frame, item[1], rest, depth, is_exposed)
            seen = set(found[start:])
            found += [text for text in dict.fromkeys(rest) if text not in seen]
        else:
            found.append(text_of(frame, item))


def _keys(data: Any) -> Iterator[Any]:
    containers: list[Any] = [[data]]
    for each in containers:
        if type(each) is dict:
            yield from each
        containers += [item for item in (each.values() if type(each) is dict else each) if type(item) in _CONTAINERS]


_CONTAINERS = (dict, list, tuple)


def texts_with_links(frame: Frame, value: Any) -> Iterator[str]:
    """The strings inside `value` that could hold a link."""
    # Only check keys that are clearly URLs: most keys are field names, and `user.name` is not a link.
    keys = (key for key in _keys(exposed(frame, value)) if type(key) is str and ("/" in key or key.startswith("www.")))
    return (
        each for each in (*strings(frame, value), *keys) if not each.isascii() or any(map(each.__contains__, ".:/"))
    )


def masked(frame: Frame, value: Any, mask: Callable[[Any], Any]) -> Any:
    """Apply `mask` to the data in `value`. Objects, such as dates, are kept wherever nothing was masked."""
    data = exposed(frame, value)
    return restored(frame, value, data, mask(data))
