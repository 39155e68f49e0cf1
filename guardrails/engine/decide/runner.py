"""The side effects around `judge`: the transaction, the question and the log. Nothing here raises."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from guardrails.audit.errors import LogBusyError
from guardrails.cel.runtime.interop import plain
from guardrails.engine.approvals import question_store
from guardrails.engine.decide.judge import error_reason, judge, new_decision, refuse_for_error
from guardrails.engine.decide.plans import Plan, RuleIndex
from guardrails.engine.decide.state_updates import keys_of, state_behind
from guardrails.engine.decide.verdict import ALLOW, ASK, refuse
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.events import HOOKS, RESULT_PART, Cause, Decision, Event
from guardrails.policy.eval_context import EvalContext
from guardrails.state import Question, StateError, StateManager, Transaction
from guardrails.state.question import question_key

if TYPE_CHECKING:
    from guardrails.audit import AuditLog

MAX_TOOL_NAME_LENGTH = 1024


@dataclass(frozen=True)
class QuestionSettings:
    ttl: float = question_store.DEFAULT_QUESTION_TTL
    notify: Callable[[Question], None] | None = None
    """It must neither block nor raise."""


class DecisionRunner:
    """Serves one loaded set of policies. A reload makes a new one, so that no decision sees half of each."""

    def __init__(
        self, index: RuleIndex, manager: StateManager, log: "AuditLog | None", questions: QuestionSettings
    ) -> None:
        self.index = index
        self.names = [policy.name for policy in index.policies.policies]
        self.manager = manager
        self._plans = index.plans
        self._clock = manager.clock
        self._log = log
        self._questions = questions
        files = list(dict.fromkeys(policy.document.file.root.source.name for policy in index.policies.policies))
        self._unlogged_set: dict[str, Any] | None = {
            "rules": [rule.name for rule in index.policies.rules],
            "effects": {rule.name: rule.effect.value for rule in index.policies.rules},
            "files": files,
        } | ({"functions": index.policies.functions} if index.policies.functions else {})
        """What the digest stands for, until a record has said so. If threads race here, two records say it."""

    def decide(
        self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None, finish: bool = True
    ) -> Decision:
        """Without `finish`, a decision that has a `time` is not stored or logged yet: pass it to `self.finish`."""
        evaluation = EvalContext()
        evaluation.clock = self._clock
        try:
            is_key = type(tool) is str or "tool" not in event
            plan = (is_key and self._plans[hook].get(tool)) or self.plan(hook, tool)
            if plan.trackers or plan.placeholders:
                decision = self._with_state(plan, event, evaluation, schema or plan.schema)
                decision._receipt = evaluation.transaction and evaluation.transaction.receipt
            else:
                decision = judge(plan, event, evaluation, schema or plan.schema)
            if decision.effect is not ASK and (self._log is None or not plan.logged):
                decision.call_id = call_id
                return decision
            decision.time = evaluation.time()
            if evaluation.facts is not None:
                decision.facts = tuple(evaluation.facts.found.values())
        except Exception as error:
            decision = refuse_for_error(new_decision("after_tool" if hook == RESULT_PART else hook, event), error)
            finish = finish or not self._stamp(decision)
        decision.call_id, decision.is_part = call_id, hook == RESULT_PART
        return self.finish(decision) if finish else decision

    def _stamp(self, decision: Decision) -> bool:
        with suppress(Exception):  # the application's clock may be what failed
            decision.time = self._clock()
        return decision.time is not None

    def plan(self, hook: str, tool: Any) -> Plan:
        if hook != RESULT_PART and not HOOKS[hook].has_tool:
            return self.index.plan(hook)
        name = plain(tool)
        if type(name) is not str or not 0 < len(name) <= MAX_TOOL_NAME_LENGTH:
            raise GuardrailsError(f"a tool's name must be text of 1 to {MAX_TOOL_NAME_LENGTH:,} characters")
        return self.index.plan(hook, name)

    def _with_state(self, plan: Plan, event: Event, evaluation: EvalContext, schema: ToolSchema | None) -> Decision:
        def attempt(_: Transaction) -> Decision:
            decision = judge(plan, event, evaluation, schema)
            if self._log is not None and (decision.effect is not ALLOW or decision.shadow is not None):
                decision.state = state_behind(decision, self.index, evaluation)
            return decision

        keys = keys_of(plan, event, evaluation) if len(plan.trackers) > 1 and self.manager.store.remote else ()
        try:
            return evaluation.transact(self.manager, attempt, keys)
        except StateError:
            if plan.needs_state:
                raise
            return judge(plan, event, evaluation.begin(None), schema)  # only shadow rules need the state

    def finish(self, decision: Decision, has_paused_run: bool = False) -> Decision:
        """Keep the question of an `ask`, and log the decision."""
        if decision.effect is not ASK:
            return decision if self._log is None else self.record(decision)
        try:
            keys = question_store.keys_of(decision.id)
            question = self.manager.transact(lambda each: self.add_question(each, decision, has_paused_run), keys)
        except Exception as error:
            return self.record(refuse(decision, Cause.STORE_FAULT, f"{decision.reason}; {error_reason(error)}"))
        return self.record(decision, question)

    def add_question(self, transaction: Transaction, decision: Decision, has_paused_run: bool) -> Question:
        question = question_store.add_question(transaction, decision, self.index, self._questions.ttl, has_paused_run)
        decision.expires = question.expires
        return question

    def record(self, decision: Decision, question: Question | None = None, wait: bool = True) -> Decision:
        """Log a decision whose state is committed. If that fails, it becomes a denial, and what it spent is given back.

        Without `wait` it may raise `LogBusyError`, and must then be called again.
        """
        try:
            if self._log is not None:
                now = self._clock() if decision.time is None else decision.time
                policies = self.index.policies
                hide = self._hide_values if self.index.placeholders else None
                self._log.write(decision, policies.digest, now, self._unlogged_set, wait, policies.revision, hide)
                self._unlogged_set = None
        except LogBusyError:
            raise
        except Exception as error:
            if decision.response is None and decision.hook.startswith("before_"):  # after the fact, it has happened
                self._give_back(decision)
            if question is not None:
                self._drop(question)
            return refuse(decision, Cause.LOG_FAULT, error_reason(error))
        if question is not None and self._questions.notify is not None:
            self._questions.notify(question)
        return decision

    def _hide_values(self, decision: Decision, fields: dict[str, Any]) -> list[str]:
        from guardrails.engine.placeholders.decisions import mask_for_log

        assert self.index.placeholders
        return mask_for_log(self.index.placeholders, decision, fields)

    def withdraw(self, allowed: Decision, why: str) -> None:
        """For an event that was allowed, and that certainly did not happen: give back what it spent, and log that."""
        if allowed.response is not None or not allowed.hook.startswith("before_"):
            return
        self._give_back(allowed)
        question, allowed._question = allowed._question, None
        with suppress(StateError):
            if question is not None:
                self.manager.transact(lambda transaction: question_store.save(transaction, question))
        decision = refuse(new_decision(allowed.hook, allowed.event), Cause.NOT_RUN, f"it was allowed, and then {why}")
        decision.call_id, decision.withdraws = allowed.call_id, allowed.id
        if allowed.time is not None:
            self.record(decision)
        allowed.response = decision.response

    def _give_back(self, decision: Decision) -> None:
        with suppress(StateError):  # then it stays counted, which is the safe side
            self.manager.give_back(decision._receipt)

    def _drop(self, question: Question) -> None:
        def delete(transaction: Transaction) -> None:
            transaction.put(question_key(question.id), None)

        with suppress(StateError):
            self.manager.transact(delete)

    def note(self, kind: str, now: float, **fields: Any) -> None:
        """Raises `AuditError`."""
        if self._log is not None:
            self._log.note(kind, self.index.policies.digest, now, self.index.policies.revision, **fields)
