"""The structlog logger that renders records into a log file. It uses none of structlog's global configuration."""

from typing import Any

import orjson
from structlog import BoundLoggerBase

from guardrails.audit.log_file import LogFile


def _render(_file: LogFile, _method: str, record: Any) -> bytes:
    return orjson.dumps(record)


class RecordLogger(BoundLoggerBase):
    def __init__(self, file: LogFile) -> None:
        super().__init__(file, processors=[_render], context={})

    def log(self, record: dict[str, Any]) -> None:
        arguments, _ = self._process_event("append", None, record)
        self._logger.append(*arguments)

    def close(self) -> None:
        self._logger.close()
