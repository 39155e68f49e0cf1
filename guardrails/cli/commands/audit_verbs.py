"""What each verb of `guardrails audit` does."""

import os
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Self, TextIO, cast

from guardrails.audit.chain import KEY_VARIABLE
from guardrails.audit.layout import LINE_START
from guardrails.audit.masking.pseudonyms import SHARED_SALT
from guardrails.audit.read.blocks import log_paths
from guardrails.audit.read.filters import Secrets, selector
from guardrails.audit.read.query import query as run_query
from guardrails.audit.read.stats import EFFECTS, count
from guardrails.audit.read.tail import Follower, follow, latest
from guardrails.audit.read.verify import VerifyResult
from guardrails.audit.read.verify import verify as verify_chain
from guardrails.audit.reading import Record, records
from guardrails.audit.render import csv_export
from guardrails.audit.render.descriptions import as_json
from guardrails.audit.render.report import write_report
from guardrails.audit.render.table import RecordTable, print_columns, styled
from guardrails.audit.render.trace_tree import Traces
from guardrails.cli import FINE, FOUND_PROBLEM, CommandError
from guardrails.cli.progress import ProgressLine
from guardrails.home import user_path
from guardrails.terminal import counted, printable

MAX_WARNINGS = 10
MAX_TABLE_ROWS = 1_000
_FILTERS = ("tool", "effect", "rule", "hook", "session", "user", "id", "since", "until")


class _LogReader:
    """Reads the selected logs through the filters. A damaged line is skipped with a warning and sets exit code 1."""

    def __init__(self, options: Namespace, streams_to_stdout: bool = False) -> None:
        self.logs = log_paths(options.logs)
        self.filters = {name: getattr(options, name) for name in _FILTERS if getattr(options, name)}
        self.secrets = Secrets(self.logs, _shared_salt(options.state), self.warn)
        self.selects = selector(self.secrets, **self.filters)
        self.progress = ProgressLine("reading", enabled=not (streams_to_stdout and sys.stdout.isatty()))
        self._damaged = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.progress.erase()
        if self._damaged > MAX_WARNINGS:
            print(f"warning: {self._damaged - MAX_WARNINGS} more lines were skipped", file=sys.stderr)

    def all(self) -> Iterator[Record]:
        return records(*self.logs, progress=self.progress, on_damage=self.warn)

    def decisions(self) -> Iterator[Record]:
        decisions = (record for record in self.all() if record["kind"] == "decision")
        return filter(self.selects, decisions) if self.selects else decisions

    def warn(self, problem: str) -> None:
        self._damaged += 1
        if self._damaged <= MAX_WARNINGS:
            self.progress.erase()
            print(f"warning: {printable(problem)}", file=sys.stderr)

    @property
    def exit_code(self) -> int:
        return FOUND_PROBLEM if self._damaged else FINE


def _shared_salt(place: str | None) -> bytes | None:
    if place is None:
        return None
    from guardrails.state import StateManager, open_store
    from guardrails.state.format.records import SECRETS

    if "://" not in place and not user_path(place).is_file():
        raise CommandError(f"there is no state store at `{place}`")
    with closing(open_store(place)) as store:
        has_salt = any(store.read([SECRETS + SHARED_SALT]).values())  # a reader must not create one
        return StateManager(store).shared_secret(SHARED_SALT) if has_salt else None


def show(options: Namespace) -> int:
    with _LogReader(options, streams_to_stdout=not options.last) as reader:

        def wanted(record: Record) -> bool:
            return (options.notes or record["kind"] == "decision") and (not reader.selects or reader.selects(record))

        def backlog() -> Iterable[Record]:
            if options.last:
                return latest(reader.logs, options.last, wanted, reader.warn, reader.progress)
            return filter(wanted, reader.all())

        if not options.follow:
            _print_records(backlog(), (), options)
            return reader.exit_code
        with ExitStack() as stack:
            followers = [stack.enter_context(closing(Follower(log, reader.warn))) for log in reader.logs]
            _print_records(backlog(), filter(wanted, follow(followers)), options)
    return FINE


def _print_records(backlog: Iterable[Record], new_records: Iterable[Record], options: Namespace) -> None:
    rest = iter(backlog)
    sample = list(islice(rest, MAX_TABLE_ROWS))
    if not (sample or options.json or options.follow):
        print("no decisions found")
        return
    emit = (lambda record: print(as_json(record))) if options.json else RecordTable(sample, sys.stdout).print
    latest_ids = deque[str](maxlen=100_000)
    for record in chain(sample, rest):
        emit(record)
        latest_ids.append(record["id"])
    printed = set(latest_ids)
    sys.stdout.flush()
    for record in new_records:
        # Skip records written while the backlog was being read: they were already printed.
        if record["id"] not in printed:
            emit(record)
            sys.stdout.flush()


def verify(options: Namespace) -> int:
    head, after = (None if given is None else " ".join(given) for given in (options.head, options.after))
    with ProgressLine("verifying") as progress:
        result = verify_chain(*options.logs, head=head, after=after, progress=progress)
    if options.json:
        print(as_json(result.as_dict(), indent=True))
    else:
        _print_verification(result, options)
    return FOUND_PROBLEM if result.problems else FINE


