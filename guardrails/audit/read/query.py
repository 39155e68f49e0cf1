"""SQL over records, through DuckDB."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from guardrails.audit.errors import AuditError
from guardrails.audit.layout import MAX_LINE_BYTES
from guardrails.audit.reading import user_of
from guardrails.audit.record import CONTENT, Record
from guardrails.audit.render.descriptions import as_json
from guardrails.extras import require

COLUMNS = {
    "time": "TIMESTAMP",
    **dict.fromkeys(("effect", "hook", "tool", "session", "user_id", "reason"), "VARCHAR"),
    **dict.fromkeys(("rules", "changed", "masked", "cut"), "VARCHAR[]"),
    **dict.fromkeys(("args", "context", "outcome", "failures", "shadow", "answer", "inexact"), "JSON"),
    **dict.fromkeys(("sizes", "model", "tools", "usage", "error", *CONTENT, "response"), "JSON"),
    "substituted": "BOOLEAN",
    "part": "BOOLEAN",
    **dict.fromkeys(("call_id", "policy", "revision", "writer", "id", "hash"), "VARCHAR"),
    "seq": "BIGINT",
}

_VIEW = f"""
    CREATE VIEW decisions AS FROM read_json(
        getvariable('copy'), format = 'newline_delimited', columns = {COLUMNS}, maximum_object_size = {MAX_LINE_BYTES}
    )
"""
_NO_DOWNLOADS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_ROWS_AT_ONCE = 2_048


@contextmanager
def query(decisions: Iterable[Record], sql: str) -> Iterator[tuple[list[str], Iterator[list[Any]]]]:
    """The column names and rows, as JSON values, that `sql` gives over the view `decisions`."""
    duckdb = require("duckdb", extra="query")
    with TemporaryDirectory(prefix="guardrails-query-") as folder:
        # DuckDB reads a validated copy, so it sees exactly the same records as the other commands.
        copy = Path(folder, "decisions.jsonl")
        copy.touch()
        try:
            with duckdb.connect(config=_NO_DOWNLOADS | {"temp_directory": folder}) as database:
                database.execute("SET enable_progress_bar = false")
                database.execute("SET VARIABLE copy = ?", [str(copy)])
                database.execute(_VIEW)
                # Check the SQL before reading the log. DuckDB's `query` accepts only a single SELECT.
                described = database.execute("SELECT * FROM query(?) LIMIT 0", [sql]).description
                with copy.open("w", encoding="utf-8") as out:
                    out.writelines(as_json(record | {"user_id": user_of(record)}) + "\n" for record in decisions)
                # DuckDB converts each value to JSON, so this code need not handle its many types.
                cells = ", ".join(f"to_json(#{number + 1})" for number in range(len(described)))
                result = database.execute(f"SELECT {cells} FROM query(?)", [sql])
                yield [column[0] for column in described], _rows(result)
        except duckdb.Error as error:
            raise AuditError("the query failed: " + " ".join(str(error).partition("\n\n")[0].split())) from error


def _rows(result: Any) -> Iterator[list[Any]]:
    while rows := result.fetchmany(_ROWS_AT_ONCE):
        for row in rows:
            yield [None if cell is None else json.loads(cell, parse_constant=str) for cell in row]
