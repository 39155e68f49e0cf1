"""Erasing a person's fields from a log file and its rotated files, while writers go on."""

import os
import shutil
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import orjson

from guardrails.audit.chain import HASH_FIELD_BYTES, KEY_VARIABLE, ORIGIN, Chain, Head, find_seal
from guardrails.audit.erased import NOTE_START, Erasures
from guardrails.audit.errors import AuditError
from guardrails.audit.layout import HASHED_FIELDS, rotated_files, salt_file
from guardrails.audit.log_file import LogFile
from guardrails.audit.masking.pseudonyms import salt_id
from guardrails.audit.read.blocks import is_same_file, open_files
from guardrails.audit.reading import approvers_of
from guardrails.audit.record import Record, blank_note, timestamp
from guardrails.engine.erasure.person import Person, has_pseudonym, names_in
from guardrails.engine.erasure.state import ERASED
from guardrails.terminal import counted

RECORDS_PER_NOTE = 1000
KEPT = frozenset((
    "v", "kind", "id", "time", "hook", "effect", "cause", "rules", "policy", "revision", "loaded", "tool", "part",
    "substituted", "changed", "failures", "expires", "withdraws", "question", "status", "tracker", "approvers",
))  # fmt: skip
"""Fields that say nothing of the user. Any other, including one that a later release adds, is erased."""
_BLANK: Record = {"masked": [], "session": None, "call_id": None, "args": None, "context": None, "reason": ""}


class _Line(NamedTuple):
    file: int
    """The inode, which stays the same when the file is rotated."""
    text: bytes
    record: Record
    """Without the seal. Empty for a damaged line."""
    seal: Any


class _Edit(NamedTuple):
    line: _Line
    new_text: bytes
    previous_hash: bytes
    is_whole: bool


