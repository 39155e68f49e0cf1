"""Answering a question and resuming its call: two atomic steps, which may be hours and machines apart."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from guardrails.audit import AuditError
from guardrails.engine.approvals import question_store
from guardrails.engine.approvals.eligibility import Eligibility, approver_of, check_note
from guardrails.engine.approvals.final_decision import as_asked, event_for, judge_again, mismatch
from guardrails.engine.approvals.question_store import PENDING
from guardrails.engine.decide.judge import error_reason, new_decision, refuse_for_error
from guardrails.engine.decide.runner import DecisionRunner
from guardrails.engine.decide.state_updates import state_behind, update_trackers
from guardrails.engine.decide.verdict import ASK, refuse
from guardrails.engine.hooks import NOT_APPROVED, Reply
from guardrails.errors import AnswerError, GuardrailsError
from guardrails.events import HOOKS, Answer, Cause, Decision
from guardrails.policy.eval_context import EvalContext
from guardrails.state import Question, Transaction
from guardrails.state.question import Status, StoredAnswer

_Value = TypeVar("_Value")
_RECORDED = "the answer is recorded; the paused run will make the call when it is resumed"


class _Outcome(NamedTuple):
    """What one transaction did, and so what is left to log."""

    decision: Decision
    before: Question | None = None
    after: Question | None = None
    is_final: bool = False
    """Whether `decision` is new. Otherwise it repeats the question, or the rejection that closed it."""
    refusal: AnswerError | None = None
    """Why the reply's own answer was not accepted."""
    new_question: Question | None = None


