"""Running the detectors over one text."""

from collections.abc import Iterable
from functools import cache, lru_cache
from hashlib import blake2b

from guardrails.sensitive.detectors import (
    accounts,
    contacts,
    labelled_values,
    named_secrets,
    secret_names,
    tokens,
    urls_and_headers,
)
from guardrails.sensitive.detectors.base import any_of, cached_regex, forget_after_fork

KINDS = ("secret", "card", "iban", "email", "phone", "ssn")
_ALL = frozenset(KINDS)

# Masking one finding can expose another next to it. If that still happens after this many passes, the whole text is
# masked.
MAX_PASSES = 5

# A conversation is rescanned on every turn, so the findings in long texts are cached by digest.
MAX_CACHED_TEXTS = 8_192
_MIN_CACHED_BYTES = 256
_MAX_CACHED_FINDINGS = 16

MAX_NEAR_MISSES = 50_000
"""The limit, per value, on rejected candidates for secrets and international phone numbers, which are slow to check."""

_Findings = list[tuple[int, int, str]]
_DETECTORS = [
    each
    for module in (tokens, named_secrets, urls_and_headers, accounts, contacts, labelled_values)
    for each in module.DETECTORS
]
_SLOW = frozenset([*named_secrets.DETECTORS, *contacts.INTERNATIONAL])
_KEY_ENDINGS = {"secret": secret_names.ENDING} | {kind: label for kind, (label, _) in labelled_values.LABELS.items()}

# Each Unicode look-alike is replaced by one ASCII character, so that positions stay the same.
_LOOK_ALIKES = (
    dict.fromkeys([0xA0, *range(0x2000, 0x200C), 0x202F, 0x2060, 0x3000], 0x20)
    | dict.fromkeys([0xAD, *range(0x2010, 0x2014), 0x2212], 0x2D)
    | dict.fromkeys([0x201C, 0x201D], 0x22)
    | dict.fromkeys([0x2018, 0x2019], 0x27)
    | {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
)
# Not written as `[…]+`, because `re` would then not use its fast search for the first character.
_LOOK_ALIKE = "[{0}][{0}]*".format("".join(map(chr, _LOOK_ALIKES)))


def marker(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def detector_bytes(text: str) -> bytes:
    """Encode `text` for the detectors: UTF-8, with look-alike characters replaced by ASCII."""
    if text.isascii():
        return text.encode()
    folded: str = cached_regex(_LOOK_ALIKE).sub(lambda run: run[0].translate(_LOOK_ALIKES), text)
    return folded.encode("utf-8", "surrogatepass")


class ScanStats:
    """The kinds found and the candidates rejected so far while scanning one value."""

    __slots__ = ("kinds", "near_misses")

    def __init__(self) -> None:
        self.kinds: set[str] = set()
        self.near_misses = 0

    def add_near_miss(self) -> None:
        self.near_misses += 1
        if self.near_misses > MAX_NEAR_MISSES:
            raise ValueError(f"the value holds over {MAX_NEAR_MISSES:,} look-alikes of a secret or a phone number")


class TextScanner:
    """Runs the detectors for some kinds. One scan for all their triggers first selects the detectors worth running."""

    def __init__(self, kinds: frozenset[str]) -> None:
        self.kinds = kinds
        self._detectors = [detector for detector in _DETECTORS if detector.kind in kinds]
        # In JSON, a key that marks its value as sensitive is followed by a quote.
        keys = [ending + b'"' for kind, ending in _KEY_ENDINGS.items() if kind in kinds]
        self._triggered = any_of([detector.trigger for detector in self._detectors] + keys)
        self._cache: dict[bytes, _Findings] = {}

    def suspects(self, json_bytes: bytes) -> bool:
        if 0x5C in json_bytes:
            # Every escape that orjson writes means the same in Python, and this codec keeps other bytes as they are.
            json_bytes = json_bytes.decode("unicode_escape").encode("latin-1")
        if not json_bytes.isascii():
            json_bytes = detector_bytes(json_bytes.decode())
        return self._triggered(json_bytes) is not None

    def may_be_label(self, key: bytes) -> bool:
        return self._triggered(key + b'"') is not None

    def mask(self, text: str, stats: ScanStats) -> str:
        """Return `text` with its findings masked, or the same object if there are none.

        Their kinds are added to `stats`.
        """
        for _ in range(MAX_PASSES):
            data = detector_bytes(text)
            triggered = self._triggered(data)
            findings = self._findings(data, triggered, stats) if triggered else None
            if not findings:
                return text
            for _, _, kind in findings:
                stats.kinds.add(kind)
            text = _replace(text, data, findings)
            last = findings[0][2]
        return marker(last)

    def _findings(self, data: bytes, triggered: list[int], stats: ScanStats) -> _Findings:
        if len(data) < _MIN_CACHED_BYTES:
            return self._search(data, triggered, stats)
        digest = blake2b(data, digest_size=32).digest()
        if (findings := self._cache.get(digest)) is None:
            findings = self._search(data, triggered, stats)
            if len(self._cache) >= MAX_CACHED_TEXTS:
                self._cache.clear()
            if len(findings) <= _MAX_CACHED_FINDINGS:
                self._cache[digest] = findings
        return findings

    def _search(self, data: bytes, triggered: list[int], stats: ScanStats) -> _Findings:
        detectors = [self._detectors[index] for index in sorted(triggered) if index < len(self._detectors)]
        findings = []
        for detector in detectors:
            for span in detector.spans(data):
                if span:
                    findings.append((*span, detector.kind))
                elif detector in _SLOW:
                    stats.add_near_miss()
        return findings if len(findings) < 2 else sorted(findings, key=lambda finding: (finding[0], -finding[1]))


def _replace(text: str, data: bytes, findings: _Findings) -> str:
    """Replace findings with markers. Overlapping findings become one marker, of the kind that starts first."""
    if len(findings) == 1 and len(text) == len(data):
        start, end, kind = findings[0]
        return text[:start] + marker(kind) + text[end:]
    pieces = []
    byte = character = 0
    for start, end, kind in findings:
        if start >= byte:
            kept = _characters(data[byte:start])
            pieces += [text[character : character + kept], marker(kind)]
            byte, character = start, character + kept
        if end > byte:
            byte, character = end, character + _characters(data[byte:end])
    return "".join([*pieces, text[character:]])


_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def _characters(data: bytes) -> int:
    return len(data if data.isascii() else data.translate(None, _CONTINUATION_BYTES))


def scanner_for(kinds: Iterable[str]) -> TextScanner:
    if kinds is KINDS:
        return _shared(_ALL)
    return _checked((kinds,) if isinstance(kinds, str) else tuple(kinds))


@lru_cache(maxsize=256)
def _checked(kinds: tuple[str, ...]) -> TextScanner:
    for kind in kinds:
        if kind not in KINDS:
            raise ValueError(f"unknown kind `{kind}`; the kinds are {', '.join(KINDS)}")
    return _shared(frozenset(kinds))


_shared = cache(TextScanner)
forget_after_fork(_checked.cache_clear)
forget_after_fork(_shared.cache_clear)
