"""The actions of `guardrails state` that list and answer questions."""

import argparse
import getpass
import json
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from guardrails.cli import FINE, FOUND_PROBLEM
from guardrails.engine.approvals.notes import is_note
from guardrails.guard import Guard
from guardrails.state import Question, StateManager
from guardrails.state.format.encoding import encode
from guardrails.terminal import printable


def add_actions(action: Callable[..., argparse.ArgumentParser]) -> None:
    action("questions", "list the calls that wait for an answer", act=_questions)

    for name, approved in (("approve", True), ("deny", False)):
        answer = action(
            name, f"{name} a question and print the final decision", logs=True, act=_answer, approved=approved
        )
        answer.add_argument("question", metavar="ID", help="as `questions` prints it")
        answer.add_argument("--policy", action="append", required=True, help="file, folder or pack:NAME; may repeat")
        answer.add_argument("--by", metavar="NAME", help="who answers, for the log (default: your user name)")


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
        print(printable(f"{decision.effect}: {decision.tool} {json_text(decision.args)}"))
    else:
        print(printable(f"{decision.effect}: {decision.reason}"))
    return FINE if was_open and options.approved == (decision.response is None) else FOUND_PROBLEM


def _described(question: Question) -> str:
    fields = {
        "tool": question.tool,
        "args": json_text(question.args),
        "reason": question.reason,
        "rules": ", ".join(question.rules),
        "session": shown_key(question.session),
        "context": json_text(question.context),
        "expires": datetime.fromtimestamp(question.expires, UTC).isoformat(timespec="seconds"),
    }
    return "\n".join(map(printable, [question.id, *(f"  {name:<8} {text}" for name, text in fields.items())]))


def shown_key(key: Any) -> str:
    return key if isinstance(key, str) and key.isprintable() and key == key.strip() else encode(key)


def json_text(value: Any) -> str:
    return json.dumps(json.loads(encode(value)), ensure_ascii=False)
