"""Destinations other than files: streams, loggers and functions. Each has a chain of its own, named by `writer`."""

import io
import json
import os
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from guardrails.audit.chain import ORIGIN, Chain
from guardrails.audit.errors import AuditError
from guardrails.audit.layout import HASHED_FIELDS
from guardrails.audit.record import COMMON_FIELDS, Record

_STANDARD_STREAMS = {
    **dict.fromkeys(("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"), "stdout"),
    **dict.fromkeys(("/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"), "stderr"),
}
_STREAM_LOCKS: dict[int, threading.RLock] = {}
"""By process id, because a lock that was held at a fork would never be released in the child."""


def standard_stream(destination: Any) -> Any:
    """The standard stream that a path names. Any other destination is returned unchanged."""
    name = os.fspath(destination) if isinstance(destination, str | os.PathLike) else None
    return getattr(sys, _STANDARD_STREAMS[name]) if name in _STANDARD_STREAMS else destination


class ChainedSender:
    """Hashes a record's values, not its text, since loggers and collectors reformat lines and add fields to them."""

    def __init__(self, destination: Any, chain: Chain) -> None:
        self._send = _sender(destination)
        self._chain = chain
        self._start()

    def _start(self) -> None:
        self._lock = threading.Lock()
        self._writer, (self._seq, self._hash) = os.urandom(8).hex(), ORIGIN
        self._pid = os.getpid()

    def __call__(self, record: Record) -> None:
        if self._pid != os.getpid():
            self._start()
        record = {**record, HASHED_FIELDS: [name for name in record if name not in COMMON_FIELDS]}
        with self._lock:
            record["writer"], seq = self._writer, self._seq + 1
            _, digest = self._chain.seal(orjson.dumps(record, option=orjson.OPT_SORT_KEYS), seq, self._hash)
            self._seq, self._hash = seq, digest
        record["seq"] = seq
        if self._chain.key_id:
            record["key"] = self._chain.key_id.decode()
        record["hash"] = digest.decode()
        try:
            self._send(orjson.dumps(record))
        except BaseException:
            # The record may or may not have arrived. A new chain is intact in both cases.
            with self._lock:
                self._writer, (self._seq, self._hash) = os.urandom(8).hex(), ORIGIN
            raise


class _Stream:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._prefix = ""
        self._pipe: int | None = None
        with suppress(OSError, ValueError, AttributeError):
            if hasattr(os, "lockf") and stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode):
                self._pipe = stream.fileno()

    def __call__(self, data: bytes) -> None:
        # ASCII is the same in whichever encoding the stream has.
        line = data.decode() if data.isascii() else json.dumps(orjson.loads(data), separators=(",", ":"))
        with _STREAM_LOCKS.get(pid := os.getpid()) or _STREAM_LOCKS.setdefault(pid, threading.RLock()):
            prefix, self._prefix = self._prefix, "\n"  # a failed write may leave half a line
            self._lock_pipe(True)
            try:
                self._stream.write(f"{prefix}{line}\n")
                self._stream.flush()
            finally:
                self._lock_pipe(False)
            self._prefix = ""

    def _lock_pipe(self, locked: bool) -> None:
        """A pipe interleaves long writes from different processes."""
        if self._pipe is not None:
            try:
                os.lockf(self._pipe, os.F_LOCK if locked else os.F_ULOCK, 0)
            except OSError:  # not every system can lock a pipe
                self._pipe = None


def _sender(destination: Any) -> Callable[[bytes], object]:
    """Loggers and functions get a parsed copy, because the record shares values with the caller."""
    if hasattr(destination, "bind") and hasattr(destination, "info"):
        return lambda data: destination.info((record := orjson.loads(data))["kind"], **record)
    if callable(destination):
        return lambda data: destination(orjson.loads(data))
    is_binary = isinstance(destination, io.RawIOBase | io.BufferedIOBase)
    if hasattr(destination, "write") and hasattr(destination, "flush") and not is_binary:
        return _Stream(destination)
    name = type(destination).__name__
    raise AuditError(f"a log destination is a path, a text stream, a structlog logger or a function, not `{name}`")
