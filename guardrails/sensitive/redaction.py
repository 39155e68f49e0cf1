"""Walking plain data: every string, number and key, and the values that a key gives away."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson

from guardrails.sensitive.detectors import labelled_values, secret_names
from guardrails.sensitive.scanner import Scanner, Tally, marker, readable

# What a key says of its value: the kind and, for a secret, the word that announces it.
Hint = tuple[str, bytes]

# Inside a map under a name such as `credentials`, these describe the secret and are not it.
_DESCRIPTIVE_KEYS = frozenset(
    {"type", "title", "description", "format", "name", "id", "user", "username", "minLength", "maxLength"}
)
_NAMING_KEYS = ("name", "Name", "key", "Key")
_HEADERS = ("authorization", "proxy-", "x-", "cookie", "set-cookie", "password", "api")
_SHORTEST_CARD = 10**12
_LONGEST_NUMBER = 10**19
# A long list is screened as JSON, a run of items at a time. Only near the top, or each level would scan it again.
_RUN = 32
_DEEPEST_SCREENED = 4
_ONLY_PLAIN = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS


class Redaction:
    """One pass over one value. Containers are copied only where something in them changes."""

    def __init__(self, scanner: Scanner, paths: list[str] | None = None, at: str = "") -> None:
        self.tally = Tally()
        self._scanner = scanner
        self._paths = paths
        self._at = at
        self._trail: list[object] = []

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
        masked = self._scanner.mask(text, self.tally)
        if hint:
            # What is left after masking is judged too, or a second redaction could find more than the first.
            return self._given_away(text, hint) or self._given_away(masked, hint) or masked
        return masked

    def _given_away(self, text: str, hint: Hint) -> str | None:
        kind, word = hint
        data = readable(text)
        if secret_names.is_secret(word, data, is_key=True) if kind == "secret" else labelled_values.fits(kind, data):
            self.tally.kinds.add(kind)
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
            self.tally.kinds.add("secret")
            return marker("secret")
        text = str(abs(int(number)))
        masked = self._text(text, hint)
        return number if masked is text else masked

    def _sequence(self, items: list[Any] | tuple[Any, ...], hint: Hint | None) -> object:
        copy = None
        is_screened = len(items) > _RUN and not hint and len(self._trail) <= _DEEPEST_SCREENED
        for index in self._suspects(items) if is_screened else range(len(items)):
            item, previous = items[index], (copy or items)[index - 1] if index else None
            self._trail.append([index])
            masked = self.apply(item, self._argument_hint(previous, item, len(items)) or hint)
            self._trail.pop()
            if masked is not item:
                copy = copy or list(items)
                copy[index] = masked
        if copy is None:
            return items
        return tuple(copy) if isinstance(items, tuple) else copy

    def _suspects(self, items: list[Any] | tuple[Any, ...]) -> Iterator[int]:
        for start in range(0, len(items), _RUN):
            run = items[max(0, start - 1) : start + _RUN]  # the item before may announce the first
            try:
                is_suspect = self._scanner.suspects(orjson.dumps(run, option=_ONLY_PLAIN))
            except TypeError:
                is_suspect = True
            if is_suspect:
                yield from range(start, min(start + _RUN, len(items)))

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
            self._trail.append(name)
            if name is not key:
                self._record()
            masked = self.apply(value, hint)
            self._trail.pop()
            changed = changed or name is not key or masked is not value
            entries.append((name, masked))
        return dict(entries) if changed else mapping

    def _name_and_hint(
        self, key: object, mapping: dict[Any, Any], repeats: dict[object, int]
    ) -> tuple[object, Hint | None]:
        if (name := self._key(key)) is key:
            return key, self._hint(key)
        name = _unused(name, mapping, repeats)
        return name, self._hint(key) or self._hint(name)

    def _hint(self, key: object) -> Hint | None:
        if isinstance(key, bytes):
            key = key.decode("utf-8", "surrogateescape")
        return _named(key[-secret_names.LONGEST_NAME :], self._scanner) if isinstance(key, str) else None

    def _argument_hint(self, previous: object, item: object, length: int) -> Hint | None:
        """The hint in `["--password", x]`, and in a header given as a pair."""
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
        path = self._at + "".join(map(_step, self._trail))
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


def _unused(name: object, mapping: dict[Any, Any], repeats: dict[object, int]) -> object:
    """A masked key, numbered if need be so that it takes no other key's place."""
    candidate = name
    while candidate in mapping or candidate in repeats:
        count = repeats[name] = repeats.get(name, 1) + 1
        candidate = b"%s#%d" % (name, count) if isinstance(name, bytes) else f"{name}#{count}"
    repeats.setdefault(candidate, 1)
    return candidate


@lru_cache(maxsize=4096)
def _is_ordinary(key: str, scanner: Scanner) -> bool:
    """Whether a key neither holds anything nor says anything of its value."""
    return scanner.mask(key, Tally()) is key and not _named(key, scanner)


@lru_cache(maxsize=4096)
def _named(key: str, scanner: Scanner) -> Hint | None:
    name = readable(key)
    if not scanner.may_be_label(name):
        return None
    if "secret" in scanner.kinds and (word := secret_names.announces(name)):
        return "secret", word
    kind = labelled_values.labelled_kind(name)
    return (kind, b"") if kind and kind in scanner.kinds else None
