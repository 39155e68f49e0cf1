"""See and reset what guards remember, and answer open questions.

examples:
  guardrails state show
  guardrails state reset support/refunded u1
  guardrails state reset support/refunded --all --state redis://localhost:6379/0
  guardrails state accept
  guardrails state questions --json
  guardrails state approve 5f0c... --policy policies/ --by ann

`approve` and `deny` never run the tool. If a paused run is waiting on the question, they record the answer, and that
run makes the call when it is resumed. Otherwise they print the final decision.
"""

import argparse
import json
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from guardrails.audit import AuditLog
from guardrails.cli import FINE, FOUND_PROBLEM, CommandError
from guardrails.cli.commands.state_questions import add_actions, json_text, shown_key
from guardrails.cli.options import add_kinds, own_kinds
from guardrails.engine.storage import STATE_FILE
from guardrails.home import home_path
from guardrails.sensitive import KINDS, Kind, redact
from guardrails.sensitive.kinds import by_name
from guardrails.state import Entry, StateManager, open_store
from guardrails.state.format.encoding import decode, encode
from guardrails.state.stores.sqlite import SqliteStore
from guardrails.terminal import counted, printable

SHOWN_ITEMS = 5


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, summary: str, logs: bool = False, **defaults: Any) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.add_argument("--state", metavar="LOCATION", help="a file or a URL (default: .guardrails/state.db)")
        if logs:
            command.add_argument("--audit", metavar="FILE", help="the log (default: .guardrails/decisions.jsonl)")
        command.add_argument("--json", action="store_true", help="print JSON")
        add_kinds(command)
        command.set_defaults(**defaults)
        return command

    show = action("show", "list each tracker's keys and values", act=_show)
    show.add_argument("tracker", nargs="?", metavar="TRACKER", help="only this one, as POLICY/NAME")

    reset = action("reset", "forget one key of a tracker, or all of them", logs=True, act=_reset)
    reset.add_argument("tracker", metavar="TRACKER", help="as POLICY/NAME")
    reset.add_argument("key", nargs="?", metavar="KEY", help="as `show` prints it, or the real key if that is masked")
    reset.add_argument("--all", action="store_true", help="every key; the tracker's `type` and `per` may then change")

    action("accept", "let running guards go on with a store that was emptied or replaced", logs=True, act=_accept)

    add_actions(action)


def run(options: argparse.Namespace) -> int:
    store = open_store(home_path() / STATE_FILE if options.state is None else options.state)
    if isinstance(store, SqliteStore) and not store.path.exists() and options.act is not _accept:
        raise CommandError(f"there is no state at `{store.path}`; run this where the agent runs, or pass --state")
    with closing(store):
        return int(options.act(StateManager(store, kinds=tuple(by_name(own_kinds(options)).values())), options))


def _show(manager: StateManager, options: argparse.Namespace) -> int:
    entries = [_masked(entry, manager.kinds) for entry in manager.entries(options.tracker)]
    if options.json:
        print(encode([entry._asdict() for entry in entries]))
    elif entries:
        rows = [(entry.tracker, entry.type, shown_key(entry.key), _summary(entry)) for entry in entries]
        _print_table([("TRACKER", "TYPE", "KEY", "VALUE"), *rows])
    else:
        print(_nothing_stored(manager, options.tracker))
    return FINE


def _masked(entry: Entry, own: Sequence[Kind]) -> Entry:
    """Mask each part as the log would. JSON comes first, since the detectors do not take dates and decimals."""
    kinds: list[str | Kind] = [*KINDS, *own]
    key, value = (decode(json.dumps(redact(json.loads(encode(part)), kinds))) for part in (entry.key, entry.value))
    return entry._replace(key=key, value=value if isinstance(entry.value, list) else entry.value)


def _note(manager: StateManager, options: argparse.Namespace, kind: str, **fields: Any) -> None:
    with closing(AuditLog() if options.audit is None else AuditLog(options.audit)) as log:
        log.add_kinds(manager.kinds)
        log.note(kind, "", manager.clock(), **fields)


def _accept(manager: StateManager, options: argparse.Namespace) -> int:
    place = manager.store.place
    _note(manager, options, "state_accepted", store=place)
    manager.identity.accept()
    print(encode({"accepted": place}) if options.json else printable(f"running guards now accept `{place}`"))
    return FINE


def _reset(manager: StateManager, options: argparse.Namespace) -> int:
    if options.all == (options.key is not None):
        raise CommandError("give either a KEY or --all")
    _note(manager, options, "state_reset", tracker=options.tracker, **({} if options.all else {"key": options.key}))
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


def _nothing_stored(manager: StateManager, tracker: str | None) -> str:
    if tracker is None:
        return "nothing is stored"
    others = ", ".join(f"`{name}`" for name in sorted({entry.tracker for entry in manager.entries()}))
    return printable(f"nothing is stored for `{tracker}`" + (f"; there are values for {others}" if others else ""))


def _summary(entry: Entry) -> str:
    if entry.type in ("text", "phrases"):
        return counted(len(entry.value), "passage")
    if entry.type == "set" and len(entry.value) > SHOWN_ITEMS:
        return f"{json_text(entry.value[:SHOWN_ITEMS])} and {len(entry.value) - SHOWN_ITEMS:,} more"
    return json_text(entry.value)


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
