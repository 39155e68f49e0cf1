"""Finding values masked by key or path where they recur in other fields, such as a reason that quotes a password."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from guardrails.audit.masking.paths import child_path

HIDDEN = "[REDACTED:path]"

_MARKER = re.compile(r"\[REDACTED:\w+\]")
_SECRET = "[REDACTED:secret]"
_SHORTEST_FRAGMENT = 4
"""A shorter value is looked for only as a whole word."""
# What a reason may have cut from a value: a quotation, or a word with a digit or punctuation in it, as a path has.
_PART = re.compile(rf"{_MARKER.pattern}|(?<=`)[^`\n]+(?=`)|[\w/~](?:[^\s`'\"(),;\[\]]*[\w/])?")


class KnownSecrets:
    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._personal: set[str] = set()
        """Detected personal data. Its parts, such as the domain of an address, may be logged."""

    def __len__(self) -> int:
        return len(self._texts)

    def absorb(self, other: "KnownSecrets", mask: Callable[[str], str]) -> None:
        """Add the texts of `other`, both as they are and as `mask` would change them."""
        for text in other._texts:
            if not _MARKER.fullmatch(masked := mask(text)):
                self._texts |= {text, masked}

    def add(self, value: Any) -> None:
        """Add each value inside `value`, in every form in which it is likely to be quoted."""
        if isinstance(value, dict | list):
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                self.add(item)
        elif isinstance(value, str):
            if (text := value.strip()) and text != HIDDEN:
                self._texts |= {text, orjson.dumps(text).decode()[1:-1], ascii(text)[1:-1]}
        elif value is not None:
            self._texts |= {str(value), str(value).removesuffix(".0")}

    def add_replaced(self, before: Any, after: Any) -> None:
        """Add the values that `redact` changed. Some were detected only by their key, which a quotation lacks."""
        if isinstance(before, dict):
            before, after = list(before.values()), list(after.values())
        if isinstance(before, list):
            for old, new in zip(before, after, strict=True):
                if old is not new:
                    self.add_replaced(old, new)
        elif isinstance(after, str) and _MARKER.fullmatch(after):
            self.add(before)
            if after not in (_SECRET, HIDDEN):
                self._personal.add(str(before).strip())
        elif isinstance(before, str) and _SECRET in after:
            for secret in _secrets_cut_from(before, after):
                self.add(secret)

    def occur_in(self, text: str) -> bool:
        """False only if `scrub_parts` would leave `text` alone."""
        lowered = text.lower()
        return any(known.lower() in lowered for known in self._texts) or self._without_parts(text) != text

    def scrub_parts(self, text: Any, path: str, masked: list[str]) -> Any:
        """Like `scrub`, but for a reason, which may also quote part of a value, such as the host of a URL."""
        text = self.scrub(text, path, masked)
        if not isinstance(text, str) or (scrubbed := self._without_parts(text)) == text:
            return text
        masked.append(path)
        return scrubbed

    def _without_parts(self, text: str) -> str:
        if not (known := "\n".join(self._texts - self._personal).lower()):
            return text

        def hide(found: re.Match[str]) -> str:
            part, is_quoted = found[0], found.string[found.start() - 1 : found.start()] == "`"
            if len(part) < _SHORTEST_FRAGMENT or _MARKER.fullmatch(part) or (part.isalpha() and not is_quoted):
                return part
            if part.lower() in known:
                return HIDDEN
            return _PART.sub(hide, part) if is_quoted and " " in part else part

        return _PART.sub(hide, text)

    def scrub(self, value: Any, path: str, masked: list[str]) -> Any:
        """`value` with the known secrets masked. The path of each change is added to `masked`."""
        if isinstance(value, dict):
            return {key: self.scrub(item, child_path(path, key), masked) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub(item, f"{path}[{index}]", masked) for index, item in enumerate(value)]
        text = str(value)
        if value is None or isinstance(value, bool) or _MARKER.fullmatch(text):
            return value
        lowered = text.lower()
        present = sorted((known for known in self._texts if known.lower() in lowered), key=len, reverse=True)
        if not present:
            return value
        # Match existing markers first and keep them, so that a secret such as `path` does not corrupt one.
        pattern = "|".join([f"({_MARKER.pattern})", *map(_pattern, present)])
        scrubbed = re.sub(pattern, lambda found: found[1] or HIDDEN, text, flags=re.IGNORECASE)
        if scrubbed == text:
            return value
        masked.append(path)
        return scrubbed


def _secrets_cut_from(before: str, after: str) -> Iterator[str]:
    """The substrings that secret markers in `after` replaced, such as a password in a URL."""
    first, *kept = _MARKER.split(after)
    start = len(first)
    for marker, following in zip(_MARKER.findall(after), kept, strict=True):
        end = before.find(following, start + 1) if following else len(before)
        if end < 0:
            return
        if marker == _SECRET and end - start >= _SHORTEST_FRAGMENT and not _MARKER.search(before, start, end):
            yield before[start:end]
        start = end + len(following)


def _pattern(text: str) -> str:
    escaped = re.escape(text)
    return escaped if len(text) >= _SHORTEST_FRAGMENT else rf"(?<![^\W_]){escaped}(?![^\W_])"
