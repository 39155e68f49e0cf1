"""Checking a log's hash chain, and saying where and how it is broken."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from guardrails.audit.chain import HASH_FIELD_BYTES, KEY_VARIABLE, ORIGIN, Chain, Head, find_seal, key_from_environment
from guardrails.audit.erased import NOTE_START, Erasures
from guardrails.audit.errors import AuditError
from guardrails.audit.layout import live_name
from guardrails.audit.read.blocks import Block, Progress, Source, blocks, log_paths
from guardrails.audit.read.chains import COLUMNS, UNSEALED, Chains, oldest_first
from guardrails.audit.read.collected import RecordLines, is_one_log, sorting_table

MAX_PROBLEMS = 100

_PRUNED = b'{"v":1,"kind":"pruned",'
_THROUGH = re.compile(rb',"through":(\d{1,18}),"seq"')
_PREVIOUS = re.compile(rb'\{"v":1,"kind":"continued",.*,"previous":"([0-9a-f]{64})","seq"')

_MESSAGES = {
    "edited": "{records} edited, or the one before it was replaced",
    "removed": "{records} removed from before this line",
    "inserted": "a record numbered {first} was inserted",
    "reordered": "{records} moved out of order",
    "damaged": "the line is not a sealed record: it was inserted, damaged or reformatted",
    "unkeyed": "{records} written without the key",
    "other_key": "{records} written under another key",
    "cut": "{records} cut from the end",
    "rewritten": "record {first} is not the one that the head names: the log was rewritten at or before it",
    "head_gone": "record {first}, which the head names, is not in the log",
    "not_erased": "{records} marked as erased, but no `erased` note lists this text: it or the one before was edited",
    "erased_since": "{records} erased after the head was taken, so that head proves nothing up to here; "
    "use the head that `guardrails erase` printed",
    "empty": "the log holds no records",
}


@dataclass
class ChainProblem:
    kind: str
    file: str
    line: int
    first: int = 0
    last: int = 0
    """`first` to `last` are the numbers of the records concerned."""

    @property
    def message(self) -> str:
        one = self.first == self.last
        records = f"record {self.first} was" if one else f"records {self.first} to {self.last} were"
        return _MESSAGES[self.kind].format(records=records, first=self.first)


@dataclass
class VerifyResult:
    keyed: bool
    records: int = 0
    first: int = 1
    """The number of the first record; earlier ones were not checked."""
    head: Head = ORIGIN
    heads: list[str] = field(default_factory=list)
    """The head of each chain, after its writer's id if it has one. `head` is the last of them."""
    late_starts: int = 0
    """In a mixture, the number of chains that were not checked from their first record."""
    other_lines: int = 0
    erased: int = 0
    erased_at: list[str] = field(default_factory=list)
    """The distinct times at which records were erased."""
    torn: bool = False
    problems: list[ChainProblem] = field(default_factory=list)
    unlisted_problems: int = 0

    def as_dict(self) -> dict[str, Any]:
        problems = [vars(problem) | {"message": problem.message} for problem in self.problems]
        return {"intact": not problems, **vars(self), "head": "\n".join(self.heads), "problems": problems}


def verify(
    *sources: Source, head: Head | str | None = None, after: Head | str | None = None, progress: Progress | None = None
) -> VerifyResult:
    """Check every chain in `sources`, with the key in the environment if there is one.

    `head` must be in its chain. If `after` is given, it is trusted and only later records are checked. Either may be
    text: any number of the `heads` of an earlier result, separated by whitespace.
    """
    logs, chain = log_paths(sources), Chain(key_from_environment())
    wanted, trusted = _parse_heads(head), _parse_heads(after)
    if len(wanted) > 1 or len(trusted) > 1 or any(name for name, _ in wanted + trusted) or not is_one_log(logs):
        return _verify_mixture(oldest_first(logs), chain, wanted, trusted, progress)
    walk = _ChainWalker(chain, dict(wanted).get(""), dict(trusted).get(""))
    for block in blocks(logs, progress):
        walk.read(block)
    result = walk.finish(logs[-1], may_start_late=live_name(logs[0]) != logs[0])
    result.heads = [str(result.head)]
    return result


_Heads = list[tuple[str, Head]]
"""Each head with its writer, which is empty for a log file's."""


def _parse_heads(given: Head | str | None) -> _Heads:
    heads = []
    for text in [] if given is None else str(given).split() or [""]:
        writer, rest = text.split(":", 1) if re.match("[0-9a-f]{16}:.*:", text) else ("", text)
        if (head := Head.parse(rest)) is None:
            raise AuditError(f"`{text}` is not a head; give the `NUMBER:HASH` that `guardrails audit verify` printed")
        heads.append((writer, head))
    return heads


