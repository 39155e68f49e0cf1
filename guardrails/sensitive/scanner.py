"""Running the detectors over one text."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from hashlib import blake2b

from guardrails.sensitive.detectors import (
    accounts,
    columns,
    emails,
    ip_addresses,
    labelled_values,
    labels,
    named_secrets,
    phones,
    private_keys,
    secret_names,
    tokens,
    urls_and_headers,
)
from guardrails.sensitive.detectors.base import any_of, cached_regex, forget_after_fork
from guardrails.sensitive.findings import Finding, before_edits, in_characters, marker, merged, replaced
from guardrails.sensitive.kinds import BUILT_IN_KINDS, Kind, KindError, name_of

Kinds = Iterable[str | Kind] | Kind

# Masking one finding can expose another next to it. If that still happens after this many passes, the whole text is
# masked.
MAX_PASSES = 5

# Below this length, the fixed cost of a scan matters most.
_SHORT_TEXT = 256

# A conversation is rescanned on every turn, so the findings in long texts are cached by digest.
MAX_CACHED_TEXTS = 8_192
_MAX_CACHED_FINDINGS = 16

MAX_NEAR_MISSES = 25_000
"""The limit, per value, on names of secrets that turn out to have no secret after them. They are slow to check."""
BYTES_PER_NEAR_MISS = 50
"""A long text may have one for this many bytes instead, so that a large file is not refused for its size."""

_SECRETS = (tokens, private_keys, named_secrets, urls_and_headers)
_PERSONAL_DATA = (accounts, emails, phones, ip_addresses, labelled_values)
_DETECTORS = [each for module in (*_SECRETS, *_PERSONAL_DATA, columns) for each in module.DETECTORS]
_TOKEN_TRIGGERS = len(tokens.DETECTORS)  # they come first
_SLOW = frozenset([*named_secrets.DETECTORS, *columns.DETECTORS])

# A terminal's colour code, raw or as JSON and source code write it.
_ESCAPED_COLOUR = r"\\(?:u001[bB]|x1[bB]|033|e)\[[0-9;]{0,40}[mK]"
_COLOUR = r"\x1b\[[0-9;]{0,40}[mK]|" + _ESCAPED_COLOUR
_MARKER = r"\[REDACTED:\w+\]"
_EMAIL_MARKER = marker("email")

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


def detector_bytes(text: str) -> bytes:
    """Encode `text` for the detectors: UTF-8, with look-alike characters replaced by ASCII."""
    if text.isascii():
        return text.encode()
    folded: str = cached_regex(_LOOK_ALIKE).sub(lambda run: run[0].translate(_LOOK_ALIKES), text)
    return folded.encode("utf-8", "surrogatepass")


def without_colours(text: str) -> str:
    return cached_regex(_COLOUR).sub("", text) if _has_colours(text) else text


def _has_colours(text: str) -> bool:
    return "\x1b" in text or ("\\" in text and cached_regex(_ESCAPED_COLOUR).search(text) is not None)


class ScanStats:
    """The kinds found and the candidates rejected so far while scanning one value."""

    __slots__ = ("kinds", "near_misses", "scanned_bytes")

    def __init__(self) -> None:
        self.kinds: set[str] = set()
        self.near_misses = 0
        self.scanned_bytes = 0

    def add_near_miss(self) -> None:
        self.near_misses += 1
        if self.near_misses > MAX_NEAR_MISSES and self.near_misses > self.scanned_bytes // BYTES_PER_NEAR_MISS:
            raise ValueError(f"the value has over {MAX_NEAR_MISSES:,} names of a secret with no secret after them")


class TextScanner:
    """Runs the detectors for some kinds. One scan for all their triggers first selects the detectors worth running."""

    def __init__(self, kinds: tuple[str | Kind, ...]) -> None:
        self.kinds = tuple(dict.fromkeys(map(name_of, kinds)))
        self._custom = [kind for kind in kinds if isinstance(kind, Kind)]
        self._detectors = [detector for detector in _DETECTORS if detector.kind in kinds]
        # In JSON, a key that marks its value as sensitive is followed by a quote.
        keys = [ending + b'"' for kind, ending in labels.ENDINGS.items() if kind in kinds]
        if "secret" in kinds:
            keys.append(secret_names.FIELD_WORD)
        self._triggers = [detector.trigger for detector in self._detectors] + keys
        self._only_addresses = [index for index, each in enumerate(self._detectors) if each is emails.ADDRESSES]
        self._cache: dict[bytes, list[Finding]] = {}

    @cached_property
    def _one_scan(self) -> Callable[[bytes], list[int]]:
        return any_of(self._triggers)

    @cached_property
    def _two_scans(self) -> tuple[Callable[[bytes], list[int]], ...]:
        return any_of(self._triggers[:_TOKEN_TRIGGERS]), any_of(self._triggers[_TOKEN_TRIGGERS:])

    def _triggered(self, data: bytes) -> list[int]:
        """The indexes of the triggers that match.

        With the vendors' tokens and the rest in one automaton, long and varied text overflows RE2's cache of states
        and is scanned ten times more slowly. For short text, a second call costs more.
        """
        if len(data) < _SHORT_TEXT or "secret" not in self.kinds:
            return self._one_scan(data)
        first, second = self._two_scans
        return first(data) + [_TOKEN_TRIGGERS + index for index in second(data)]

    def suspects(self, json_bytes: bytes) -> bool:
        if self._custom:
            return True  # an application's pattern or function is written for plain text, not for JSON
        if 0x5C in json_bytes:
            # Every escape that orjson writes means the same in Python, and this codec keeps other bytes as they are.
            text = json_bytes.decode("unicode_escape")
            if _has_colours(text):
                return True
            json_bytes = text.encode("latin-1")
        if not json_bytes.isascii():
            json_bytes = detector_bytes(json_bytes.decode())
        return bool(self._triggered(json_bytes))

    def may_have_finding(self, data: bytes) -> bool:
        return bool(self._triggered(data))

    def scan(self, text: str, stats: ScanStats) -> tuple[list[Finding], str]:
        """The findings, in order and without overlaps, and the text with markers. Their kinds are added to `stats`."""
        triggered = None
        if not self._custom and text.isascii() and "\x1b" not in text and "\\" not in text:
            if not (triggered := self._triggered(text.encode())):
                return [], text
            if (
                triggered == self._only_addresses
                and len(text) < _SHORT_TEXT
                and (plain := emails.one_plain_address(text))
            ):
                start, end = plain.span(1)
                masked = text[:start] + _EMAIL_MARKER + text[end:]
                if end - start == len(text) or not self._triggered(masked.encode()):
                    stats.kinds.add("email")
                    return [(start, end, "email")], masked
        findings = self._built_in(text, stats, triggered)
        if self._custom:
            findings = merged(findings + self._own(text, stats))
        if not findings:
            return findings, text
        for _ in range(MAX_PASSES - 1):
            masked = replaced(text, findings)
            # Each name with a marker after it is a near miss now, and the others have been counted.
            counted, stats.near_misses = stats.near_misses, -len(masked)
            exposed = self._built_in(masked, stats)
            stats.near_misses = counted
            if not exposed:
                return findings, masked
            edits = ((start, end, len(marker(kind))) for start, end, kind in findings)
            findings = merged(before_edits(exposed, edits) + findings)
        return [(0, len(text), exposed[0][2])], marker(exposed[0][2])

    def _own(self, text: str, stats: ScanStats) -> list[Finding]:
        findings = [(start, end, kind.name) for kind in self._custom for start, end in kind.spans(text)]
        if findings and "[REDACTED:" in text:
            outside = cached_regex(_MARKER).sub(lambda found: " " * len(found[0]), text)
            findings = [finding for finding in findings if outside[finding[0] : finding[1]].strip()]
        stats.kinds.update(kind for _, _, kind in findings)
        return findings

    def _built_in(self, text: str, stats: ScanStats, triggered: list[int] | None = None) -> list[Finding]:
        plain = without_colours(text)
        data = detector_bytes(plain)
        if not (triggered := triggered or self._triggered(data)):
            return []
        findings = self._findings(data, triggered, stats)
        for finding in findings:
            stats.kinds.add(finding[2])
        findings = merged(findings)
        if len(data) != len(plain):
            findings = in_characters(findings, data)
        if findings and plain is not text:
            findings = before_edits(findings, ((*code.span(), 0) for code in cached_regex(_COLOUR).finditer(text)))
        return findings

    def _findings(self, data: bytes, triggered: list[int], stats: ScanStats) -> list[Finding]:
        if len(data) < _SHORT_TEXT:
            return self._search(data, triggered, stats)
        digest = blake2b(data, digest_size=32).digest()
        if (findings := self._cache.get(digest)) is None:
            findings = self._search(data, triggered, stats)
            if len(self._cache) >= MAX_CACHED_TEXTS:
                self._cache.clear()
            if len(findings) <= _MAX_CACHED_FINDINGS:
                self._cache[digest] = findings
        return findings

    def _search(self, data: bytes, triggered: list[int], stats: ScanStats) -> list[Finding]:
        stats.scanned_bytes += len(data)
        findings = []
        for index in sorted(triggered):
            if index >= len(self._detectors):
                break  # the triggers of map keys
            detector = self._detectors[index]
            for span in detector.spans(data):
                if span:
                    findings.append((span[0], span[1], detector.kind))
                elif detector in _SLOW:
                    stats.add_near_miss()
        return findings


def scanner_for(kinds: Kinds) -> TextScanner:
    return _checked(kinds if type(kinds) is tuple else as_tuple(kinds))


def as_tuple(kinds: Kinds) -> tuple[str | Kind, ...]:
    return (kinds,) if isinstance(kinds, str | Kind) else tuple(kinds)


def in_order(kinds: Kinds) -> tuple[str | Kind, ...]:
    """The built-in kinds in their fixed order, then the application's own. Raises `KindError` for an unknown name."""
    given = dict.fromkeys(as_tuple(kinds))
    for kind in given:
        if kind not in BUILT_IN_KINDS and not isinstance(kind, Kind):
            raise KindError(f"unknown kind `{kind}`; the kinds are {', '.join(BUILT_IN_KINDS)}")
    return (*(kind for kind in BUILT_IN_KINDS if kind in given), *(kind for kind in given if isinstance(kind, Kind)))


@lru_cache(maxsize=256)
def _checked(kinds: tuple[str | Kind, ...]) -> TextScanner:
    return _shared(in_order(kinds))


_shared = lru_cache(maxsize=256)(TextScanner)
forget_after_fork(_checked.cache_clear)
forget_after_fork(_shared.cache_clear)
