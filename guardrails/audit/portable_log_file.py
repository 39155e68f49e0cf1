"""The log file on a system that has no `flock`, such as Windows."""

import errno
import os
import sqlite3
from contextlib import suppress

from guardrails.audit.log_file import LogFile


class PortableLogFile(LogFile):
    """Uses an exclusive transaction on the empty SQLite database `LOG.lock` as its lock.

    SQLite takes the system's own file locks, which end with the process that holds them. The log is open only while the
    lock is held, because Windows cannot rename or delete an open file.
    """

    _lock: sqlite3.Connection | None = None

    def _try_lock(self) -> None:
        if self._lock is not None:
            return
        name = f"{self.path}.lock"
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.path.exists(name):  # closing a file would drop every POSIX lock that this process has on it
            with suppress(FileExistsError):
                os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600))
        connection = None
        try:
            connection = sqlite3.connect(name, timeout=0, isolation_level=None, check_same_thread=False)
            connection.executescript("pragma journal_mode = off; begin exclusive")
        except sqlite3.Error as error:
            if connection is not None:
                connection.close()
            is_busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
            raise OSError(errno.EAGAIN if is_busy else errno.EIO, f"its lock file: {error}") from error
        self._lock = connection

    def _lock_if_unchanged(self) -> bool:
        return False

    def _open(self) -> None:
        self._wait_for_lock()
        super()._open()

    def _unlock(self) -> None:
        self._drop_file()
        lock, self._lock = self._lock, None
        if lock is not None:
            lock.close()

    def _rotate(self) -> bool:
        self._drop_file()
        try:
            return super()._rotate()
        except PermissionError:  # a reader has the file open, so rotate at a later record
            self._catch_up()
            return False

    def _reset_after_fork(self) -> None:
        super()._reset_after_fork()
        self._lock = None
