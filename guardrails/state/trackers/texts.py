"""Text trackers. Text is stored as space-separated lowercase tokens, so `mentions` is one substring search.

Each token of a secret is stored as a digest.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Any

from guardrails.state.trackers import timed_lines
from guardrails.state.trackers.concealment import PREFIX, Digest, OwnKinds, has_digests, without_secrets

_LONGEST_NUMBER_DIGITS = 400
_MARKER = re.compile(r"\[ redacted : \w+ \]")

# Each of these is a token by itself. Every other non-space character, even a mark or an invisible one, is part of a
# word.
_SINGLE_CHARACTER_TOKENS = (
    r"\x00-\x1f!-/:-@\[-^`{-\x7f"  # ASCII controls and punctuation, less the underscore
    r"\xa1-\xa9\xab\xac\xae-\xb1\xb6\xb7\xbb\xbf\u060c\u061b\u061f\u0964\u0965"
    r"\u2012-\u2027\u2030-\u205e\u20a0-\u20cf\u2190-\u2bff\U0001f000-\U0001faff"  # punctuation, currencies, pictures
    r"\u0e00-\u0e7f\u3001-\u30ff\u3400-\u9fff"  # scripts that are written without spaces
    r"\uff01-\uff0f\uff1a-\uff1f"
)
_WORD = rf"[^\s{_SINGLE_CHARACTER_TOKENS}]++"
# Punctuation does not split an address, a host name or a number. An apostrophe before a possessive `s` does split.
_JOINER = r"[.@+%-]++|['\u2019](?!s(?![\w@]))|(?<=\d)[,:](?=\d)"
_SIGN = r"(?:(?:-\.?|\.)(?<!\.\.)(?<!--)(?=\d)|)"

MAX_RESPACED_CHARACTERS = 100
# Spacing is ignored only for plain words and digits, not for addresses, hosts or amounts: `write to bob@example.com`
# must not mention `tobob@example.com`.
_RESPACEABLE = re.compile(rf"\+?\w{{1,{MAX_RESPACED_CHARACTERS}}}")


class TextView:
    """The passages of a `text` tracker."""

    __slots__ = ("_body", "_squeezed", "_tokens", "digest")

    def __init__(self, body: str) -> None:
        self._body = body
        self.digest: Digest | None = None
        """Set by the reader, to find the tokens that are stored as digests."""
        self._squeezed = b""
        self._tokens: set[str] | None = None

    def mentions(self, value: Any) -> bool:
        """Whether one passage holds the string or number as whole tokens, whatever the case and spacing."""
        if isinstance(value, str):
            phrase = _normalise(value)
            return bool(phrase) and (self._holds(phrase) or self._holds_respaced(phrase.replace(" ", "")))
        if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
            raise ValueError("`mentions` takes a string or a number")
        return any(self._holds(f" {spelling} ") for spelling in _spellings(value))

    def _holds(self, phrase: str) -> bool:
        if phrase in self._body:
            return True
        if self.digest is None or not has_digests(self._body):
            return False
        tokens, forms = phrase.split(), {}
        for token in dict.fromkeys(tokens):
            forms[token] = [form for form in (token, PREFIX + self.digest(token)) if f" {form} " in self._body]
            if not forms[token]:
                return False
        body = self._body
        for token, found in forms.items():
            if found != [token]:
                body = body.replace(found[-1], token)
        return phrase in body

    def _holds_respaced(self, squeezed: str) -> bool:
        if not _RESPACEABLE.fullmatch(squeezed):
            return False
        if self.digest is not None and has_digests(self._body):
            body = self._revealing_pieces_of(squeezed, self.digest)
        else:
            self._squeezed = self._squeezed or self._body.encode().translate(None, b" ")
            body = self._body if squeezed.encode() in self._squeezed else ""
        return bool(body and re.search(f" {' ?'.join(map(re.escape, squeezed))} ", body))

    def _revealing_pieces_of(self, squeezed: str, digest: Digest) -> str:
        """The body, with the digests of pieces of `squeezed` made plain. Empty if no stored pieces add up to it."""
        stored = self._tokens = self._tokens or set(self._body.split(" "))
        pieces, starts = {}, {0}
        for start in range(len(squeezed)):
            for end in range(start + 1, len(squeezed) + 1) if start in starts else ():
                piece = squeezed[start:end]
                if (hidden := PREFIX + digest(piece)) in stored or piece in stored:
                    pieces[hidden] = piece
                    starts.add(end)
        return " ".join([pieces.get(each, each) for each in self._body.split(" ")]) if len(squeezed) in starts else ""

    def __iter__(self) -> Iterator[str]:
        return (passage.strip() for passage in timed_lines.items(self._body))

    def __repr__(self) -> str:
        return f"TextView({list(self)!r})"


def accept(value: Any) -> list[str]:
    passages = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(passage, str) for passage in passages):
        raise ValueError("a text tracker can only add a string or a list of strings")
    return list(filter(None, map(_normalise, passages)))


def conceal(value: Any, digest: Digest, everything: bool, own: OwnKinds) -> list[str]:
    passages = accept(value)
    if everything:
        return [conceal_stored(passage, digest) for passage in passages]
    if (masked := without_secrets(value, own)) is value:
        return passages
    secret = Counter(" ".join(passages).split()) - Counter(_MARKER.sub("", " ".join(accept(masked))).split())
    digests = {token: PREFIX + digest(token) for token in secret}
    return [f" {' '.join(digests.get(token, token) for token in passage.split())} " for passage in passages]


def conceal_stored(passage: str, digest: Digest) -> str:
    tokens = passage.split()
    digests = {token: token if PREFIX in token else PREFIX + digest(token) for token in set(tokens)}
    return f" {' '.join(map(digests.__getitem__, tokens))} "


def read(body: str, now: int, window: int) -> TextView:
    return TextView(timed_lines.live(body, now, window))


@cache
def _token(is_ascii: bool) -> re.Pattern[str]:
    word = "[a-z0-9_]++" if is_ascii else _WORD  # the same on ASCII, and much faster to compile and to run
    return re.compile(rf"{_SIGN}{word}(?:(?:{_JOINER}){word})*+|\S")


def _normalise(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode("utf-8", "backslashreplace").decode())
    # Not `casefold`: it would make different host names equal, such as one with a sharp s and one with `ss`.
    tokens = _token(text.isascii()).findall(text.lower().replace("\u03c2", "\u03c3"))
    return f" {' '.join(tokens)} " if tokens else ""


def _spellings(number: int | float | Decimal) -> set[str]:
    """The ways people write a number: 1200.5 is also 1200.50 and 1,200.50."""
    exact = Decimal(repr(float(number)) if isinstance(number, float) else number)
    if not exact.is_finite() or abs(exact.adjusted()) > _LONGEST_NUMBER_DIGITS:
        raise ValueError("`mentions` cannot look for NaN, infinity or a number of hundreds of digits")
    places = len(f"{exact:f}".partition(".")[2].rstrip("0"))
    return {f"{exact:{commas}.{max(places, least)}f}" for commas in ("", ",") for least in (0, 1, 2)}
