"""The hash chain. Each line ends in a seal: its number, the id of the key if there is one, and its hash."""

import os
import re
from hashlib import blake2b
from typing import NamedTuple

KEY_VARIABLE = "GUARDRAILS_AUDIT_KEY"
SEAL_BYTES = 128
"""The seal is within this many bytes of the end of its line."""
HASH_FIELD_BYTES = len(b',"hash":""}') + 64

_SEAL = re.compile(rb',"seq":([1-9]\d{0,17})(?:,"key":"([0-9a-f]{8})")?,"hash":"([0-9a-f]{64})"\}\Z')


class Head(NamedTuple):
    """The number and hash of a chain's last record. A copy stored elsewhere can verify every record up to it."""

    seq: int
    hash: bytes

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash.decode()}"

    @classmethod
    def parse(cls, text: str) -> "Head | None":
        match = re.fullmatch(r"([0-9]{1,18}):([0-9a-f]{64})", text.strip())
        return cls(int(match[1]), match[2].encode()) if match else None


ORIGIN = Head(0, b"0" * 64)


def key_from_environment() -> bytes:
    """The secret key, hashed to the length that BLAKE2b takes; empty if none is set."""
    secret = os.fsencode(os.environ.get(KEY_VARIABLE, "").strip())
    return blake2b(secret).digest() if secret else b""


def find_seal(line: bytes) -> re.Match[bytes] | None:
    """Match the number, key id and hash at the end of `line`, which must not include its newline."""
    return _SEAL.match(line, line.rfind(b',"seq":', -SEAL_BYTES))


class Chain:
    """Hashes lines. The hash is keyed unless `key` is empty."""

    def __init__(self, key: bytes) -> None:
        self.key_id = blake2b(key=key, person=b"key id", digest_size=4).hexdigest().encode() if key else None
        self._key_field = b',"key":"%b"' % self.key_id if self.key_id else b""
        self._hasher = blake2b(key=key, digest_size=32)

    def digest(self, previous_hash: bytes, unhashed_line: bytes) -> bytes:
        hasher = self._hasher.copy()
        hasher.update(previous_hash + unhashed_line)
        return hasher.hexdigest().encode()

    def seal(self, record: bytes, seq: int, previous_hash: bytes) -> tuple[bytes, bytes]:
        """Append the seal to a JSON object. Returns the complete line and its hash."""
        unhashed = b'%b,"seq":%d%b' % (record[:-1], seq, self._key_field)
        digest = self.digest(previous_hash, unhashed)
        return b'%b,"hash":"%b"}\n' % (unhashed, digest), digest
