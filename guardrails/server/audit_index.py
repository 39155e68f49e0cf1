"""A searchable copy of the log, in a private temporary SQLite database, that follows the log as it grows."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from guardrails.audit.layout import MAX_LINE_BYTES
from guardrails.audit.read.blocks import open_files, read_blocks
from guardrails.audit.read.filters import Secrets
from guardrails.audit.read.stats import EFFECTS
from guardrails.audit.reading import parse_block
from guardrails.audit.record import Record, timestamp
from guardrails.audit.render import rows
from guardrails.audit.render.descriptions import shown
from guardrails.audit.render.overview import Overview, check_chain

READ_SECONDS = 0.5
"""How long one step of reading lasts, so that a page can show the progress."""
RECHECK_FACTOR = 10
"""The chain is verified again once its result is this many times as old as it took to get."""

_END_BYTES = 80
_SCHEMA = """
    PRAGMA page_size = 65536;
    PRAGMA journal_mode = OFF;
    CREATE TABLE records (n INTEGER PRIMARY KEY, time, effect, tool, rules, people, session, question, answers, words);
    CREATE TABLE whole (n INTEGER PRIMARY KEY, json);
    CREATE TABLE questions (id PRIMARY KEY, expires, outcome);
    CREATE INDEX by_time ON records (time);
    CREATE INDEX by_session ON records (session);
