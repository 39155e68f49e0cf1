"""Events as JSON Lines in a file."""

import os

from guardrails.audit.errors import AuditError
from guardrails.home import user_path


class TraceFile:
    """Each batch reopens the path and appends once, so processes can share the file and any tool can rotate it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if "://" in os.fspath(path):
            raise AuditError("the first argument is a file; give a collector's address as `endpoint=`")
        self._path = user_path(path).absolute()
        self._is_torn = False
        self.dropped = 0
        self.last_error: str | None = None
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._append(b"")
        except OSError as error:
            raise AuditError(f"cannot open the trace file `{path}` ({error.strerror})") from error

    def put(self, events: list[bytes]) -> None:
        lead = b"\n" * self._is_torn
        data = lead + b"\n".join(events) + b"\n"
        try:
            written, cause = self._append(data), "only a part was written"
        except OSError as error:
            written, cause = 0, str(error.strerror)
        if written:
            self._is_torn = data[written - 1 : written] != b"\n"
        if written < len(data):
            self.dropped += len(events) - data.count(b"\n", len(lead), written)
            self.last_error = f"the trace file cannot be written ({cause})"

    def _append(self, data: bytes) -> int:
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)
        try:
            return os.write(descriptor, data)
        finally:
            os.close(descriptor)
