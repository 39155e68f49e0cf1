"""Redact plain data: scan every string, number and key, and mask values whose key marks them as sensitive."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson

from guardrails.sensitive.detectors import labels, secret_names
from guardrails.sensitive.detectors.base import cached_regex
from guardrails.sensitive.detectors.labels import Hint
from guardrails.sensitive.findings import Replace, marker, replaced
from guardrails.sensitive.scanner import ScanStats, TextScanner, detector_bytes

# In a map under a name such as `credentials`, these keys hold metadata, not the secret itself.
_DESCRIPTIVE_KEYS = frozenset(
    {"type", "title", "description", "format", "name", "id", "user", "username", "minLength", "maxLength"}
)
# In `{"name": "DB_PASSWORD", "value": x}` and `{"selector": "#password", "text": x}`, one entry names the other.
_NAMING_KEYS = ("name", "Name", "key", "Key")
_FIELD_KEYS = ("selector", "locator", "css", "xpath", "element", "field", "label", "placeholder", "target", "id")
_VALUE_KEYS = frozenset({"value", "Value", "text", "keys", "input"})
# In `{"columns": ["user", "password"], "rows": [[…]]}`, one entry names the columns of the other.
_HEADER_KEYS = ("columns", "headers", "header", "fields")
_HEADERS = ("authorization", "proxy-", "x-", "cookie", "set-cookie", "password", "api")
_SHORTEST_CARD = 10**11
_LONGEST_NUMBER = 10**19
# Long lists are pre-checked as JSON, in chunks. This is done only near the top, or each level would rescan the data.
_CHUNK_SIZE = 32
_CHUNKS_PER_BLOCK = 32
_DEEPEST_SCREENED = 4
_ONLY_PLAIN = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS
_COLUMN_NAME = r"[^\W\d][\w .#/()-]{0,63}"

_Items = list[Any] | tuple[Any, ...]
_Columns = tuple[Hint | None, ...]


class Redaction:
    """One pass over one value. Containers are copied only where something in them changes."""

    __slots__ = ("_at", "_current_path", "_paths", "_replace", "_scanner", "stats")

    def __init__(
        self, scanner: TextScanner, paths: list[str] | None = None, at: str = "", replace: Replace | None = None
    ) -> None:
        self._replace = replace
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
        findings, masked = self._scanner.scan(text, self.stats)
        # Check the masked text too, so that a second redaction never finds more than the first.
        if hint and any(labels.fits(hint, detector_bytes(each), is_key=True) for each in {text, masked}):
            return self._whole(hint[0], text)
        return replaced(text, findings, self._replace) if self._replace and findings else masked

    def _whole(self, kind: str, text: str) -> str:
        self.stats.kinds.add(kind)
        return self._replace(kind, text) if self._replace else marker(kind)

    def _number(self, number: float, hint: Hint | None) -> object:
        if not hint and abs(number) < _SHORTEST_CARD:
            return number
        # A float of 2**53 or more has lost its last digits, and with them its checksum.
        limit = _LONGEST_NUMBER if isinstance(number, int) else 2**53
        if not (abs(number) < limit and number % 1 == 0):
            if not hint or hint[1] not in (secret_names.PASSWORD, secret_names.KEY):
                return number
            return self._whole("secret", str(number) if abs(number) < 10**100 else "")
        text = str(abs(int(number)))
        masked = self._text(text, hint)
        return number if masked is text else masked

    def _sequence(self, items: _Items, hint: Hint | None, columns: _Columns = (), header: object = None) -> object:
        """`columns` holds a hint for each item. `header` names the columns, if the items are the rows of a table."""
        copy = None
        # Without a header, the first row may be one.
        row_hints = self._column_hints(header or (items[0] if len(items) > 1 and _is_row(items[1]) else None))
        if row_hints and not header and len(row_hints) == 2 and row_hints[0]:
            row_hints = ()  # pairs of a name and a value
        is_screened = len(items) > _CHUNK_SIZE and len(self._current_path) <= _DEEPEST_SCREENED
        is_screened = is_screened and not (hint or columns or row_hints)
        for index in self._suspects(items) if is_screened else range(len(items)):
            item, previous = items[index], (copy or items)[index - 1] if index else None
            self._current_path.append([index])
            if row_hints and (index or header) and _is_row(item) and len(item) == len(row_hints):
                masked = self._sequence(item, hint, row_hints)
            else:
                own_hint = columns[index] if columns else self._argument_hint(previous, item, len(items))
                masked = self.apply(item, own_hint or hint)
            self._current_path.pop()
            if masked is not item:
                copy = copy or list(items)
                copy[index] = masked
        if copy is None:
            return items
        return tuple(copy) if isinstance(items, tuple) else copy

    def _column_hints(self, header: Any) -> _Columns:
        if not _is_row(header):
            return ()
        names = [each.get("name") if isinstance(each, dict) else each for each in header]
        if not all(isinstance(name, str) and cached_regex(_COLUMN_NAME).fullmatch(name) for name in names):
            return ()
        hints = tuple(map(self._hint, names))
        return hints if any(hints) else ()

    def _suspects(self, items: _Items) -> Iterator[int]:
        block_size = _CHUNK_SIZE * _CHUNKS_PER_BLOCK
        for block in range(0, len(items), block_size):
            if len(items) <= block_size or self._is_suspect(items, block, block_size):
                for start in range(block, min(block + block_size, len(items)), _CHUNK_SIZE):
                    if self._is_suspect(items, start, _CHUNK_SIZE):
                        yield from range(start, min(start + _CHUNK_SIZE, len(items)))

    def _is_suspect(self, items: _Items, start: int, count: int) -> bool:
        # Include the previous item, which may be a flag such as `--password`.
        try:
            return self._scanner.suspects(orjson.dumps(items[max(0, start - 1) : start + count], option=_ONLY_PLAIN))
        except TypeError:
            return True

    def _map(self, mapping: dict[Any, Any], inherited: Hint | None) -> object:
        copy = None
        new_names: dict[object, object] = {}
        repeats: dict[object, int] = {}
        name: object
        if inherited and _is_package(mapping):
            inherited = None
        for key, value in mapping.items():
            if type(key) is str and len(key) <= secret_names.LONGEST_NAME and _is_ordinary(key, self._scanner):
                name, hint = key, None
            else:
                name, hint = self._name_and_hint(key, mapping, repeats)
            if not hint and key in _VALUE_KEYS:
                hint = self._sibling_hint(key, mapping)
            if not hint and inherited and key not in _DESCRIPTIVE_KEYS:
                hint = inherited
            if name is not key:
                new_names[key] = name
                self._record(name)
            masked: object
            if type(value) is str:
                if (masked := self._text(value, hint)) is not value:
                    self._record(name)
            else:
                self._current_path.append(name)
                if type(value) is list and value and _is_row(value[0]):
                    header = next((mapping[each] for each in _HEADER_KEYS if each != key and each in mapping), None)
                    masked = self._sequence(value, hint, header=header)
                else:
                    masked = self.apply(value, hint)
                self._current_path.pop()
            if masked is not value:
                copy = copy or dict(mapping)
                copy[key] = masked
        if new_names:
            return {new_names.get(key, key): value for key, value in (copy or mapping).items()}
        return copy or mapping

    def _sibling_hint(self, key: str, mapping: dict[Any, Any]) -> Hint | None:
        for naming in _NAMING_KEYS if key in ("value", "Value") else ():
            if hint := self._hint(mapping.get(naming)):
                return hint
        for naming in _FIELD_KEYS if "secret" in self._scanner.kinds else ():
            field = mapping.get(naming)
            if isinstance(field, str) and cached_regex(secret_names.PASSWORD_FIELD).fullmatch(detector_bytes(field)):
                return "secret", secret_names.PASSWORD
        return None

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

    def _record(self, *last: object) -> None:
        if self._paths is None:
            return
        path = self._at
        for step in (*self._current_path, *last):
            path += _step(step)
        path = path if self._at else path.removeprefix(".")
        if not self._paths or self._paths[-1] != path:
            self._paths.append(path)


def _is_row(value: object) -> bool:
    return isinstance(value, list | tuple)


def _is_package(mapping: dict[Any, Any]) -> bool:
    """Whether this is the entry of a package in a lock file, which may have a name such as `cookie`."""
    return "version" in mapping and not mapping.keys().isdisjoint(("resolved", "integrity", "hashes", "license"))


def _step(step: object) -> str:
    if isinstance(step, str) and step.isidentifier():
        return "." + step
    if isinstance(step, list):
        return f"[{step[0]}]"
    if not isinstance(step, str):
        return f"[{step!r}]"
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
    return not scanner.scan(key, ScanStats())[0] and not _key_hint(key, scanner)


@lru_cache(maxsize=4096)
def _key_hint(key: str, scanner: TextScanner) -> Hint | None:
    name = detector_bytes(key)
    # The scanner's triggers include keys as JSON writes them, with the closing quote.
    return labels.hint_of(name, scanner.kinds) if scanner.may_have_finding(name + b'"') else None
