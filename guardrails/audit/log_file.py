"""One chained log file, shared by any number of threads and processes."""

import errno
import os
import stat
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from io import FileIO
from pathlib import Path
from typing import Any

import orjson
from structlog import BoundLoggerBase

from guardrails.audit.chain import ORIGIN, SEAL_BYTES, Chain, Head, find_seal
from guardrails.audit.errors import AuditError, LogBusyError
from guardrails.audit.layout import MAX_LINE_BYTES, is_torn, rotated_files, rotated_name
from guardrails.audit.record import blank_note
from guardrails.home import make_folder

LOCK_WAIT_SECONDS = 10.0
"""A writer that holds the lock for longer than this is assumed to be suspended. Waiting longer would hang agents."""

try:
    from fcntl import LOCK_EX, LOCK_NB, LOCK_UN, flock
except ImportError:
    HAS_FLOCK = False
else:
    HAS_FLOCK = True

_UNKNOWN = -1


class LogFile:
    """Appends records under an exclusive lock on the file itself.

    The head of the chain is cached. It is read from the file again only if the path's inode or size has changed since
    this writer's last write, which detects other writers, rotation, deletion and interrupted writes.
    """

    def __init__(self, path: Path, chain: Chain, rotate_bytes: int | None, retention: timedelta | None) -> None:
        self.path = path
        self._name = os.fsencode(path)
        self._chain = chain
        self._rotate_bytes = rotate_bytes or float("inf")
        self._retention = retention
        self._threads = threading.Lock()
        self._file: FileIO | None = None
        self._fd = self._inode = self._size = _UNKNOWN
        self._seq, self._hash = ORIGIN
        _OPEN_LOGS.add(self)
        try:
            with self._threads:
                try:
                    self._catch_up()
                    self._prune()
                finally:
                    self._unlock()
        except OSError as error:
            self.close()
            raise AuditError(f"cannot open the decision log `{path}` ({error.strerror})") from error

    def append(self, record: bytes) -> None:
        """Seal one JSON object and write it. If that fails, the file is left as it was."""
        with self._threads:
            try:
                try:
                    if not self._lock_if_unchanged():
                        self._catch_up()
                    while self._size >= self._rotate_bytes and self._rotate():
                        pass
                    self._write(record)
                finally:
                    self._unlock()
            except OSError as error:
                # The model sees this message, so it leaves out the path.
                raise AuditError(f"the decision log cannot be written ({error.strerror})") from error

    def append_now(self, record: bytes) -> None:
        """`append`, if that needs no waiting and no reading. Raises `LogBusyError` otherwise."""
        if not self._threads.acquire(blocking=False):
            raise LogBusyError
        try:
            if not self._lock_if_unchanged() or self._size >= self._rotate_bytes:
                raise LogBusyError
            self._write(record)
        except OSError:
            raise LogBusyError from None  # `append` will meet the same error, and report it
        finally:
            try:
                self._unlock()
            finally:
                self._threads.release()

    @contextmanager
    def locked(self) -> Iterator[Head]:
        """Keep every writer out, so that files can be replaced. Gives the head of the chain."""
        with self._threads:
            try:
                self._catch_up()
                yield Head(self._seq, self._hash)
            finally:
                self._unlock()

    def close(self) -> None:
        """Close the file. A later record opens it again."""
        with self._threads:
            self._release()

    def __del__(self) -> None:
        self._drop_file()  # no unlocking: the collector may have closed the descriptor, and its number may be reused

    def _lock_if_unchanged(self) -> bool:
        try:
            self._try_lock()
            found = os.stat(self._name)
        except (OSError, ValueError):  # busy, gone or closed: `_catch_up` deals with each
            return False
        return found.st_size == self._size and found.st_ino == self._inode

    def _try_lock(self) -> None:
        """Raises `BlockingIOError` if another writer has the lock."""
        flock(self._fd, LOCK_EX | LOCK_NB)

    def _unlock(self) -> None:
        if self._file is not None:
            flock(self._fd, LOCK_UN)

    def _write(self, record: bytes) -> None:
        line, digest = self._chain.seal(record, self._seq + 1, self._hash)
        written = os.write(self._fd, line)
        try:
            while written < len(line):  # after a short write, the next write raises the underlying error
                written += os.write(self._fd, line[written:])
        except OSError:
            os.ftruncate(self._fd, self._size)
            raise
        self._seq += 1
        self._hash = digest
        self._size += written

    def _note(self, kind: str, **fields: Any) -> None:
        self._write(orjson.dumps(blank_note(kind, None, time.time()) | fields))

    def _catch_up(self) -> None:
        """Lock the file that is at the path now, and find the head of its chain."""
        self._size = _UNKNOWN
        while True:
            if self._file is None:
                self._open()
            self._wait_for_lock()
            try:
                found = os.stat(self._name)
                if found.st_ino == self._inode:
                    break
            except FileNotFoundError:
                pass
            # The file was moved or deleted. The new file continues its chain, so that lost records are detected.
            self._seq, self._hash = _last_head(self._fd) or (self._seq, self._hash)
            self._release()
        try:
            self._resume(found.st_size)
        except OSError:
            self._size = _UNKNOWN
            raise

    def _resume(self, size: int) -> None:
        self._size = size
        torn = self._repair_last_line() if size and _read_at(self._fd, 1, size - 1) != b"\n" else 0
        if head := _last_head(self._fd):
            self._seq, self._hash = head
        elif _read_at(self._fd, 4096, 0).strip():
            raise OSError(errno.EINVAL, "it holds something other than decision records")
        else:
            self._start_file()
        if torn:
            self._note("repaired", dropped_bytes=torn)

    def _repair_last_line(self) -> int:
        """Drop a partly written record, whose decision was never returned. Returns the number of bytes dropped."""
        start = max(0, self._size - MAX_LINE_BYTES)
        fragment = _read_at(self._fd, self._size - start, start).rpartition(b"\n")[2]
        is_log = len(fragment) == self._size or _last_head(self._fd) is not None
        if is_log and is_torn(fragment) and not find_seal(fragment.rstrip()):
            self._size -= len(fragment)
            os.ftruncate(self._fd, self._size)
            return len(fragment)
        if _last_head(self._fd):
            self._size += os.write(self._fd, b"\n")
        return 0

    def _start_file(self) -> None:
        head = Head(self._seq, self._hash)
        for path in rotated_files(self.path)[-1:]:
            head = max(head, _head_of(path))
        self._seq, self._hash = head
        if head.seq:
            self._note("continued", previous=head.hash.decode())

    def _rotate(self) -> bool:
        """Whether a new file was started."""
        number = self._seq
        while rotated_name(self.path, number).exists():
            number += 1
        os.rename(self.path, rotated_name(self.path, number))
        self._catch_up()
        self._prune()
        return True

    def _prune(self) -> None:
        if self._retention is None:
            return
        expiry = time.time() - self._retention.total_seconds()
        expired = []
        for path in rotated_files(self.path):
            if path.stat().st_mtime > expiry:
                break
            expired.append(path)
        if expired:
            # Log the deletion first: missing files with no `pruned` record look like tampering.
            self._note("pruned", through=_head_of(expired[-1]).seq)
            for path in expired:
                path.unlink()

    def _open(self) -> None:
        make_folder(self.path.parent)
        file = FileIO(self.path, "a+", opener=lambda name, flags: os.open(name, flags, 0o600))
        found = os.fstat(file.fileno())
        if not stat.S_ISREG(found.st_mode):
            file.close()
            raise OSError(errno.EINVAL, "it is not a regular file; open it, and pass the stream")
        self._file, self._fd, self._inode = file, file.fileno(), found.st_ino

    def _wait_for_lock(self) -> None:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        pause = 0.00005
        while True:
            try:
                return self._try_lock()
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise OSError(errno.EAGAIN, "another process keeps it locked") from None
                time.sleep(pause)
                pause = min(pause * 2, 0.001)

    def _release(self) -> None:
        self._unlock()
        self._drop_file()

    def _drop_file(self) -> None:
        file, self._file = self._file, None
        self._fd = self._size = _UNKNOWN
        if file is not None:
            file.close()

    def _reset_after_fork(self) -> None:
        """Reopen the file after a fork.

        An inherited descriptor shares the parent's lock, so it would not exclude it.
        """
        self._threads = threading.Lock()
        self._drop_file()