"""
_STATE = "coalesce(outcome, iif(expires > :now, 'open', 'expired'))"
_IN_STATE = f"question IN (SELECT id FROM questions WHERE {_STATE} {{}})"
_CONDITIONS = {
    "tool": "tool = :tool",
    "rule": "instr(rules, char(10) || :rule || char(10))",
    "session": "session = :session",
    "since": "time >= :since",
    "until": "time < :until || '~'",
    "id": "(question = :id OR answers = :id)",
}
Query = dict[str, Any]


class LogIndex:
    """With `latest_bytes`, it starts that far from the end of the log."""

    def __init__(self, log: Path, latest_bytes: int | None = None) -> None:
        self._log = log
        self._latest_bytes = latest_bytes
        self._chain: dict[str, Any] = {}
        self._problems: dict[str, str] = {}
        self._chain_due = 0.0
        self._database = sqlite3.connect("")
        self._start_again()

    def _start_again(self) -> None:
        self._database.close()
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)
        self._overview = Overview()
        self._read: dict[int, tuple[int, bytes]] = {}
        """By inode, which a rotation keeps: how far the file has been read, and its last bytes up to there."""
        self._people: set[str] = set()
        self._count = 0
        self._damaged = 0

    def read_more(self) -> float:
        """Read on for a moment. Returns the share of the log that has been read."""
        deadline = time.monotonic() + READ_SECONDS
        with ExitStack() as stack:
            files: dict[int, BinaryIO] = {
                os.fstat(file.fileno()).st_ino: stack.enter_context(open(os.dup(file.fileno()), "rb"))
                for file in open_files(self._log)
            }
            # What was erased, pruned or rewritten must not stay here.
            if any(inode not in files or _end(files[inode], at) != end for inode, (at, end) in self._read.items()):
                self._start_again()
                self._chain_due = 0
            if self._latest_bytes and not self._read:
                self._skip_to_latest(files, self._latest_bytes)
            for inode, file in files.items():
                position = file.seek(self._read.get(inode, (0,))[0])
                for block, size in read_blocks(file, self._log):
                    self._add(list(parse_block(block, self._count_damage)))
                    position += size
                    self._read[inode] = position, _end(file, position)
                    if time.monotonic() > deadline:
                        total = sum(os.fstat(each.fileno()).st_size for each in files.values())
                        return min(0.99, sum(at for at, _ in self._read.values()) / (total or 1))
        return 1

    def _skip_to_latest(self, files: dict[int, BinaryIO], wanted: int) -> None:
        for inode, file in reversed(files.items()):
            size = os.fstat(file.fileno()).st_size
            if size > wanted:
                position = file.seek(size - max(0, wanted)) + len(file.readline(MAX_LINE_BYTES))
                self._read[inode] = position, _end(file, position)
            wanted -= size

    def _count_damage(self, _: str) -> None:
        self._damaged += 1

    def _add(self, records: list[Record]) -> None:
        self._overview.counts.add(records)
        narrow, whole = [], []
        questions: list[tuple[str, str | None, str | None]] = []
        for record in records:
            self._count += 1
            self._overview.add(record)
            people, answered = rows.people(record), rows.answered_question(record)
            self._people.update(people)
            question = shown(record["id"]) if record["effect"] == "ask" else ""
            if question:
                questions.append((question, rows.expiry(record), None))
            if answered and (outcome := rows.outcome_of(record)):
                questions.append((answered, None, outcome))
            fields = (record["time"], record["effect"] or "note", shown(record["tool"]))
            names = (_lines(rows.rule_names(record)), _lines(people), rows.session_name(record))
            narrow.append((self._count, *fields, *names, question, answered, rows.searchable(record)))
            whole.append((self._count, orjson.dumps(record)))
        with self._database as database:
            database.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", narrow)
            database.executemany("INSERT INTO whole VALUES (?, ?)", whole)
            database.executemany(
                "INSERT INTO questions VALUES (?1, ?2, ?3) "
                "ON CONFLICT DO UPDATE SET expires = coalesce(expires, ?2), outcome = coalesce(outcome, ?3)",
                questions,
            )

    def overview(self, query: Query) -> dict[str, Any]:
        if (start := time.monotonic()) >= self._chain_due:
            was_read = bool(self._chain_due)
            known, (self._chain, self._problems) = self._chain.get("problems"), check_chain([self._log])
            self._chain_due = time.monotonic() + RECHECK_FACTOR * (time.monotonic() - start)
            if was_read and self._chain.get("problems") not in ([], known):  # a line may have changed since it was read
                self._start_again()
                return {"reading": 0}
        return self._overview.as_data([self._log], self._chain) | {"damaged": self._damaged}

    def sessions(self, query: Query) -> dict[str, Any]:
        sessions, text = self._overview.sessions, query.get("search", "")
        if "session" in query:
            names = [query["session"]] if query["session"] in sessions else []
        else:
            masked, lower = set(self._masked("session", text)), text.lower()
            names = [name for name in reversed(sessions) if lower in name.lower() or name in masked]
        page = names[query["offset"] :][: query["limit"]]
        return {"total": len(names), "items": [{"name": name, "counts": sessions[name]} for name in page]}

    def rows(self, query: Query) -> dict[str, Any]:
        values = query | {"now": timestamp(time.time())}
        where = " AND ".join(self._conditions(values))
        order = "time, n" if "oldest" in query else "time DESC, n DESC"
        found = self._database.execute(
            f"SELECT json, outcome FROM (SELECT n, time, question FROM records WHERE {where} ORDER BY {order} "
            f"LIMIT :limit OFFSET :offset) JOIN whole USING (n) LEFT JOIN questions ON id = question ORDER BY {order}",
            values,
        ).fetchall()
        total = len(found)
        if total == query["limit"] or query["offset"]:
            (total,) = self._database.execute(f"SELECT count(*) FROM records WHERE {where}", values).fetchone()
        items = [rows.row(orjson.loads(data), outcome, self._problems) for data, outcome in found]
        return {"total": total, "items": items}

    def _conditions(self, values: Query) -> Iterator[str]:
        """Users' text is only ever a parameter. Those that are worked out here are added to `values`."""
        yield from (condition for name, condition in _CONDITIONS.items() if name in values)
        if "effect" in values:
            yield "effect = :effect" if values["effect"] in (*EFFECTS, "note") else _IN_STATE.format("= :effect")
        elif "id" not in values:
            yield "effect != 'note'"

        def any_of(column: str, texts: list[str]) -> str:
            first = len(values)
            values.update({f"p{first + at}": _containing(text) for at, text in enumerate(texts)})
            return " OR ".join([f"{column} GLOB :p{at}" for at in range(first, len(values))] or ["0"])

        if user := values.get("user"):
            yield f"({any_of('people', [_lines([name]) for name in {user, *self._masked('user', user)}])})"
        if text := values.get("search"):
            forms = {text, orjson.dumps(text).decode()[1:-1], text.replace('": ', '":')}
            values["masked"] = orjson.dumps(self._masked("session", text)).decode()
            options = [
                any_of("words", [form.lower() for form in forms]),
                any_of("people", [_lines([name]) for name in self._masked("user", text)]),
                "question != '' AND " + _IN_STATE.format("IN (SELECT value FROM json_each(:states))"),
                "session IN (SELECT value FROM json_each(:masked))" if values["masked"] != "[]" else "0",
            ]
            values["states"] = orjson.dumps([each for each in rows.STATES if text.lower() in each]).decode()
            yield f"({' OR '.join(options)})"

    def _masked(self, option: str, text: str) -> list[str]:
        """The pseudonyms of the user or session whose real name, or `#tag`, is `text`."""
        names = self._people if option == "user" else self._overview.sessions
        secrets = Secrets([self._log], None, lambda _: None)
        matches = secrets.matcher(option, [text], lambda record: [record["name"]])
        return [name for name in names if text and "#" in name and matches({"name": name})]


def _lines(names: list[str]) -> str:
    """No name has a newline in it, so a name between two of them is matched whole."""
    return "\n" + "\n".join(names) + "\n"


def _containing(text: str) -> str:
    return "*" + re.sub(r"[*?[]", r"[\g<0>]", text) + "*"


def _end(file: BinaryIO, position: int) -> bytes:
    """The bytes before `position`, which hold a record's hash. The file's own position is kept."""
    kept = file.tell()
    start = file.seek(max(0, position - _END_BYTES))
    data = file.read(position - start)
    file.seek(kept)
    return data
