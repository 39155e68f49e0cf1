"""Phrases trackers, which recognise remembered strings in a later text without storing them.

Each add is one line of 32-bit keyed hashes: of every run of three words, and of each short string as a whole.
"""

import re
import struct
import unicodedata
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2s
from itertools import accumulate
from typing import Any

from guardrails.state.trackers import prose, timed_lines
from guardrails.state.trackers.concealment import PREFIX, Digest

RUN = 3
VALUE_LENGTHS = range(3, 65)
"""The numbers of letters and digits of a string that is recognised as a whole."""

_PIECE = re.compile(rf"[{prose.UNSPACED}]|\d+|[^\W\d_{prose.UNSPACED}]+")


class PhrasesView:
    __slots__ = ("_body", "digest")

    def __init__(self, body: str) -> None:
        self._body = body
        self.digest: Digest = str
        """Set by the reader."""

    def found_in(self, texts: Sequence[str]) -> bool:
        """Whether a text holds a short remembered string, whatever the case, spacing and punctuation."""
        if not self._body:
            return False
        hashed, stored = _hasher(self.digest), self._stored()
        lengths = [length for length in VALUE_LENGTHS if hashed(f"#{length}") in stored]
        for text in texts if lengths else ():
            pieces = _pieces(text)
            squeezed, edges = "".join(pieces), {0, *accumulate(map(len, pieces))}
            values = {squeezed[at : at + length] for at in edges for length in lengths if at + length in edges}
            if not stored.isdisjoint(map(hashed, values)):
                return True
        return False

    def copied_in(self, texts: Sequence[str]) -> list[str]:
        """The sentences of the texts whose wording is remembered, other than names, addresses and prices."""
        if not self._body:
            return []
        hashed, stored, found = _hasher(self.digest), self._stored(), list[str]()
        for text in texts:
            words = list(prose.WORD.finditer(text := _composed(text)))
            copied = [False] * len(words)
            for at, run in enumerate(_runs(word[0] for word in words)):
                if hashed(run) in stored:
                    copied[at : at + RUN] = [True] * RUN
            found += prose.copied_sentences(text, words, copied)
        return found

    def _stored(self) -> set[bytes]:
        packed = b"".join(map(b64decode, timed_lines.items(self._body)))
        return set(struct.unpack("4s" * (len(packed) // 4), packed))

    def __iter__(self) -> Iterator[str]:
        return (PREFIX + line[:16] for line in timed_lines.items(self._body))


def accept(value: Any) -> list[str]:
    texts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("a phrases tracker can only add a string or a list of strings")
    return list(texts)


def conceal(value: Any, digest: Digest, *_: Any) -> list[str]:
    phrases: set[str] = set()
    for text in set(accept(value)):
        phrases.update(_runs(prose.WORD.findall(_composed(text))))
        if len(text) <= 4 * VALUE_LENGTHS.stop and len(whole := "".join(_pieces(text))) in VALUE_LENGTHS:
            phrases |= {whole, f"#{len(whole)}"}  # a search tries only the lengths that are stored
    # Sorted, so that the line does not show which runs follow each other.
    return [b64encode(b"".join(sorted(map(_hasher(digest), phrases)))).decode()] if phrases else []


def read(body: str, now: int, window: int) -> PhrasesView:
    return PhrasesView(timed_lines.live(body, now, window))


def _hasher(digest: Digest) -> Callable[[str], bytes]:
    keyed = blake2s(digest("phrases").encode().ljust(64), digest_size=4)

    def hashed(phrase: str) -> bytes:
        hasher = keyed.copy()
        hasher.update(phrase.encode())
        return hasher.digest()

    return hashed


def _composed(text: str) -> str:
    """Without what an attacker can vary unseen: wide letters and invisible characters. A model drops both."""
    if not text.isascii():
        text = re.sub(r"[\xad\u200b-\u200f\u2060-\u2064\ufeff]", "", unicodedata.normalize("NFKC", text))
    # A result is often JSON text, in which line breaks and accents are escaped.
    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|[nrt])", lambda found: chr(int(found[1] or "a", 16)), text)


def _pieces(text: str) -> list[str]:
    return _PIECE.findall(_composed(text).casefold())


def _runs(words: Iterable[str]) -> Iterator[str]:
    """All numbers count as one word, so that a reformatted date or amount still matches."""
    plain = ["0" if word[0].isdigit() else word.casefold() for word in words]
    return map(" ".join, zip(*(plain[at:] for at in range(RUN)), strict=False))
