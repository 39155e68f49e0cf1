"""Keeping questions. A pending one is stored whole. A summary without the arguments outlives it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from guardrails.cel.errors import CelError
from guardrails.cel.runtime.frame import Frame
from guardrails.engine.approvals import notes
from guardrails.engine.approvals.capacity import check_room
from guardrails.engine.approvals.snapshots import snapshot
from guardrails.engine.decide.plans import RuleIndex
from guardrails.events import Decision
from guardrails.state import Question, StateError, StateManager, Transaction
from guardrails.state.format import records
from guardrails.state.question import Status, from_record, open_question, question_key, to_record

if TYPE_CHECKING:
    from guardrails.sensitive import Kind

DEFAULT_QUESTION_TTL = 24 * 3600.0
SUMMARY_SECONDS = 7 * 24 * 3600.0
"""How long after its expiry time a question's outcome can still be looked up."""
PENDING = ("open", "approved")


def question_id_key(session: Any, tool: Any, call_id: Any) -> list[Any]:
    """The key of the note that holds the id of a call's latest question, for a host that remembers only the call."""
    return ["question", session, tool, call_id]


def add_question(
    transaction: Transaction, decision: Decision, index: RuleIndex, lifetime: float, has_paused_run: bool
) -> Question:
    """Raises `StateError` if the call cannot be kept."""
    frame, now = Frame(), transaction.now if decision.time is None else decision.time
    rules = [index.rules_by_name[name] for name in decision.asking if name in index.rules_by_name]
    try:
        question = Question(
            id=decision.id,
            tool=decision.tool,
            args=snapshot(decision.args, frame),
            original_args=None if decision.event is decision.outcome else snapshot(decision.event["args"], frame),
            converted_args=decision.before_rewrites and snapshot(decision.before_rewrites["args"], frame),
            null_defaults=None if decision.null_defaults is None else sorted(decision.null_defaults),
            policies=[policy.name for policy in index.policies.policies],
            session=snapshot(decision.session, frame),
            context=snapshot(decision.context, frame),
            call_id=snapshot(decision.call_id, frame),
            rules=list(decision.asking),
            reason=decision.reason,
            asked=now,
            expires=now + lifetime,
            approvers={rule.name: rule.approvers.count for rule in rules if rule.approvers},
            has_paused_run=has_paused_run,
        )
        save(transaction, question)
        check_room(transaction, len(transaction.get(question_key(question.id)) or ""))
        if decision.call_id is not None and has_paused_run:
            # It outlives the question, so that a late answer is denied, and the call is not judged afresh.
            key = question_id_key(decision.session, decision.tool, decision.call_id)
            notes.put_note(transaction, key, question.id, lifetime)
    except (CelError, ValueError, TypeError) as error:
        raise StateError(f"the call cannot be kept for an approval: {error}") from None
    return question


def keys_of(question_id: Any) -> list[str]:
    """For reading both records in one round trip."""
    return [question_key(question_id), records.SUMMARIES + question_id] if _is_id(question_id) else []


def _is_id(value: Any) -> bool:
    return isinstance(value, str) and value.isalnum() and len(value) <= 64


def save(transaction: Transaction, question: Question) -> None:
    is_pending = question.status in PENDING
    transaction.put(question_key(question.id), to_record(question) if is_pending else None)
    # A pending question's summary is read only once the question itself has expired.
    summary = replace(_summary(question, transaction.kinds), status="expired" if is_pending else question.status)
    transaction.put(records.SUMMARIES + question.id, to_record(summary, question.expires + SUMMARY_SECONDS))


def _summary(question: Question, own: Sequence["Kind"]) -> Question:
    from guardrails.sensitive import KINDS, redact  # slow to import

    answers = [replace(each, approver=None, note=redact(each.note, ["secret", *own])) for each in question.answers]
    emptied: dict[str, Any] = dict.fromkeys(("args", "original_args", "converted_args", "reservation"))
    return replace(question, **emptied, context={}, reason=redact(question.reason, (*KINDS, *own)), answers=answers)


def find(transaction: Transaction, question_id: Any) -> Question | None:
    if not _is_id(question_id):
        return None
    pending = transaction.peek_question(question_id)
    return pending or from_record(transaction.get(records.SUMMARIES + question_id), transaction.now)


def with_status(manager: StateManager, statuses: tuple[Status, ...]) -> list[Question]:
    """Oldest first."""
    now = manager.clock()
    found = {each.id: each for each in _pending(manager, now, skip=question_key(notes.PREFIX))}
    if not set(statuses) <= set(PENDING):
        summaries = (from_record(record, now) for record in manager.store.scan(records.SUMMARIES).values())
        found = {each.id: each for each in summaries if each} | found
    return sorted((each for each in found.values() if each.status in statuses), key=lambda each: (each.asked, each.id))


def _pending(manager: StateManager, now: float, skip: str | tuple[()] = ()) -> Iterator[Question]:
    stored = manager.store.scan(records.QUESTIONS)
    return filter(None, (open_question(record, now) for key, record in stored.items() if not key.startswith(skip)))


def has_paused_run(manager: StateManager, question: Question) -> bool:
    """For a question of release 0.1.0 it is inferred: from ADK's form of call id, or the note that LangChain left."""
    if question.has_paused_run is not None or question.call_id is None:
        return bool(question.has_paused_run)
    if str(question.call_id).startswith("adk-"):
        return True
    left = (
        each.args.get("question")
        for each in _pending(manager, manager.clock())
        if each.tool is None and type(each.args) is dict
    )
    return any(each and each["id"] == question.id for each in left)