def _verify_mixture(
    logs: list[Path], chain: Chain, wanted: _Heads, trusted: _Heads, progress: Progress | None
) -> VerifyResult:
    total, lines = VerifyResult(keyed=chain.key_id is not None), RecordLines(logs, progress)
    with sorting_table(COLUMNS) as database:
        chains = Chains(database, lines, chain)

        def by_chain(heads: _Heads) -> dict[str, Head]:
            found: dict[str, Head] = {}
            for writer, head in sorted(heads):
                if not (names := [writer] if writer else chains.holding(head)):
                    total.problems.append(ChainProblem("head_gone", str(logs[-1]), 0, head.seq, head.seq))
                found |= dict.fromkeys(names, head)
            return found

        heads, afters = by_chain(wanted), by_chain(trusted)
        for name in dict.fromkeys([*chains.names, *heads]) or [UNSEALED]:
            walk, first = _ChainWalker(chain, heads.get(name), afters.get(name)), None
            for block in chains.blocks(name):
                walk.read(block)
                first = first or block.path
            is_writer = name != UNSEALED and " " not in name
            place = Path(f"writer {name}") if is_writer else first or logs[-1]
            result = walk.finish(place, may_start_late=place in logs and live_name(place) != place)
            total.records += result.records
            total.erased += result.erased
            total.erased_at = sorted({*total.erased_at, *result.erased_at})
            total.problems += result.problems
            total.unlisted_problems += result.unlisted_problems
            if name != UNSEALED:
                total.head = result.head
                total.heads.append(f"{name}:{result.head}" if is_writer else str(result.head))
                total.late_starts += result.first > 1
    total.unlisted_problems += len(total.problems[MAX_PROBLEMS:])
    del total.problems[MAX_PROBLEMS:]
    total.torn, total.other_lines = lines.ends_torn, lines.other_lines
    return total


class _Line(NamedTuple):
    file: Path
    number: int
    head: Head
    recomputed: bytes
    """The hash that the line should have. If only its hash was edited, the next record chains from this one."""


