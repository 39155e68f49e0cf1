"""Swapping values and placeholders in text and in plain data."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any

from guardrails import sensitive
from guardrails.audit.masking.paths import child_path
from guardrails.engine.placeholders.table import Table
from guardrails.sensitive.findings import marker

PLACEHOLDER = re.compile(r"<([a-z][a-z0-9_]{0,39})_[1-9][0-9]{0,8}>")
"""Such as `<email_1>`. The group is the kind. It has no spaces, and at most 52 characters."""
_WORD = re.compile(r"[^\W_]+")
_LONGEST_INDEXED = 64
_SHORTEST_WITHOUT_WORDS = 4  # less punctuation than this occurs in any text


def reveal(text: str, table: Table, allows: Callable[[str, str], bool]) -> str:
    """Turn back each placeholder of the table for which `allows(placeholder, kind)` is true."""

    def value(found: re.Match[str]) -> str:
        return table.values[found[0]] if found[0] in table.values and allows(found[0], found[1]) else found[0]

    return PLACEHOLDER.sub(value, text)


def reveal_answer(text: str, table: Table) -> str:
    """What the user gets. An answer may be passed in pieces, if no cut falls inside a `PLACEHOLDER`."""

    def allows(placeholder: str, kind: str) -> bool:
        answer = table.settings.by_kind[kind].answer if kind in table.settings.by_kind else "none"
        return answer == "all" or (answer == "own" and table.is_own(placeholder))

    return reveal(text, table, allows)


def disarm(text: str, table: Table) -> str:
    """Turn a placeholder that the guard did not write into `[email_1]`, so that a copy of it reveals nothing."""
    kinds = table.settings.by_kind
    return PLACEHOLDER.sub(lambda found: f"[{found[0][1:-1]}]" if found[1] in kinds else found[0], text)


def conceal(data: Any, table: Table, is_typed: bool = False) -> Any:
    """`data` with a placeholder for each value. `is_typed` makes the values the user's own."""

    def is_found_alone(kind: str, value: str) -> bool:
        is_built_in = type(table.settings.by_kind[kind].kinds[kind]) is str
        return kind == "email" or (is_built_in and sensitive.spans(value, (kind,)) == [(0, len(value), kind)])

    def placeholder(kind: str, value: str) -> str:
        if PLACEHOLDER.fullmatch(value):  # as in `password: <secret_1>`
            return value
        name = table.placeholder(kind, value, is_found_alone)
        if name and is_typed:
            table.note_typed(name)
        return name or marker(kind)

    data = sensitive.redact(data, table.settings.kinds, replace=placeholder)
    return replace_values(data, table.labelled, lambda value: placeholder("", value))


def replace_values(
    data: Any, values: list[str], replace: Callable[[str], str], paths: list[str] | None = None, at: str = ""
) -> Any:
    """Replace each of `values` wherever it stands as whole words.

    Short values are looked up by their first word, in the same time however many there are.
    """
    if not values:
        return data
    known, shapes, others = set(values), dict[str, set[tuple[int, int]]](), list[str]()
    for value in sorted(known, key=len):
        if len(value) <= _LONGEST_INDEXED and (first := _WORD.search(value)):
            shapes.setdefault(first[0], set()).add((len(value), first.start()))
        elif len(value) >= _SHORTEST_WITHOUT_WORDS:
            others.append(value)

    def occurrences(text: str) -> Iterator[tuple[int, int]]:
        for word in () if shapes.keys().isdisjoint(_WORD.findall(text)) else _WORD.finditer(text):
            for length, lead in shapes.get(word[0], ()):
                start = word.start() - lead
                edge = text[start + length - 1 : start + length + 1]
                if start >= 0 and text[start : start + length] in known and not (edge[1:] and edge.isalnum()):
                    yield start, start + length
        for value in others[: bisect_right(others, len(text), key=len)]:
            end = 0
            while (start := text.find(value, end)) >= 0:
                yield start, (end := start + len(value))

    def in_text(text: str) -> str:
        if not (spans := sorted(occurrences(text), key=lambda span: (span[0], -span[1]))):
            return text
        pieces, done = list[str](), 0
        kept = {at for found in PLACEHOLDER.finditer(text) for at in range(*found.span())}
        for start, end in spans:
            if start >= done and start not in kept:
                pieces += text[done:start], replace(text[start:end])
                done = end
        return "".join([*pieces, text[done:]])

    return map_texts(data, in_text, paths, at)


def map_texts(data: Any, change: Callable[[str], str], paths: list[str] | None = None, at: str = "") -> Any:
    """Apply `change` to each text, key and whole number. What it leaves alone stays the same object."""
    if isinstance(data, dict):
        keys = [map_texts(key, change, paths, at) if isinstance(key, str) else key for key in data]
        items = [
            map_texts(item, change, paths, at and child_path(at, str(key)))
            for key, item in zip(keys, data.values(), strict=True)
        ]
        is_same = all(new is old for new, old in zip([*keys, *items], [*data, *data.values()], strict=True))
        return data if is_same else dict(zip(keys, items, strict=True))
    if isinstance(data, list | tuple):
        items = [map_texts(item, change, paths, at and f"{at}[{index}]") for index, item in enumerate(data)]
        is_same = all(new is old for new, old in zip(items, data, strict=True))
        return data if is_same else tuple(items) if isinstance(data, tuple) else items
    if isinstance(data, bytes):
        decoded = data.decode("utf-8", "surrogateescape")
        changed = map_texts(decoded, change, paths, at)
        return data if changed is decoded else changed.encode("utf-8", "surrogateescape")
    is_number = type(data) is int and data.bit_length() <= 64
    if not (is_number or isinstance(data, str)):
        return data
    text = str(data) if is_number else data
    if (new := change(text)) == text:
        return data
    if paths is not None:
        paths.append(at)
    return new
