"""Phrases trackers, which recognise remembered strings in a later text without storing them.

Each add is one line of 32-bit keyed hashes: of every run of three words, and of each short string as a whole.
"""

import re
import struct
import unicodedata
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2s
from itertools import accumulate
from typing import Any

from guardrails.state.trackers import prose, timed_lines
from guardrails.state.trackers.concealment import PREFIX, Digest

RUN = 3
VALUE_LENGTHS = range(3, 65)
"""The numbers of letters and digits of a string that is recognised as a whole."""

_PIECE = re.compile(rf"[{prose.UNSPACED}]|\d+|[^\W\d_{prose.UNSPACED}]+")
_NOT_IN_PIECES = bytes(code for code in range(128) if not chr(code).isalnum())
# `prose.WORD` for ASCII text, on which this is several times faster. It gives an empty string for a number.
_WORD_END = r"\w*+(?:(?:[.@/-]|://|[,:](?<=\d.)(?=\d))\w++)*+"
_ASCII_WORD = re.compile(rf"([a-z_]{_WORD_END})|\d{_WORD_END}", re.ASCII)
_INVISIBLE = re.compile(r"[\xad\u200b-\u200f\u2060-\u2064\ufeff]")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")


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
        stored = self._stored()
        marks = _hashes(map("#{}".format, VALUE_LENGTHS), self.digest)
        lengths = [length for length, mark in zip(VALUE_LENGTHS, marks, strict=True) if mark in stored]
        for text in texts if lengths else ():
            pieces = _PIECE.findall(_composed(text).casefold())
            squeezed, edges = "".join(pieces), {0, *accumulate(map(len, pieces))}
            values = {squeezed[at : at + length] for at in edges for length in lengths if at + length in edges}
            if not stored.isdisjoint(_hashes(values, self.digest)):
                return True
        return False

    def copied_in(self, texts: Sequence[str]) -> list[str]:
        """The sentences of the texts whose wording is remembered, other than names, addresses and prices."""
        if not self._body:
            return []
        stored, found = self._stored(), list[str]()
        for text in map(_composed, texts):
            hashes = _hashes(_runs(text), self.digest)
            if stored.isdisjoint(hashes):
                continue
            words = list(prose.WORD.finditer(text))
            copied = [False] * len(words)
            for at, hashed in enumerate(hashes):
                if hashed in stored:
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
    for text in map(_composed, set(accept(value))):
        phrases.update(_runs(text))
        if len(text) <= 4 * VALUE_LENGTHS.stop and len(whole := _squeezed(text)) in VALUE_LENGTHS:
            phrases.update((whole, f"#{len(whole)}"))  # a search tries only the lengths that are stored
    # Sorted, so that the line does not show which runs follow each other.
    return [b64encode(b"".join(sorted(_hashes(phrases, digest)))).decode()] if phrases else []


def read(body: str, now: int, window: int) -> PhrasesView:
    return PhrasesView(timed_lines.live(body, now, window))


def _hashes(phrases: Iterable[str], digest: Digest) -> list[bytes]:
    # With a short salt, most phrases fit in the hash's first block.
    salted, hashes = blake2s(digest("phrases").encode(), digest_size=4).copy, []
    for phrase in phrases:
        hasher = salted()
        hasher.update(phrase.encode())
        hashes.append(hasher.digest())
    return hashes


def _composed(text: str) -> str:
    """Without what an attacker can vary unseen: wide letters and invisible characters. A model drops both."""
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    # A result is often JSON text, in which line breaks and accents are escaped.
    return _ESCAPE.sub(lambda found: chr(int(found[1] or "a", 16)), text) if "\\" in text else text


def _squeezed(text: str) -> str:
    """The letters and digits alone, in lower case."""
    if text.isascii():
        return text.lower().encode().translate(None, _NOT_IN_PIECES).decode()
    return "".join(_PIECE.findall(text.casefold()))


def _runs(text: str) -> Iterable[str]:
    """All numbers count as one word, so that a reformatted date or amount still matches."""
    if text.isascii():
        words = _ASCII_WORD.findall(text.lower())
    else:
        words = ["" if word[0].isdigit() else word.casefold() for word in prose.WORD.findall(text)]
    return map(" ".join, zip(words, words[1:], words[2:], strict=False)) if len(words) >= RUN else ()