class LogErasure:
    def __init__(self, log: Path, person: Person, chain: Chain) -> None:
        self.log, self._person, self._chain = log, person, chain
        self.edits: list[_Edit] = []
        self.left: list[str] = []
        self.head: Head | None = None
        self._erasures = Erasures(chain)
        self._begun: set[int] = set()
        """Records that a note lists. If a run was killed, what tied the rest to the person may be gone."""
        key_id, previous, starts, is_stream, is_empty = chain.key_id, ORIGIN.hash, 0, False, True
        for line in self._lines():
            is_empty = False
            if record := line.record:
                question = record.get("id") if record.get("effect") == "ask" else None
                person.learn(record.get("context"), record.get("session"), question)
            if line.seal:
                seq = int(line.seal[1])
                starts, is_stream = starts + (seq == 1), is_stream or HASHED_FIELDS in record
                if "erased" in record:
                    self._erasures.add(previous, line.text, log, 0, seq)
                elif line.text.startswith(NOTE_START) and self._follows(previous, line):
                    self._erasures.read_note(line.text, seq)
                    self._begun.update(record.get("records", ()))
                key_id, previous = line.seal[2], line.seal[3]
        self._is_collected = is_stream or starts > 1 or (previous == ORIGIN.hash and not is_empty)
        if key_id != chain.key_id and not self._is_collected:
            raise AuditError(f"`{log}` is chained {'under another' if key_id else 'without a'} key; "
                             f"give this command the same {KEY_VARIABLE} as its writers")  # fmt: skip

    def plan(self, now: float) -> None:
        """Call this once the person has been learned from every source."""
        if self._is_collected:  # a note can be added only to the chain of a log file
            self.left.append(f"`{self.log}` was not changed: it holds a stream's records, several logs or none")
            return
        person, time, left, previous = self._person, timestamp(now), Counter[str](), ORIGIN.hash
        salts = {salt_id(secret) for secret in person.secrets}
        for line in self._lines():
            record = line.record
            is_whole = (
                bool(record) and not _is_blank(record) and (int(line.seal[1]) in self._begun or self._is_theirs(record))
            )
            new = _without_answer(_without_user(record) if is_whole else record, person)
            if new is not record:
                new.pop("erased", None)
                text = orjson.dumps(new | {"erased": time})[:-1] + line.seal[0]
                self.edits.append(_Edit(line._replace(record={}), text, previous, is_whole))
            elif any(_cannot_tell(name, record, salts) for name in names_in(record.get("context"))):
                left[f"whose user is masked, and cannot be compared without the writer's salt or {KEY_VARIABLE}"] += 1
            elif person.is_mentioned(_free_text(line)):
                left["of other or unknown users, with a mention of them"] += 1
            previous = line.seal[3] if line.seal else previous
        left["that already failed verification, and still will once erased"] = sum(
            not self._is_intact(edit) for edit in self.edits
        )
        self.left += [f"`{self.log}`: {counted(n, 'record')} {why}" for why, n in left.items() if n]
        own = {self.log, salt_file(self.log), self._temporary, *rotated_files(self.log)}
        for path in sorted(self.log.parent.iterdir()):
            is_copy = path.name.startswith((self.log.name, f"{self.log.stem}.upto-")) and path not in own
            if is_copy or (path in own and path.exists() and (path.is_symlink() or path.stat().st_nlink > 1)):
                self.left.append(f"`{path}` {'may be a copy of the log' if is_copy else 'is linked to a copy'}")

    def apply(self, now: float) -> None:
        """The notes come first and each file is replaced in one step, so the chain verifies wherever this stops."""
        self._temporary.unlink(missing_ok=True)
        if not self.edits:
            return
        intact = [edit for edit in self.edits if self._is_intact(edit)]
        by_file: dict[int, dict[bytes, bytes]] = {}
        for edit in self.edits:
            by_file.setdefault(edit.line.file, {})[edit.line.text] = edit.new_text
        with closing(LogFile(self.log, self._chain, None, None)) as writer:
            for start in range(0, len(intact), RECORDS_PER_NOTE):
                batch = intact[start : start + RECORDS_PER_NOTE]
                fields = {
                    "records": [int(edit.line.seal[1]) for edit in batch if edit.is_whole],
                    "digests": [self._erasures.digest(edit.previous_hash, edit.new_text) for edit in batch],
                }
                writer.append(orjson.dumps(blank_note("erased", None, now) | fields))
            with writer.locked() as self.head, self.log.open("rb") as live:
                os.fsync(live.fileno())
            try:
                for file in open_files(self.log):
                    if edits := by_file.pop(os.fstat(file.fileno()).st_ino, None):
                        self._replace(file, edits, writer)
            finally:
                self._temporary.unlink(missing_ok=True)

    def _is_theirs(self, record: Record) -> bool:
        person, answer = self._person, record.get("answer")
        if record.get("kind") == "state_reset":
            return person.is_named(record.get("key")) or person.has("session", record.get("key"))
        question = answer.get("question") if isinstance(answer, dict) else record.get("question")
        return person.has_event(record.get("context"), record.get("session"), question)

    def _follows(self, previous_hash: bytes, line: _Line) -> bool:
        return bool(self._chain.digest(previous_hash, line.text[:-HASH_FIELD_BYTES]) == line.seal[3])

    def _is_intact(self, edit: _Edit) -> bool:
        """A record that was tampered with is erased too, but no note lists it, so that it does not become valid."""
        was_erased = self._erasures.digest(edit.previous_hash, edit.line.text) in self._erasures.listed
        return was_erased or self._follows(edit.previous_hash, edit.line)

    @property
    def _temporary(self) -> Path:
        return self.log.with_name(f".{self.log.name}.erasing")

    def _replace(self, file: BinaryIO, edits: dict[bytes, bytes], writer: LogFile) -> None:
        """Writers wait only while the lines that they added meanwhile are copied. They then notice the new inode."""

        def edited(raw: bytes) -> bytes:
            return raw.replace(text, edits[text]) if (text := _text(raw)) in edits else raw

        with open(self._temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as copy:
            done = 0
            for raw in file:
                if not raw.endswith(b"\n"):  # it is being written, or a writer will drop it
                    break
                copy.write(edited(raw))
                done += len(raw)
            copy.flush()
            os.fsync(copy.fileno())
            with writer.locked():
                file.seek(0, os.SEEK_END)  # this empties the read buffer
                file.seek(done)
                copy.writelines(map(edited, file))
                copy.flush()
                old = os.fstat(file.fileno())
                os.fchown(copy.fileno(), old.st_uid, old.st_gid)  # so that writers can open it, if this runs as root
                os.fsync(copy.fileno())
                for path in (self.log, *rotated_files(self.log)):
                    if is_same_file(file, path):
                        shutil.copystat(path, self._temporary)  # retention goes by the time of the last write
                        os.replace(self._temporary, path)
        self._temporary.unlink(missing_ok=True)

    def _lines(self) -> Iterator[_Line]:
        for file in open_files(self.log):
            inode = os.fstat(file.fileno()).st_ino
            for text in filter(None, map(_text, file)):
                seal = find_seal(text)
                try:  # the seal is cut off, since a `state_reset` note has a `key` of its own
                    record = orjson.loads(text[: seal.start()] + b"}") if seal else {}
                except orjson.JSONDecodeError:
                    record = {}
                yield _Line(inode, text, record, seal)


@contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    """Two erasures of one file would each undo the other."""
    from fcntl import LOCK_EX, flock

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        flock(descriptor, LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _text(raw: bytes) -> bytes:
    return raw.removeprefix(BOM_UTF8).strip()


def _is_blank(record: Record) -> bool:
    return "erased" in record and record.get("context") is None and record.get("session") is None


def _without_user(record: Record) -> Record:
    new = {name: _BLANK.get(name, value) for name, value in record.items() if name in KEPT or name in _BLANK}
    if isinstance(shadow := record.get("shadow"), dict):
        new["shadow"] = shadow | {"reason": ""}
    if isinstance(answer := record.get("answer"), dict):
        new["answer"] = {name: answer.get(name) for name in ("question", "approved", "by")}
    return new | ({"key": ERASED} if "key" in record else {})


def _without_answer(record: Record, person: Person) -> Record:
    """The same object, unless the person answered a question in it. The reason and the refusal may quote their note."""
    answer, approvers = record.get("answer"), approvers_of(record)
    if not (isinstance(answer, dict) and any(map(person.is_named, (answer.get("by"), *approvers)))):
        return record
    new = {name: value for name, value in record.items() if name not in ("error", "response")} | {"reason": ""}
    by = ERASED if person.is_named(answer.get("by")) else answer.get("by")
    new["answer"] = {"question": answer.get("question"), "approved": answer.get("approved"), "by": by}
    return new | ({"approvers": [ERASED if person.is_named(each) else each for each in approvers]} if approvers else {})


def _cannot_tell(name: Any, record: Record, salts: set[str]) -> bool:
    if "[REDACTED" not in str(name):
        return False
    return not (has_pseudonym(name) and salts and record.get("salt_id") in (None, *salts))


def _free_text(line: _Line) -> str:
    if not line.record:
        return line.text.decode(errors="replace")
    fields = ("args", "context", "reason", "facts", "outcome", "error", "result", "text", "messages", "tool_calls")
    return repr([line.record[name] for name in fields if name in line.record])