class _ChainWalker:
    """Walks the chain.

    A record that does not follow the last valid one is kept as a suspect until the next record shows whether it was
    edited or inserted, or records were removed.
    """

    def __init__(self, chain: Chain, wanted: Head | None, after: Head | None) -> None:
        self._chain = chain
        self._wanted = wanted
        self._wanted_seen = wanted == (after or ORIGIN)
        self._after = after.seq if after else 0
        self._skipped = 0
        self._seq, self._hash = after or ORIGIN
        self._highest = self._seq
        self._suspect: _Line | None = None
        self._late_start: ChainProblem | None = None
        self._pruned_through = 0
        self._erasures = Erasures(chain)
        self._result = VerifyResult(keyed=chain.key_id is not None, first=self._seq + 1)

    def read(self, block: Block) -> None:
        result, digest, key_id = self._result, self._chain.digest, self._chain.key_id
        wanted_seq = self._wanted.seq if self._wanted else 0
        result.torn = block.ends_torn
        for number, line in enumerate(block.lines, block.first_line):
            seal = find_seal(line) or find_seal(line := line.strip())
            if seal is None:
                if line and (result.records or not self._after):
                    self._report(ChainProblem("damaged", str(block.path), number))
                continue
            digits, key, stored = seal.groups()
            seq = int(digits)
            if seq <= self._after and not result.records:
                self._skipped = seq
                continue
            result.records += 1
            unhashed = line[:-HASH_FIELD_BYTES]
            follows = seq == self._seq + 1 and key == key_id and digest(self._hash, unhashed) == stored
            if not follows and seq == self._seq + 1 and key == key_id:
                follows = self._erasures.add(self._hash, line, block.path, number, seq)
            if follows and not self._suspect:
                self._seq, self._hash = seq, stored
            else:
                self._examine(_Line(block.path, number, Head(seq, stored), b""), unhashed, key, follows)
            if seq == wanted_seq:
                self._check_head(stored, block.path, number)
            if line.startswith((_PRUNED, NOTE_START)):
                if through := _THROUGH.search(line):
                    self._pruned_through = max(self._pruned_through, int(through[1]))
                self._erasures.read_note(line, seq)

    def _check_erasures(self) -> None:
        for line in self._erasures.unlisted.values():
            self._report(ChainProblem("not_erased", str(line.file), line.number, line.seq, line.seq))
        listed, head = self._erasures.listed.values(), self._wanted.seq if self._wanted else 0
        for line in [line for line, note in listed if line.seq <= head < note][-1:]:
            self._report(ChainProblem("erased_since", str(line.file), line.number, line.seq, line.seq))
        self._result.erased, self._result.erased_at = len(listed), sorted({line.time for line, _ in listed})

    def _check_head(self, stored: bytes, file: Path, number: int) -> None:
        self._wanted_seen = True
        if self._wanted and stored != self._wanted.hash:
            self._report(ChainProblem("rewritten", str(file), number, self._wanted.seq, self._wanted.seq))

    def _examine(self, line: _Line, unhashed: bytes, key: bytes | None, follows: bool) -> None:
        seq, stored = line.head
        if self._result.records == 1 and not self._after and (previous := _PREVIOUS.match(unhashed)) and seq > 1:
            self._start_late(line, previous[1])
            follows = self._chain.digest(self._hash, unhashed) == stored
        if key != self._chain.key_id:
            self._wrong_key(line, key)
        elif follows:
            if self._suspect:
                self._report_line(self._suspect, "inserted")
            self._accept(line)
        else:
            suspect = self._suspect
            self._classify_suspect()
            hashes = (suspect.head.hash, suspect.recomputed) if suspect and seq == suspect.head.seq + 1 else ()
            if any(self._chain.digest(previous_hash, unhashed) == stored for previous_hash in hashes):
                self._accept(line)
            else:
                self._suspect = line._replace(recomputed=self._chain.digest(self._hash, unhashed))

    def _start_late(self, line: _Line, previous: bytes) -> None:
        self._result.first = line.head.seq
        self._seq, self._hash = line.head.seq - 1, previous
        self._late_start = ChainProblem("removed", str(line.file), line.number, 1, self._seq)
        if self._wanted and self._wanted.seq == self._seq:
            self._check_head(previous, line.file, line.number)

    def _wrong_key(self, line: _Line, key: bytes | None) -> None:
        if self._chain.key_id is None:
            raise AuditError(f"{line.file}:{line.number}: the record is chained under a key; set {KEY_VARIABLE} to it")
        self._classify_suspect()
        kind, problems = "other_key" if key else "unkeyed", self._result.problems
        if problems and problems[-1].kind == kind and problems[-1].last + 1 == line.head.seq:
            problems[-1].last += 1
        else:
            self._report_line(line, kind)
        self._accept(line)

    def _classify_suspect(self) -> None:
        """Classify the suspect record. The chain continues from it, so the fault is in it or just before it."""
        if (line := self._suspect) is None:
            return
        seq, highest = line.head.seq, max(self._highest, self._seq)
        if seq == self._seq + 1:
            self._report_line(line, "edited")
        elif seq <= highest:
            self._report_line(line, "inserted")
        elif seq > highest + 1:
            self._report(ChainProblem("removed", str(line.file), line.number, highest + 1, seq - 1))
        self._accept(line)

    def _accept(self, line: _Line) -> None:
        self._highest = max(self._highest, self._seq)
        self._seq, self._hash = line.head
        self._suspect = None

    def _report_line(self, line: _Line, kind: str) -> None:
        self._report(ChainProblem(kind, str(line.file), line.number, line.head.seq, line.head.seq))

    def _report(self, problem: ChainProblem) -> None:
        if len(self._result.problems) < MAX_PROBLEMS:
            self._result.problems.append(problem)
        else:
            self._result.unlisted_problems += 1

    def finish(self, log: Path, may_start_late: bool) -> VerifyResult:
        self._classify_suspect()
        self._check_erasures()
        result = self._result
        result.head = Head(self._seq, self._hash)
        if self._late_start and not may_start_late and self._pruned_through < self._late_start.last:
            self._late_start.first = self._pruned_through + 1
            result.problems.insert(0, self._late_start)
        highest = max(self._highest, self._seq)
        if self._wanted and self._wanted.seq > highest:
            self._report(ChainProblem("cut", str(log), 0, highest + 1, self._wanted.seq))
        elif self._wanted and not self._wanted_seen:
            self._report(ChainProblem("head_gone", str(log), 0, self._wanted.seq, self._wanted.seq))
        elif not result.records and self._skipped < self._after:
            self._report(ChainProblem("cut", str(log), 0, self._skipped + 1, self._after))
        elif not (result.records or self._skipped or result.problems):
            self._report(ChainProblem("empty", str(log), 0))
        result.problems = _with_moves(result.problems)
        return result


def _with_moves(problems: list[ChainProblem]) -> list[ChainProblem]:
    """Report records that are missing in one place and inserted in another as reordered."""
    gaps = [problem for problem in problems if problem.kind == "removed"]
    for stray in [problem for problem in problems if problem.kind == "inserted"]:
        for gap in gaps:
            if gap.first == stray.first:
                stray.kind, stray.last = "reordered", gap.last
                gaps.remove(gap)
                problems = [problem for problem in problems if problem is not gap]
                break
    return problems
