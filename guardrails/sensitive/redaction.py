"""Redact plain data: scan every string, number and key, and mask values whose key marks them as sensitive."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson

from guardrails.sensitive.detectors import labelled_values, secret_names
from guardrails.sensitive.scanner import ScanStats, TextScanner, detector_bytes, marker

# What a key implies about its value: the kind and, for a secret, the word in the key that indicates it.
Hint = tuple[str, bytes]

# In a map under a name such as `credentials`, these keys hold metadata, not the secret itself.
_DESCRIPTIVE_KEYS = frozenset(
    {"type", "title", "description", "format", "name", "id", "user", "username", "minLength", "maxLength"}
)
_NAMING_KEYS = ("name", "Name", "key", "Key")
_HEADERS = ("authorization", "proxy-", "x-", "cookie", "set-cookie", "password", "api")
_SHORTEST_CARD = 10**12
_LONGEST_NUMBER = 10**19
# Long lists are pre-checked as JSON, in chunks. This is done only near the top, or each level would rescan the data.
_CHUNK_SIZE = 32
_DEEPEST_SCREENED = 4
_ONLY_PLAIN = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS


class Redaction:
    """One pass over one value. Containers are copied only where something in them changes."""

    def __init__(self, scanner: TextScanner, paths: list[str] | None = None, at: str = "") -> None:
        self.stats = ScanStats()
        self._scanner = scanner
        self._paths = paths
        self._at = at
        self._current_path: list[object] = []

    def apply(self, value: object, hint: Hint | None = None) -> object:
        if isinstance(value, dict):
            return self._map(value, hint)
        if isinstance(value, list | tuple):
            return self._sequence(value, hint)
        masked = self._scalar(value, hint)
        if masked is not value:
            self._record()
        return masked

    def _scalar(self, value: object, hint: Hint | None) -> object:
        if isinstance(value, str):
            return self._text(value, hint)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            return self._number(value, hint)
        if isinstance(value, bytes):
            text = value.decode("utf-8", "surrogateescape")
            masked = self._text(text, hint)
            return value if masked is text else masked.encode("utf-8", "surrogateescape")
        raise TypeError(f"cannot scan a value of type `{type(value).__name__}`")

    def _text(self, text: str, hint: Hint | None) -> str:
        masked = self._scanner.mask(text, self.stats)
        if hint:
            # Check the masked text too, so that a second redaction never finds more than the first.
            return self._mask_by_hint(text, hint) or self._mask_by_hint(masked, hint) or masked
        return masked

    def _mask_by_hint(self, text: str, hint: Hint) -> str | None:
        kind, word = hint
        data = detector_bytes(text)
        if secret_names.is_secret(word, data, is_key=True) if kind == "secret" else labelled_values.fits(kind, data):
            self.stats.kinds.add(kind)
            return marker(kind)
        return None

    def _number(self, number: float, hint: Hint | None) -> object:
        if not hint and abs(number) < _SHORTEST_CARD:
            return number
        # A float of 2**53 or more has lost its last digits, and with them its checksum.
        limit = _LONGEST_NUMBER if isinstance(number, int) else 2**53
        if not (abs(number) < limit and number % 1 == 0):
            if not hint or hint[1] not in (secret_names.PASSWORD, secret_names.KEY):
                return number
            self.stats.kinds.add("secret")
            return marker("secret")
        text = str(abs(int(number)))
        masked = self._text(text, hint)
        return number if masked is text else masked

    def _sequence(self, items: list[Any] | tuple[Any, ...], hint: Hint | None) -> object:
        copy = None
        is_screened = len(items) > _CHUNK_SIZE and not hint and len(self._current_path) <= _DEEPEST_SCREENED
        for index in self._suspects(items) if is_screened else range(len(items)):
            item, previous = items[index], (copy or items)[index - 1] if index else None
            self._current_path.append([index])
            masked = self.apply(item, self._argument_hint(previous, item, len(items)) or hint)
            self._current_path.pop()
            if masked is not item:
                copy = copy or list(items)
                copy[index] = masked
        if copy is None:
            return items
        return tuple(copy) if isinstance(items, tuple) else copy

    def _suspects(self, items: list[Any] | tuple[Any, ...]) -> Iterator[int]:
        for start in range(0, len(items), _CHUNK_SIZE):
            # Include the previous item, which may be a flag such as `--password`.
            chunk = items[max(0, start - 1) : start + _CHUNK_SIZE]
            try:
                is_suspect = self._scanner.suspects(orjson.dumps(chunk, option=_ONLY_PLAIN))
            except TypeError:
                is_suspect = True
            if is_suspect:
                yield from range(start, min(start + _CHUNK_SIZE, len(items)))

    def _map(self, mapping: dict[Any, Any], inherited: Hint | None) -> object:
        entries: list[tuple[object, object]] = []
        name: object
        changed = False
        repeats: dict[object, int] = {}
        for key, value in mapping.items():
            if type(key) is str and len(key) <= secret_names.LONGEST_NAME and _is_ordinary(key, self._scanner):
                name, hint = key, None
            else:
                name, hint = self._name_and_hint(key, mapping, repeats)
            if not hint and key in ("value", "Value"):
                hint = next(filter(None, (self._hint(mapping.get(naming)) for naming in _NAMING_KEYS)), None)
            if not hint and inherited and key not in _DESCRIPTIVE_KEYS:
                hint = inherited
            self._current_path.append(name)
            if name is not key:
                self._record()
            masked = self.apply(value, hint)
            self._current_path.pop()
            changed = changed or name is not key or masked is not value
            entries.append((name, masked))
        return dict(entries) if changed else mapping

    def _name_and_hint(
        self, key: object, mapping: dict[Any, Any], repeats: dict[object, int]
    ) -> tuple[object, Hint | None]:
        if (name := self._key(key)) is key:
            return key, self._hint(key)
        name = _unique_key(name, mapping, repeats)
        return name, self._hint(key) or self._hint(name)

    def _hint(self, key: object) -> Hint | None:
        if isinstance(key, bytes):
            key = key.decode("utf-8", "surrogateescape")
        return _key_hint(key[-secret_names.LONGEST_NAME :], self._scanner) if isinstance(key, str) else None

    def _argument_hint(self, previous: object, item: object, length: int) -> Hint | None:
        """The hint that the previous list item gives, as in `["--password", x]` or a `[header, value]` pair."""
        if not isinstance(previous, str):
            return None
        is_flag = previous.startswith("--") and not previous.startswith(("--no-", "--ask-")) and "=" not in previous
        if is_flag and isinstance(item, str) and item.startswith("-") and not item.startswith("---"):
            return None
        return self._hint(previous) if is_flag or (length == 2 and previous.lower().startswith(_HEADERS)) else None

    def _key(self, key: object) -> object:
        if not isinstance(key, tuple):
            return self._scalar(key, None)
        parts = tuple(map(self._key, key))
        return key if parts == key else parts

    def _record(self) -> None:
        if self._paths is None:
            return
        path = self._at + "".join(map(_step, self._current_path))
        path = path if self._at else path.removeprefix(".")
        if self._paths[-1:] != [path]:
            self._paths.append(path)


def _step(step: object) -> str:
    if isinstance(step, list):
        return f"[{step[0]}]"
    if not isinstance(step, str):
        return f"[{step!r}]"
    if step.isidentifier():
        return f".{step}"
    import json

    return f"[{json.dumps(step)}]"


def _unique_key(name: object, mapping: dict[Any, Any], repeats: dict[object, int]) -> object:
    """Return a masked key, with a number appended if it would collide with another key."""
    candidate = name
    while candidate in mapping or candidate in repeats:
        count = repeats[name] = repeats.get(name, 1) + 1
        candidate = b"%s#%d" % (name, count) if isinstance(name, bytes) else f"{name}#{count}"
    repeats.setdefault(candidate, 1)
    return candidate


@lru_cache(maxsize=4096)
def _is_ordinary(key: str, scanner: TextScanner) -> bool:
    """Whether a key contains nothing sensitive and does not mark its value as sensitive."""
    return scanner.mask(key, ScanStats()) is key and not _key_hint(key, scanner)


@lru_cache(maxsize=4096)
def _key_hint(key: str, scanner: TextScanner) -> Hint | None:
    name = detector_bytes(key)
    if not scanner.may_be_label(name):
        return None
    if "secret" in scanner.kinds and (word := secret_names.secret_word(name)):
        return "secret", word
    kind = labelled_values.labelled_kind(name)
    return (kind, b"") if kind and kind in scanner.kinds else None
