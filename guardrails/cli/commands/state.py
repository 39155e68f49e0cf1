"""See and reset what guards remember, and answer open questions.

examples:
  guardrails state show
  guardrails state reset support/refunded u1
  guardrails state reset support/refunded --all --state redis://localhost:6379/0
  guardrails state questions --json
  guardrails state approve 5f0c... --policy policies/ --by ann

`approve` and `deny` close the question and print the final decision. They do not run the tool.
"""

import argparse
import getpass
import json
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Any

from guardrails.audit import AuditLog
from guardrails.cli import FINE, FOUND_PROBLEM, CommandError
from guardrails.engine.approvals.notes import is_note
from guardrails.engine.guard import Guard
from guardrails.engine.storage import STATE_FILE
from guardrails.home import home_path
from guardrails.state import Entry, Question, StateManager, open_store
from guardrails.state.format.encoding import decode, encode
from guardrails.state.stores.sqlite import SqliteStore
from guardrails.terminal import counted, printable

SHOWN_ITEMS = 5


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, summary: str, logs: bool = False, **defaults: Any) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.add_argument("--state", metavar="LOCATION", help="a file or Redis URL (default: .guardrails/state.db)")
        if logs:
            command.add_argument("--audit", metavar="FILE", help="the log (default: .guardrails/decisions.jsonl)")
        command.add_argument("--json", action="store_true", help="print JSON")
        command.set_defaults(**defaults)
        return command

    show = action("show", "list each tracker's keys and values", act=_show)
    show.add_argument("tracker", nargs="?", metavar="TRACKER", help="only this one, as POLICY/NAME")

    reset = action("reset", "forget one key of a tracker, or all of them", logs=True, act=_reset)
    reset.add_argument("tracker", metavar="TRACKER", help="as POLICY/NAME")
    reset.add_argument("key", nargs="?", metavar="KEY", help="as `show` prints it")
    reset.add_argument("--all", action="store_true", help="every key; the tracker's `type` and `per` may then change")

    action("questions", "list the calls that wait for an answer", act=_questions)

    for name, approved in (("approve", True), ("deny", False)):
        answer = action(
            name, f"{name} a question and print the final decision", logs=True, act=_answer, approved=approved
        )
        answer.add_argument("question", metavar="ID", help="as `questions` prints it")
        answer.add_argument("--policy", action="append", required=True, help="file, folder or pack:NAME; may repeat")
        answer.add_argument("--by", metavar="NAME", help="who answers, for the log (default: your user name)")


def run(options: argparse.Namespace) -> int:
    store = open_store(home_path() / STATE_FILE if options.state is None else options.state)
    if isinstance(store, SqliteStore) and not store.path.exists():
        raise CommandError(f"there is no state at `{store.path}`; run this where the agent runs, or pass --state")
    with closing(store):
        return int(options.act(StateManager(store), options))


def _show(manager: StateManager, options: argparse.Namespace) -> int:
    entries = manager.entries(options.tracker)
    if options.json:
        print(encode([entry._asdict() for entry in entries]))
    elif entries:
        rows = [(entry.tracker, entry.type, _shown(entry.key), _summary(entry)) for entry in entries]
        _print_table([("TRACKER", "TYPE", "KEY", "VALUE"), *rows])
    else:
        print(_nothing_stored(manager, options.tracker))
    return FINE


def _reset(manager: StateManager, options: argparse.Namespace) -> int:
    if options.all == (options.key is not None):
        raise CommandError("give either a KEY or --all")
    with closing(AuditLog() if options.audit is None else AuditLog(options.audit)) as log:
        fields = {} if options.all else {"key": options.key}
        log.note("state_reset", "", manager.clock(), tracker=options.tracker, **fields)
    count = manager.reset(options.tracker) if options.all else manager.reset(options.tracker, options.key)
    if not count and not options.all:
        with suppress(ValueError, TypeError, ArithmeticError):  # keys that are not strings are shown as JSON
            count = manager.reset(options.tracker, decode(options.key))
    if options.json:
        print(encode({"tracker": options.tracker, "reset": count}))
    elif count:
        print(printable(f"reset {counted(count, 'key')} of `{options.tracker}`"))
    elif manager.entries(options.tracker):
        print(printable(f"`{options.tracker}` has no key `{options.key}`"))
    else:
        print(_nothing_stored(manager, options.tracker))
    return FINE if count else FOUND_PROBLEM


def _questions(manager: StateManager, options: argparse.Namespace) -> int:
    questions = [question for question in manager.questions() if not is_note(question)]
    if options.json:
        print(encode([vars(question) for question in questions]))
    else:
        print("\n\n".join(map(_described, questions)) or "no open questions")
    return FINE


def _answer(manager: StateManager, options: argparse.Namespace) -> int:
    places = {name: place for name in ("state", "audit") if (place := getattr(options, name)) is not None}
    was_open = manager.transact(lambda transaction: transaction.peek_question(options.question)) is not None
    with closing(Guard.load(*options.policy, **places)) as guard:
        decision = guard.resolve(options.question, approved=options.approved, by=options.by or getpass.getuser())
    if options.json:
        print(encode({name: getattr(decision, name) for name in ("id", "effect", "reason", "rules", "tool", "args")}))
    elif decision.response is None:
        print(printable(f"{decision.effect}: {decision.tool} {_as_json(decision.args)}"))
    else:
        print(printable(f"{decision.effect}: {decision.reason}"))
    return FINE if was_open and options.approved == (decision.response is None) else FOUND_PROBLEM


def _nothing_stored(manager: StateManager, tracker: str | None) -> str:
    if tracker is None:
        return "nothing is stored"
    others = ", ".join(f"`{name}`" for name in sorted({entry.tracker for entry in manager.entries()}))
    return printable(f"nothing is stored for `{tracker}`" + (f"; there are values for {others}" if others else ""))


def _described(question: Question) -> str:
    fields = {
        "tool": question.tool,
        "args": _as_json(question.args),
        "reason": question.reason,
        "rules": ", ".join(question.rules),
        "session": _shown(question.session),
        "context": _as_json(question.context),
        "expires": datetime.fromtimestamp(question.expires, UTC).isoformat(timespec="seconds"),
    }
    return "\n".join(map(printable, [question.id, *(f"  {name:<8} {text}" for name, text in fields.items())]))


def _summary(entry: Entry) -> str:
    if entry.type == "text":
        return counted(len(entry.value), "passage")
    if entry.type == "set" and len(entry.value) > SHOWN_ITEMS:
        return f"{_as_json(entry.value[:SHOWN_ITEMS])} and {len(entry.value) - SHOWN_ITEMS:,} more"
    return _as_json(entry.value)


def _shown(key: Any) -> str:
    return key if isinstance(key, str) and key.isprintable() and key == key.strip() else encode(key)


def _as_json(value: Any) -> str:
    return json.dumps(json.loads(encode(value)), ensure_ascii=False)


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
