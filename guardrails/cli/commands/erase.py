"""Remove one person's data from the state store and the log. Guards may keep running.

examples:
  guardrails erase --user u17 --dry-run
  guardrails erase --user u17 --user ann@example.com
  guardrails erase --user u17 --state redis://localhost:6379/0 --audit web1.jsonl --audit web2.jsonl

Their own budgets start again; shared ones do not change. If it is interrupted, run it again. It exits with 1 if it
finds nothing of theirs.
"""

import argparse
import json
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from guardrails.audit.chain import Chain, key_from_environment
from guardrails.audit.layout import DEFAULT_NAME, live_name, rotated_files, salt_file
from guardrails.audit.log_file import HAS_FLOCK
from guardrails.audit.masking.pseudonyms import SHARED_SALT, split_salts
from guardrails.audit.read.blocks import log_paths
from guardrails.audit.read.verify import verify
from guardrails.cli import FINE, FOUND_PROBLEM, CommandError
from guardrails.engine.erasure.log import LogErasure, one_at_a_time
from guardrails.engine.erasure.person import Person
from guardrails.engine.erasure.state import StateErasure, empty_write_ahead_log
from guardrails.engine.storage import STATE_FILE
from guardrails.home import home_path
from guardrails.state import StateManager, Store, open_store
from guardrails.state.format import records
from guardrails.state.stores.sqlite import SqliteStore
from guardrails.terminal import counted, printable

NEVER_REACHED = (
    "traces, and reports or exports of the log",
    "records that were sent to a stream, a logger or OpenTelemetry, and questions sent to a webhook",
    "backups, and a database server's own journal and replicas",
    "the agent framework's own conversations",
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--user", metavar="ID", action="append", required=True, help="their id or address; repeat it for each")
    add("--state", metavar="LOCATION", help="a file or a URL (default: .guardrails/state.db)")
    add("--audit", metavar="FILE", action="append", help="a log; repeatable (default: .guardrails/decisions.jsonl)")
    add("--head", metavar="HEAD", action="append", help="for each log, in order: a head that it must verify against")
    add("--dry-run", action="store_true", help="say what would be erased, and change nothing")
    add("--json", action="store_true", help="print JSON")


def run(options: argparse.Namespace) -> int:
    ids, left, now = [each.strip() for each in options.user], list[str](), time.time()
    if not all(ids):
        raise CommandError("--user is empty")
    with ExitStack() as stack:
        logs, store = _logs(options, left), _store(options, left)
        if store is None and not logs:
            raise CommandError(f"{'; '.join(left)}. Run this where the agent runs, or pass --state and --audit")
        manager = None if store is None else StateManager(stack.enter_context(closing(store)))
        for folder in sorted({log.parent for log in logs}):
            stack.enter_context(one_at_a_time(folder))
        _check_heads(logs, options.head)
        person = Person(ids, _secrets(logs, manager))
        state = None if manager is None else StateErasure(manager, person)
        erasures = [LogErasure(log, person, Chain(key_from_environment())) for log in logs]
        if state:
            state.plan()
        for erasure in erasures:
            erasure.plan(now)
        if not options.dry_run:
            if state:  # first, since only the logs may know which sessions were theirs
                state.apply()
            if isinstance(store, SqliteStore) and not empty_write_ahead_log(store.path):
                left.append(f"`{store.path}-wal` was busy, and may hold old values; run this again")
            for erasure in erasures:
                erasure.apply(now)
    result = _result(state, erasures, left) | {"dry_run": options.dry_run}
    print(json.dumps(result, indent=2) if options.json else "\n".join(map(printable, _lines(result))))
    return FINE if result["found"] else FOUND_PROBLEM


def _logs(options: argparse.Namespace, left: list[str]) -> list[Path]:
    default = home_path() / DEFAULT_NAME
    if not (options.audit or default.exists() or (default.parent.is_dir() and rotated_files(default))):
        left.append(f"there is no log at `{default}`")
        return []
    if not HAS_FLOCK:
        raise CommandError("erasing from a log needs `flock`, which this system lacks")
    return list(dict.fromkeys(live_name(path).resolve() for path in log_paths(options.audit or ())))


def _store(options: argparse.Namespace, left: list[str]) -> Store | None:
    store = open_store(home_path() / STATE_FILE if options.state is None else options.state)
    if not isinstance(store, SqliteStore) or store.path.exists():
        return store
    if options.state is not None:
        raise CommandError(f"there is no state at `{store.path}`")
    left.append(f"there is no state at `{store.path}`")
    return None


def _check_heads(logs: list[Path], heads: list[str] | None) -> None:
    if heads and len(heads) != len(logs):
        raise CommandError("give one --head for each log")
    for log, head in zip(logs, heads or (), strict=False):
        if problems := verify(log, head=head).problems:
            raise CommandError(f"nothing was erased, since `{log}` does not verify: {problems[0].message}")


def _secrets(logs: list[Path], manager: StateManager | None) -> list[bytes]:
    files = [salt_file(log) for log in logs]
    secrets = [key_from_environment(), *(s for file in files if file.is_file() for s in split_salts(file.read_bytes()))]
    if manager and manager.store.scan(records.SECRETS + SHARED_SALT):
        secrets.append(manager.shared_secret(SHARED_SALT))
    return secrets


def _result(state: StateErasure | None, logs: list[LogErasure], left: list[str]) -> dict[str, Any]:
    names = [name for name, _ in state.keys] if state else []
    questions, answers = (len(state.questions), len(state.answers)) if state else (0, 0)
    tables = len(state.placeholder_tables) if state else 0
    return {
        "found": bool(names or tables or questions or answers or any(log.edits for log in logs)),
        "trackers": {name: names.count(name) for name in sorted(set(names))},
        "questions": questions,
        "answers": answers,
        "placeholder_tables": tables,
        "logs": [{"log": str(log.log), "records": len(log.edits), "head": log.head and str(log.head)} for log in logs],
        "left": [*left, *(state.left if state else ()), *(each for log in logs for each in log.left)],
        "never_reached": NEVER_REACHED,
    }


def _lines(result: dict[str, Any]) -> list[str]:
    done = [f"{counted(count, 'key')} of `{name}`" for name, count in result["trackers"].items()]
    done += [counted(result[f"{noun}s"], noun) for noun in ("question", "answer") if result[f"{noun}s"]]
    if tables := result["placeholder_tables"]:
        done.append(f"the placeholders of {counted(tables, 'session')}")
    logs = [log for log in result["logs"] if log["records"]]
    done += [f"the personal fields of {counted(log['records'], 'record')} in `{log['log']}`" for log in logs]
    sections = {
        "would erase:" if result["dry_run"] else "erased:": done or ["nothing: no data of this user was found"],
        "keep each new head in place of older ones:": [f"{log['head']}  {log['log']}" for log in logs if log["head"]],
        "left:": result["left"],
        "never reached by this command:": result["never_reached"],
    }
    return [line for title, items in sections.items() if items for line in (title, *(f"  {each}" for each in items))]
