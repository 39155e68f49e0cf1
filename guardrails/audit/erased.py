"""How an erased record stays in the chain.

It keeps its number and hash, which its text no longer gives. A later `erased` note, chained like any record, holds a
digest of the new text and of the hash before it.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from guardrails.audit.chain import SEAL_BYTES, Chain
from guardrails.audit.layout import LINE_START

NOTE_START = LINE_START + b'erased",'
_MARK = re.compile(rb',"erased":"([-0-9T:.]{26}Z)","seq":\d+(?:,"key":"\w+")?,"hash":"\w+"\}\Z')


class ErasedLine(NamedTuple):
    file: Path
    number: int
    seq: int
    time: str


class Erasures:
    """Pairs the erased records of one chain with the notes that list them."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self.unlisted: dict[str, ErasedLine] = {}
        """By digest."""
        self.listed: dict[str, tuple[ErasedLine, int]] = {}
        """By digest, each with the number of its note."""

    def digest(self, previous_hash: bytes, line: bytes) -> str:
        return self._chain.digest(previous_hash, line).decode()

    def add(self, previous_hash: bytes, line: bytes, file: Path, number: int, seq: int) -> bool:
        """Whether the line is marked as erased. If so, it is `unlisted` until its note is read."""
        if mark := _MARK.search(line[-2 * SEAL_BYTES :]):
            self.unlisted[self.digest(previous_hash, line)] = ErasedLine(file, number, seq, mark[1].decode())
        return mark is not None

    def read_note(self, line: bytes, seq: int) -> None:
        with suppress(ValueError, KeyError, TypeError):  # its records then stay unlisted
            for digest in orjson.loads(line)["digests"]:
                if erased := self.unlisted.pop(digest, None):
                    self.listed[digest] = erased, seq