class Approvals:
    def __init__(self, runner: DecisionRunner) -> None:
        self._runner = runner
        self._manager = runner.manager

    def questions(self, approver: Any, statuses: tuple[Status, ...]) -> list[Question]:
        found = [each for each in question_store.with_status(self._manager, statuses) if self._is_ours(each)]
        if (person := approver_of(approver)) is None:
            return found

        def is_theirs(question: Question, evaluation: EvalContext) -> bool:
            eligibility = Eligibility(question, self._runner.index, evaluation)
            if question.status != "open":
                return not question.approvers or eligibility.has_answered(person)
            with suppress(AnswerError):
                eligibility.check(person)
                return question.reservation is None
            return False

        return self._transact(lambda evaluation, _: [each for each in found if is_theirs(each, evaluation)])

    def find(self, question_id: Any) -> Question | None:
        return self._manager.transact(lambda transaction: question_store.find(transaction, question_id))

    def answer(self, reply: Reply) -> Question:
        """Raises `AnswerError`, `StateError` or `AuditError`."""
        reply = reply._replace(only_answers=True)
        outcome = self._transact(partial(self._apply_concealed, reply))
        if outcome.refusal is not None:
            self._log_refusal(reply, outcome)
            raise outcome.refusal
        decision = self._log(outcome)
        if decision.cause is Cause.LOG_FAULT:
            raise AuditError(decision.reason)
        assert outcome.after is not None
        return outcome.after

    def decide(self, reply: Reply) -> Decision:
        """Record the reply's answer, if it has one, and resume the call. Nothing is raised."""
        try:
            outcome = self._transact(partial(self._apply_concealed, reply))
        except Exception as error:
            decision = refuse_for_error(new_decision("before_tool", event_for(None, reply)), error)
            decision.answer, decision.call_id = _as_given(reply), reply.call_id
            return self._runner.record(decision)
        if outcome.refusal is not None and outcome.decision.cause is not Cause.INVALID_ANSWER:
            self._log_refusal(reply, outcome)
        return self._log(outcome)

    def reserve(self, reply: Reply) -> Decision:
        """Count a call now, for a host that reports an approval only after running the tool. Nothing is raised."""

        def step(evaluation: EvalContext, transaction: Transaction) -> _Outcome:
            question = question_store.find(transaction, reply.question)
            if question is None or question.status != "open" or self._eligibility(question, evaluation).required:
                return self._apply(reply, evaluation, transaction)
            decision = judge_again(self._runner.plan("before_tool", question.tool), question, reply, evaluation)
            decision.call_id = question.call_id
            if decision.response is not None:
                if decision.effect is ASK:  # the host's prompt shows one question
                    refuse(decision, decision.cause, decision.reason)
                decision.answer = _as_given(reply)
                return self._close(question, question, "rejected", decision, transaction)
            counted = [[add[0].name, *add[1:]] for add in transaction.receipt or ()]
            question_store.save(transaction, replace(question, reservation=counted))
            return _Outcome(decision)

        try:
            return self._log(self._transact(step))
        except Exception as error:
            return self._runner.record(refuse_for_error(new_decision("before_tool", event_for(None, reply)), error))

    def _transact(self, work: Callable[[EvalContext, Transaction], _Value]) -> _Value:
        evaluation = EvalContext()
        evaluation.clock = self._manager.clock
        return evaluation.transact(self._manager, lambda transaction: work(evaluation, transaction))

    def _apply_concealed(self, reply: Reply, evaluation: EvalContext, transaction: Transaction) -> _Outcome:
        """The response goes to the model and may quote the question's real values, so it gets placeholders."""
        outcome = self._apply(reply, evaluation, transaction)
        if settings := self._runner.index.placeholders:
            from guardrails.engine.placeholders import decisions, table

            found = table.Table(settings, transaction, outcome.decision.event)
            decisions.conceal_response(outcome.decision, found)
            found.save()
        return outcome

    def _eligibility(self, question: Question, evaluation: EvalContext) -> Eligibility:
        return Eligibility(question, self._runner.index, evaluation)

    def _is_ours(self, question: Question) -> bool:
        """Guards in one folder share a store, and only the policies that asked may judge the answer."""
        names = set(self._runner.names)
        has_approvers = all(rule.partition("/")[0] in names for rule in question.approvers)
        return has_approvers and not names.isdisjoint(question.policies or ())

    def _apply(self, reply: Reply, evaluation: EvalContext, transaction: Transaction) -> _Outcome:
        stored = question_store.find(transaction, reply.question)
        if (
            stored
            and stored.status == "rejected"
            and not reply.only_answers
            and (reply.is_from_host or reply.approved is None)
        ):
            repeated = _rejection(stored, reply, NOT_APPROVED)
            repeated._id = stored.decision_id
            return _Outcome(repeated, stored, stored)
        if problem := self._why_unusable(stored, reply):
            return _invalid(stored, reply, AnswerError(problem))
        assert stored is not None
        eligibility, question, refusal = self._eligibility(stored, evaluation), stored, None
        if reply.approved is False or (reply.approved and not eligibility.is_met(stored)):
            try:
                question = _with_answer(stored, reply, eligibility, transaction.now)
            except AnswerError as error:
                if not reply.is_from_host:
                    return _invalid(stored, reply, error)
                refusal = error
        if reply.approved is False:
            return self._reject(stored, question, reply, reply.why_not, evaluation, transaction)
        is_met = eligibility.is_met(question)
        if not is_met and question is stored and (reply.must_finish or (reply.is_unclear and not eligibility.required)):
            why_not = str(refusal or reply.why_not)
            return self._reject(
                stored, question, Reply(stored.id, False, event=reply.event), why_not, evaluation, transaction
            )._replace(refusal=refusal)
        question = replace(question, status="approved" if is_met else "open")
        leaves_to_host = (
            reply.approved and not reply.is_from_host and question_store.has_paused_run(self._manager, question)
        )
        if is_met and not (reply.only_answers or reply.holds or leaves_to_host):
            return self._release(stored, question, reply, evaluation, transaction)
        if question != stored:
            question_store.save(transaction, question)
        return _Outcome(
            _still_pending(question, reply, _RECORDED if is_met else question.reason), stored, question, refusal=refusal
        )

    def _why_unusable(self, question: Question | None, reply: Reply) -> str | None:
        if question is None:
            return "there is no such open question: it is unknown, already answered or expired"
        if not self._is_ours(question):
            return "this question was asked under other policies"
        if question.status not in (("open",) if reply.only_answers else PENDING):
            return f"there is no such open question: it is already {question.status}"
        if question.reservation is not None and not reply.is_from_host:
            return "this question is being asked in the host's own prompt"
        return mismatch(question, reply)

    def _reject(
        self,
        stored: Question,
        question: Question,
        reply: Reply,
        why_not: str,
        evaluation: EvalContext,
        transaction: Transaction,
    ) -> _Outcome:
        """A rejection is final at once, so that the call's arguments need not be kept until its run resumes."""
        trackers = {each.stored.name: each.stored for each in self._runner.index.policies.trackers}
        for name, *add in reversed(question.reservation or ()):
            if name in trackers:
                transaction.undo(cast(Any, (trackers[name], *add)))
        decision = _rejection(question, reply, why_not)
        update_trackers(self._runner.plan("before_tool", question.tool), decision, evaluation, first_time=False)
        return self._close(stored, question, "rejected", decision, transaction)

    def _release(
        self, stored: Question, question: Question, reply: Reply, evaluation: EvalContext, transaction: Transaction
    ) -> _Outcome:
        if question.reservation is not None:
            decision = as_asked(question, event_for(question, reply._replace(event=None)))
        else:
            decision = judge_again(self._runner.plan("before_tool", question.tool), question, reply, evaluation)
        decision.answer, decision.call_id = _logged(question), question.call_id
        decision.state = state_behind(decision, self._runner.index, evaluation)
        decision.facts = tuple(evaluation.facts.found.values()) if evaluation.facts else ()
        if len(question.answers) > 1:
            decision.approvers = tuple(each.by for each in question.answers)
        if decision.response is None:
            decision.cause, decision._receipt, decision._question = Cause.ANSWER, transaction.receipt, question
        outcome = self._close(stored, question, "used", decision, transaction)
        if decision.effect is not ASK:
            return outcome
        return outcome._replace(new_question=self._runner.add_question(transaction, decision, reply.is_from_host))

    def _close(
        self, stored: Question, question: Question, status: Status, decision: Decision, transaction: Transaction
    ) -> _Outcome:
        decision.time, closed = transaction.now, replace(question, status=status, decision_id=decision.id)
        question_store.save(transaction, closed)
        return _Outcome(decision, stored, closed, is_final=True)

    def _log(self, outcome: _Outcome) -> Decision:
        """An answer that cannot be logged does not stand."""
        decision, before, after = outcome[:3]
        if outcome.is_final:
            decision = self._runner.record(decision, outcome.new_question)
        elif before and after and len(after.answers) > len(before.answers):
            try:
                self._note("answer", after, answer=_logged(after).to_dict(), status=after.status)
            except AuditError as error:
                refuse(decision, Cause.LOG_FAULT, error_reason(error))
        if decision.cause is Cause.LOG_FAULT and before and after and after.status != "rejected":
            self._restore(before, after)
        return decision

    def _restore(self, before: Question, after: Question) -> None:
        def step(transaction: Transaction) -> None:
            now = question_store.find(transaction, before.id)
            if now and (now.status, len(now.answers)) == (after.status, len(after.answers)):
                question_store.save(transaction, before)

        with suppress(GuardrailsError):
            self._manager.transact(step)

    def _log_refusal(self, reply: Reply, outcome: _Outcome) -> None:
        with suppress(AuditError):  # nothing has changed, and the caller is told
            self._note("answer_refused", outcome.before, answer=_as_given(reply).to_dict(), error=str(outcome.refusal))

    def _note(self, kind: str, question: Question | None, **fields: Any) -> None:
        call = {name: getattr(question, name) for name in ("tool", "session", "call_id")} if question else {}
        self._runner.note(kind, self._manager.clock(), **call, **fields)


