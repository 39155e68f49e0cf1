"""Erasing a person's tracker keys, questions and placeholders. What other people share is never touched."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace
from typing import Any

from guardrails.engine.approvals import notes
from guardrails.engine.erasure.person import Person
from guardrails.engine.placeholders.table import table_keys
from guardrails.state import Question, StateManager, bulk
from guardrails.state.format import records
from guardrails.state.question import from_record, to_record
from guardrails.state.trackers import concealment, signatures
from guardrails.terminal import counted

ERASED = "[ERASED]"
_KINDS = {"session": "session"} | dict.fromkeys(
    ("context.user", "context.user.id", "context.user.email", "context.user_id"), "user"
)
"""What a `per`, or an item of it, must be to tie a key to a person. `context.user.team` does not."""
_DIGESTS = ("hmac:", "sha256:")
_LONG_AGO = -1.0
"""Read as of this time, a record that has expired but is not pruned yet is found too."""


class StateErasure:
    def __init__(self, manager: StateManager, person: Person) -> None:
        self._manager, self._store, self._person = manager, manager.store, person
        self.keys: list[tuple[str, Any]] = []
        self.questions: set[str] = set()
        self.answers: list[str] = []
        self.placeholder_tables: list[str] = []
        self.left: list[str] = []
        self._records: list[str] = []
        stored = self._store.scan(records.QUESTIONS) | self._store.scan(records.SUMMARIES)
        self._stored = {key: found for key, record in stored.items() if (found := from_record(record, _LONG_AGO))}
        for question in self._stored.values():
            person.learn(question.context, question.session, question.id)

    def plan(self) -> None:
        """Call this once the person has been learned from every source."""
        self._plan_questions()
        self.placeholder_tables, unowned = table_keys(self._manager, *map(self._person.values, ("user", "session")))
        if unowned:
            self.left.append(f"the placeholders of {counted(unowned, 'session')} of unknown users")
        for key, record in self._store.scan(records.SIGNATURES).items():
            name = key.removeprefix(records.SIGNATURES)
            self._plan_tracker(name, signatures.parse(record, name))

    def apply(self) -> None:
        """Questions go last, since they may be all that ties a session to the person if this must be run again."""
        now = self._manager.clock()
        for name, key in self.keys:
            self._manager.reset(name, key)
        bulk.delete(self._store, self.placeholder_tables, now)
        bulk.rewrite(self._store, self.answers, self._without_answers, now)
        bulk.delete(self._store, self._records, now)

    def _plan_questions(self) -> None:
        person, waiting, unreadable = self._person, 0, 0
        kept_notes = {key: each for key, each in self._stored.items() if each.id.startswith(notes.PREFIX)}
        questions = {key: each for key, each in self._stored.items() if key not in kept_notes}
        # A summary has no context, so it follows its pending question.
        owners = {
            each.id: person.has_event(each.context, each.session, each.id) for each in reversed(questions.values())
        }
        self.questions = {each for each, is_theirs in owners.items() if is_theirs}
        for key, question in sorted(questions.items()):
            if question.id in self.questions:
                self._records.append(key)
            elif any(person.is_named(answer.by) for answer in question.answers):
                if key.startswith(records.QUESTIONS) and question.expires > self._manager.clock():
                    waiting += 1
                else:
                    self.answers.append(key)
        for key, note in kept_notes.items():
            if not self.questions.isdisjoint(re.findall("[0-9a-f]{32}", repr(note.args))):
                self._records.insert(0, key)
            else:
                unreadable += isinstance(note.args, bytes | dict)
        if waiting:
            self.left.append(f"their answer to {counted(waiting, 'pending question')}; run this again once closed")
        if unreadable:
            self.left.append(f"{counted(unreadable, 'paused call')} of unknown users, which expire within 30 days")

    def _without_answers(self, key: str, record: str) -> dict[str, str | None]:
        question: Question | None = from_record(record, _LONG_AGO)
        assert question is not None
        answers = [
            replace(each, by=ERASED, note=None, approver=None) if self._person.is_named(each.by) else each
            for each in question.answers
        ]
        return {key: to_record(replace(question, answers=answers), records.kept_until(record))}

    def _plan_tracker(self, name: str, signature: signatures.Signature) -> None:
        person, prefix, kinds = self._person, records.values_prefix(name), kinds_of(signature.per)
        is_whole = not signature.per.startswith("[") and len(kinds) == 1 and kinds[0] is not None
        plain = [prefix + records.label(each) for each in person.values(kinds[0] or "")] if is_whole else []
        known = {*plain, *(concealment.digest_key(key, self._manager.identity.digest) for key in plain)}
        backlogs, left = self._store.scan(records.BACKLOGS + prefix), Counter[str]()
        for key, record in self._store.scan(prefix).items():
            value = records.split_key(key)[1]
            parts = value if isinstance(value, list) and signature.per.startswith("[") else [value]
            tied = [(kind, part) for kind, part in zip(kinds, parts, strict=False) if kind and len(kinds) == len(parts)]
            users = [each for each in tied if each[0] == "user"]
            if key in known or any(person.has(*each) for each in users or tied):
                self.keys.append((name, value))
            elif str(value).startswith(_DIGESTS):
                if not (is_whole and signature.per in ("context.user.id", "context.user_id")):
                    left["stored as a digest, whose owner cannot be told"] += 1
            elif any(person.has_used(*each) for each in users or tied):
                left["that they share with others"] += 1
            elif not tied and (person.is_mentioned(str(value)) or any(person.has("session", each) for each in parts)):
                left["with their id or session; if that is them, use `guardrails state reset`"] += 1
            elif signature.type in ("set", "text") and person.is_mentioned(
                record + backlogs.get(records.BACKLOGS + key, "")
            ):
                left["of others, with a value that mentions them"] += 1
            elif tied and not users and not any(person.is_known(part) for _, part in tied):
                left["of a session that no log ties to a user"] += 1
        self.left += [f"`{name}` (per `{signature.per}`): {counted(n, 'key')} {why}" for why, n in left.items()]


def kinds_of(per: str) -> list[str | None]:
    """For a `per`, or for each item if it is a list: whether it is the `user`, the `session` or neither."""
    text = re.sub(r"string\(([\w.]+)\)", r"\1", "".join(per.split()))
    text = text[1:-1].rstrip(",") if text.startswith("[") and text.endswith("]") else text
    while (flatter := re.sub(r"""'[^']*'|"[^"]*"|[(\[{][^()\[\]{}]*[)\]}]""", "_", text)) != text:
        text = flatter
    return [_KINDS.get(item) for item in text.split(",")]


def empty_write_ahead_log(path: object) -> bool:
    """SQLite overwrites deleted records in its main file, but keeps earlier pages in this one. False if it is busy."""
    with closing(sqlite3.connect(str(path), timeout=2)) as database:
        return not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
