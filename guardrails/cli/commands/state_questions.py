"""The actions of `guardrails state` that list and answer questions."""

import argparse
import getpass
import json
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, get_args

from guardrails.audit import AuditLog
from guardrails.cli import FINE, FOUND_PROBLEM, CommandError
from guardrails.engine.approvals import question_store
from guardrails.engine.approvals.workflow import Approvals
from guardrails.engine.core import statuses
from guardrails.engine.decide.plans import RuleIndex
from guardrails.engine.decide.runner import DecisionRunner, QuestionSettings
from guardrails.engine.hooks import Reply
from guardrails.events import Cause, Effect
from guardrails.policy.loader import load_policies
from guardrails.state import Question, StateManager
from guardrails.state.format.encoding import encode
from guardrails.state.question import Status
from guardrails.terminal import counted, printable


def add_actions(action: Callable[..., argparse.ArgumentParser]) -> None:
    listing = action("questions", "list the calls that wait for an answer", act=_questions)
    listing.add_argument("--status", choices=[*get_args(Status), "all"], default="open", help="default: open")

    for name, approved in (("approve", True), ("deny", False)):
        answer = action(name, f"{name} a question", logs=True, act=_answer, approved=approved)
        answer.add_argument("question", metavar="ID", help="as `questions` prints it")
        answer.add_argument("--policy", action="append", required=True, help="file, folder or pack:NAME; may repeat")
        answer.add_argument("--by", metavar="NAME", help="who answers (default: your user name)")
        answer.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="more for `approvers.when` to read, such as role=manager; may repeat",
        )
        answer.add_argument("--note", metavar="TEXT", help="for the model and the log")


def _questions(manager: StateManager, options: argparse.Namespace) -> int:
    questions = question_store.with_status(manager, statuses(None if options.status == "all" else options.status))
    if options.json:
        print(encode([question.to_dict() for question in questions]))
    else:
        print("\n\n".join(map(_described, questions)) or f"no {options.status} questions".replace("all ", ""))
    return FINE


def _answer(manager: StateManager, options: argparse.Namespace) -> int:
    if malformed := [each for each in options.set if "=" not in each]:
        raise CommandError(f"--set takes KEY=VALUE, not `{malformed[0]}`")
    by = dict(each.split("=", 1) for each in options.set) | {"id": options.by or getpass.getuser()}
    question = manager.transact(lambda transaction: question_store.find(transaction, options.question))
    is_paused = question is not None and question_store.has_paused_run(manager, question)
    # The run that is waiting will judge the call again, with its own tool schemas and functions.
    policies = load_policies(options.policy, check=not is_paused, kinds=manager.kinds)
    with closing(AuditLog() if options.audit is None else AuditLog(options.audit)) as log:
        log.add_kinds(manager.kinds)
        runner = DecisionRunner(RuleIndex(policies), manager, log, QuestionSettings())
        decision = Approvals(runner).decide(Reply(options.question, options.approved, by, options.note))
    is_recorded = decision.effect is Effect.ASK and decision.id == options.question
    if options.json:
        print(
            encode(
                {name: getattr(decision, name) for name in ("id", "effect", "cause", "reason", "rules", "tool", "args")}
                | {"recorded": is_recorded}
            )
        )
    elif is_recorded and question and decision.reason == question.reason:
        print("the answer is recorded; the question needs more approvals")
    elif is_recorded:
        print(decision.reason)
    elif decision.response is None:
        print(printable(f"{decision.effect}: {decision.tool} {json_text(decision.args)}"))
    else:
        print(printable(f"{decision.effect}: {decision.reason}"))
    return FINE if is_recorded or decision.cause is Cause.ANSWER else FOUND_PROBLEM


def _described(question: Question) -> str:
    fields = {
        "tool": question.tool,
        "args": json_text(question.args),
        "reason": question.reason,
        "rules": ", ".join(question.rules),
        "session": shown_key(question.session),
        "context": json_text(question.context),
        "status": question.status,
        "needs": ", ".join(f"{counted(count, 'approval')} under {rule}" for rule, count in question.approvers.items()),
        "answers": ", ".join(
            f"{'yes' if each.approved else 'no'} from {each.by or 'someone unnamed'}" for each in question.answers
        ),
        "expires": datetime.fromtimestamp(question.expires, UTC).isoformat(timespec="seconds"),
    }
    return "\n".join(map(printable, [question.id, *(f"  {name:<8} {text}" for name, text in fields.items() if text)]))


def shown_key(key: Any) -> str:
    return key if isinstance(key, str) and key.isprintable() and key == key.strip() else encode(key)


def json_text(value: Any) -> str:
    return json.dumps(json.loads(encode(value)), ensure_ascii=False)