def _with_answer(question: Question, reply: Reply, eligibility: Eligibility, now: float) -> Question:
    """Raises `AnswerError`. Whoever controls a paused run may say no to its call, since that only stops it."""
    is_withdrawal = reply.is_from_host and not reply.approved
    try:
        person = approver_of(reply.by)
        check_note(reply.note)
    except AnswerError:
        if not is_withdrawal:
            raise
        person, reply = None, reply._replace(note=None)
    trusted = person if reply.is_trusted else None
    if not is_withdrawal:
        eligibility.check(trusted, bool(reply.approved))
    by = person and str(person["id"])
    answer = StoredAnswer(approved=bool(reply.approved), by=by or None, time=now, note=reply.note, approver=trusted)
    return replace(question, answers=[*question.answers, answer])


def _logged(question: Question) -> Answer:
    last = question.answers[-1]
    notes_given = [each.note for each in question.answers if each.note and each.approved == last.approved]
    return Answer(question.id, last.approved, last.by, "; ".join(notes_given) or None)


def _as_given(reply: Reply) -> Answer:
    """For the log of a reply that was not applied."""
    try:
        person = approver_of(reply.by)
    except AnswerError:
        person = None
    return Answer(reply.question, reply.approved is True, None if person is None else str(person["id"]))


def _invalid(question: Question | None, reply: Reply, error: AnswerError) -> _Outcome:
    """A logged denial that leaves the question as it is."""
    decision = new_decision("before_tool", reply.event or event_for(question, reply))
    decision.answer, decision.call_id = _as_given(reply), reply.call_id or (question.call_id if question else None)
    return _Outcome(refuse(decision, Cause.INVALID_ANSWER, str(error)), question, is_final=True, refusal=error)


def _still_pending(question: Question, reply: Reply, reason: str) -> Decision:
    decision = as_asked(question, event_for(question, reply))
    cause = Cause.ANSWER if question.status == "approved" else Cause.RULE
    decision.effect, decision.cause, decision.reason, decision._id = ASK, cause, reason, question.id
    decision.asking, decision.time, decision._is_repeat = tuple(question.rules), question.asked, True
    decision.response = HOOKS["before_tool"].refusal(f"{question.reason} (it is waiting for approval)")
    return decision


def _rejection(question: Question, reply: Reply, why_not: str) -> Decision:
    decision = as_asked(question, event_for(question, reply))
    is_answered = question.answers and not question.answers[-1].approved
    decision.answer = _logged(question) if is_answered else Answer(question.id, False, None)
    note = f". The reviewer wrote: {decision.answer.note}" if decision.answer.note else ""
    return refuse(decision, Cause.ANSWER, f"{question.reason} ({why_not}){note}")
