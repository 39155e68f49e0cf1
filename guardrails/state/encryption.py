"""Encrypting records under a key that is not in the store."""

import base64
import hashlib
import os
from typing import Any

from guardrails.home import make_folder
from guardrails.state.errors import StateError
from guardrails.state.stores.base import Store

KEY_VARIABLE = "GUARDRAILS_STATE_KEY"
KEY_BYTES = 32
_PROCESS_KEY = os.urandom(KEY_BYTES)


def cipher(key: bytes) -> Any:
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(key).digest()))


def outside_key(store: Store) -> bytes:
    """`GUARDRAILS_STATE_KEY`, or else a random key: in a file beside a SQLite store, or in memory with the store."""
    if given := os.environ.get(KEY_VARIABLE):
        return os.fsencode(given)
    if not store.blocks:
        return _PROCESS_KEY
    if store.remote or (path := getattr(store, "path", None)) is None:
        raise StateError(
            f"`placeholders` needs a key for the store {store.place}; "
            f"set `{KEY_VARIABLE}` to the same long random text in every process"
        )
    name = f"{os.path.realpath(path)}.key"
    try:
        make_folder(path.parent)
        with open(name, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            # Processes that race here each append a key, and all of them read the first.
            if file.tell() < KEY_BYTES:
                file.write(os.urandom(KEY_BYTES))
            file.seek(0)
            return file.read(KEY_BYTES)
    except OSError as error:
        raise StateError(f"cannot use the key file `{name}` ({error.strerror}); set `{KEY_VARIABLE}`") from None