def _print_verification(result: VerifyResult, options: Namespace) -> None:
    for problem in result.problems:
        print(printable(f"{problem.file}{f':{problem.line}' if problem.line else ''}: {problem.message}"))
    if result.problems:
        total = len(result.problems) + result.unlisted_problems
        print(
            styled("failed:", "deny", sys.stdout),
            f"{counted(total, 'problem')} in {counted(result.records, 'record')}",
        )
        return
    under = "under the key" if result.keyed else "without a key"
    chains = f" in {len(result.heads):,} chains" if len(result.heads) > 1 else ""
    print(styled("intact:", "allow", sys.stdout), f"{counted(result.records, 'record')}{chains}, chained {under}")
    for head in result.heads:
        print(f"head: {head}")
    if result.other_lines:
        print(f"note: passed over {counted(result.other_lines, 'other line')}")
    if result.late_starts:
        print(f"note: the earliest records of {counted(result.late_starts, 'chain')} were not checked")
    if result.first > 1:
        print(f"note: checked from record {result.first} on")
    if result.erased:
        times = result.erased_at
        when = f"at {times[0]}" if len(times) == 1 else f"from {times[0]} to {times[-1]}"
        print(f"note: personal fields were erased from {counted(result.erased, 'record')}, {when}")
    if result.torn:
        print("note: the last line is unfinished; its decision was never returned, and the next writer drops it")
    if options.head is None:
        risk = "a cut tail" if result.keyed else f"a cut tail or, with no {KEY_VARIABLE}, a rewritten chain"
        print(f"note: keep the head elsewhere; only `--head` detects {'a missing writer, ' if chains else ''}{risk}")


def stats(options: Namespace) -> int:
    with _LogReader(options) as reader:
        figures = count(reader.all(), reader.selects)
    if options.json:
        print(as_json(figures, indent=True))
    elif figures["decisions"]:
        _print_stats(figures)
    else:
        print("no decisions found")
    return reader.exit_code


def _print_stats(figures: dict[str, Any]) -> None:
    first, last = (figures[end][:19].replace("T", " ") for end in ("first", "last"))
    print(f"{counted(figures['decisions'], 'decision')} from {first} to {last} UTC")
    print(", ".join(f"{number:,} {effect}" for effect, number in figures["effects"].items()))
    if any(figures["answers"].values()):
        print("questions: {approved:,} approved, {declined:,} declined".format(**figures["answers"]))
    counts = ("total", *EFFECTS)
    for title, group in (("HOOK", "hooks"), ("TOOL CALLED", "tools"), ("RULE", "rules"), ("SHADOW RULE", "shadow")):
        rows = [[row["name"], *(row[column] for column in counts)] for row in figures[group]]
        _print_section([title, *map(str.upper, counts)], rows)
    errors = [[error["rule"], error["total"], error["cause"]] for error in figures["errors"]]
    _print_section(["EVALUATION ERRORS", "TOTAL", "CAUSE"], errors)
    _print_section(["NEVER MATCHED"], [[rule] for rule in figures["never_matched"]])
    if unknown := figures["policies_without_rule_list"]:
        sets = counted(len(unknown), "policy set")
        print(f"\nnote: the log has no rule list for {sets}; unused rules may be missing")


def _print_section(header: list[str], rows: list[list[Any]]) -> None:
    if rows:
        print()
        print_columns(header, rows, sys.stdout)


def query(options: Namespace) -> int:
    with _LogReader(options) as reader, run_query(reader.decisions(), options.sql) as (columns, rows):
        if options.json:
            for row in rows:
                print(as_json(dict(zip(columns, row, strict=True))))
        elif options.csv:
            csv_export.write_csv(columns, rows, sys.stdout)
        else:
            print_columns(columns, islice(rows, MAX_TABLE_ROWS), sys.stdout)
            if next(rows, None):
                print(f"note: only the first {MAX_TABLE_ROWS:,} rows are shown; --csv or --json gives them all")
    return reader.exit_code


def export(options: Namespace) -> int:
    with _LogReader(options, streams_to_stdout=options.output is None) as reader:
        if options.output is None:
            csv_export.export(reader.decisions(), sys.stdout)
            return reader.exit_code
        with _output(options.output, inputs=map(str, reader.logs)) as out:
            number = csv_export.export(reader.decisions(), out)
    print(f"wrote {counted(number, 'decision')} to {printable(options.output)}")
    return reader.exit_code


def report(options: Namespace) -> int:
    with (
        _LogReader(options) as reader,
        _output(options.output, inputs=[*options.traces, *map(str, reader.logs)]) as out,
    ):
        traces, head = Traces(options.traces, reader.warn), options.head and " ".join(options.head)
        with ProgressLine("verifying") as progress:
            number = write_report(
                out, reader.logs, reader.all(), reader.filters, reader.secrets, traces, head=head, progress=progress
            )
    print(f"wrote a report on {counted(number, 'decision')} to {printable(options.output)}")
    return reader.exit_code


@contextmanager
def _output(name: str, inputs: Iterable[str] = ()) -> Iterator[TextIO]:
    """Write a private file atomically, through a temporary one. It refuses to overwrite a log."""
    path = user_path(name).resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise CommandError(f"cannot write `{name}`: give the name of a file in a folder that exists")
    if path.exists():
        with path.open("rb") as existing:
            if LINE_START in existing.read(64) or any(path == Path(each).resolve() for each in inputs):
                raise CommandError(f"`{name}` is a log, and is not overwritten")
    with NamedTemporaryFile("w", encoding="utf-8", newline="", dir=path.parent, suffix=".tmp", delete=False) as out:
        try:
            yield cast("TextIO", out.file)
            out.flush()
        except BaseException:
            os.unlink(out.name)
            raise
    os.replace(out.name, path)
