"""Stable tags that tell masked sessions and people apart without naming them."""

import os
import time
from collections.abc import Callable
from contextvars import ContextVar
from hashlib import blake2b
from pathlib import Path

from guardrails.audit.errors import AuditError, LogBusyError
from guardrails.audit.layout import salt_file
from guardrails.errors import GuardrailsError

SALT_BYTES = 32
SHARED_SALT = "pseudonyms"
"""The salt's name among the secrets of a state store."""
RETRY_SECONDS = 5.0
MAY_WAIT = ContextVar("guardrails_may_wait", default=True)
"""False on an event loop, which must not wait for the store's salt."""


def tag(secret: bytes, identity: str) -> str:
    """The suffix for a masked identity. Without the secret, it cannot be reversed by guessing addresses or numbers."""
    data = identity.encode(errors="replace")
    return "#" + blake2b(data, key=secret, person=b"pseudonym", digest_size=6).hexdigest()


def salt_id(secret: bytes) -> str:
    """Records carry this, so that a reader knows whether it has the secret behind their pseudonyms."""
    return blake2b(key=secret, person=b"salt id", digest_size=4).hexdigest()


def split_salts(data: bytes) -> list[bytes]:
    return [data[start : start + SALT_BYTES] for start in range(0, len(data), SALT_BYTES)]


class Pseudonyms:
    """Makes tags with the log's key, or else a salt: the state store's, or one in a file beside the log."""

    def __init__(self, key: bytes, log: Path | None) -> None:
        self._log = log
        self._key = self._secret = key
        self._agree: Callable[[bytes], bytes] | None = None
        self._retry_at = 0.0
        self.salt_id: str | None = None
        """Set when the first tag is made."""
        self.is_provisional = False
        """The store has not answered, so tags may still change and must not be cached."""
        self._own = os.urandom(SALT_BYTES)

    def share(self, agree: Callable[[bytes], bytes]) -> None:
        """`agree` takes this writer's salt and returns the one that all use. It is called at the first tag."""
        self._agree = self._agree or agree

    def tag(self, identity: str) -> str:
        if self.salt_id is None or (self.is_provisional and time.monotonic() >= self._retry_at):
            self._secret = self._key or self._salt()
            self.salt_id = salt_id(self._secret)
        return tag(self._secret, identity)

    def _salt(self) -> bytes:
        if self._agree and not MAY_WAIT.get():
            raise LogBusyError
        salt = _keep_salt(self._log, self._own, is_shared=False) if self._log else self._own
        try:
            shared = self._agree(salt) if self._agree else salt
        except GuardrailsError:  # calls that need no state must not fail with the store
            self.is_provisional, self._retry_at = True, time.monotonic() + RETRY_SECONDS
            return salt
        if self._log and shared != salt:
            _keep_salt(self._log, shared, is_shared=True)
        self.is_provisional = False
        return shared


def _keep_salt(log: Path, salt: bytes, is_shared: bool) -> bytes:
    """Add `salt` to the log's salt file if that is empty or lacks the shared salt. Returns the file's first salt."""
    try:
        with open(salt_file(log), "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.seek(0)
            kept = file.read()
            # Writers that race here each append a salt, and all of them read the first.
            if len(kept) < SALT_BYTES or (is_shared and salt not in split_salts(kept)):
                file.write(bytes(-len(kept) % SALT_BYTES if is_shared else 0) + salt)
            file.seek(0)
            return file.read(SALT_BYTES)
    except OSError as error:
        raise AuditError(f"the decision log's salt cannot be written ({error.strerror})") from error
