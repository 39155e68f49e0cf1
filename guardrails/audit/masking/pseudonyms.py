"""Stable tags that tell masked sessions and people apart without naming them."""

import os
from hashlib import blake2b
from pathlib import Path

from guardrails.audit.errors import AuditError
from guardrails.audit.layout import salt_file

SALT_BYTES = 32


def tag(secret: bytes, identity: str) -> str:
    """The suffix for a masked identity. Without the secret, it cannot be reversed by guessing addresses or numbers."""
    data = identity.encode(errors="replace")
    return "#" + blake2b(data, key=secret, person=b"pseudonym", digest_size=6).hexdigest()


class Pseudonyms:
    """Makes tags with the log's key. With no key, it uses a salt file beside the log, created on first use."""

    def __init__(self, key: bytes, log: Path | None) -> None:
        self._log = log
        self._secret = key or (b"" if log else os.urandom(SALT_BYTES))

    def tag(self, identity: str) -> str:
        if not self._secret and self._log:
            self._secret = _shared_salt(salt_file(self._log))
        return tag(self._secret, identity)


def _shared_salt(path: Path) -> bytes:
    try:
        with open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            # Writers that race here each append a salt, and all of them read the first.
            if file.tell() < SALT_BYTES:
                file.write(os.urandom(SALT_BYTES))
            file.seek(0)
            return file.read(SALT_BYTES)
    except OSError as error:
        raise AuditError(f"the decision log's salt cannot be written ({error.strerror})") from error