def _render(_file: LogFile, _method: str, entry: Any) -> bytes:
    return orjson.dumps(entry["event"])


class RecordLogger(BoundLoggerBase):
    """The structlog logger that renders records into a `LogFile`. It ignores structlog's global configuration."""

    def __init__(self, file: LogFile) -> None:
        super().__init__(file, processors=[_render], context={})

    def log(self, record: Any, wait: bool = True) -> None:
        (line,), _ = self._process_event("append", record, {})  # as the event, so that its fields are not copied
        (self._logger.append if wait else self._logger.append_now)(line)

    def close(self) -> None:
        self._logger.close()


def _read_at(fd: int, length: int, offset: int) -> bytes:
    """`os.pread`, which Windows lacks. Writes always append, wherever this leaves the position."""
    os.lseek(fd, offset, os.SEEK_SET)
    return os.read(fd, length)


def _last_head(fd: int) -> Head | None:
    """The head of the last sealed record in a file, skipping any damaged lines after it."""
    size = os.lseek(fd, 0, os.SEEK_END)
    for span in (SEAL_BYTES, 2**16, MAX_LINE_BYTES + SEAL_BYTES):
        for line in reversed(_read_at(fd, span, max(0, size - span)).split(b"\n")):
            if seal := find_seal(line.rstrip()):
                return Head(int(seal[1]), seal[3])
    return None


def _head_of(path: Path) -> Head:
    with path.open("rb") as file:
        return _last_head(file.fileno()) or ORIGIN


def _after_fork() -> None:
    for log in _OPEN_LOGS:
        log._reset_after_fork()


_OPEN_LOGS: weakref.WeakSet[LogFile] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
