"""The side effects around `judge`: the transaction, the question and the log. Nothing here raises."""

from typing import Any

from guardrails.audit import AuditLog
from guardrails.cel.runtime.interop import plain
from guardrails.engine.approvals import questions as approvals
from guardrails.engine.decide.judge import error_reason, judge, new_decision, refuse_for_error
from guardrails.engine.decide.plans import Plan, RuleIndex
from guardrails.engine.decide.state_updates import keys_of
from guardrails.engine.decide.verdict import ASK, refuse
from guardrails.engine.hooks import Reply
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.events import HOOKS, RESULT_PART, Cause, Decision, Event
from guardrails.policy.eval_context import EvalContext
from guardrails.state import StateError, StateManager, Transaction

MAX_TOOL_NAME_LENGTH = 1024


class DecisionRunner:
    """Serves one loaded set of policies. A reload makes a new one, so that no decision sees half of each."""

    def __init__(self, index: RuleIndex, manager: StateManager, log: AuditLog | None, question_ttl: float) -> None:
        self.index = index
        self.names = [policy.name for policy in index.policies.policies]
        self._plans = index.plans
        self._manager = manager
        self._clock = manager.clock
        self._log = log
        self._question_ttl = question_ttl
        files = list(dict.fromkeys(policy.document.file.root.source.name for policy in index.policies.policies))
        self._unlogged_set: dict[str, Any] | None = {
            "rules": [rule.name for rule in index.policies.rules],
            "files": files,
        }
        """What the digest stands for, until a record has said so. If threads race here, two records say it."""

    def decide(
        self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None, finish: bool = True
    ) -> Decision:
        """Unless `finish` is set, an `ask` is returned early, and the caller must pass it to `self.finish`."""
        evaluation = EvalContext()
        evaluation.clock = self._clock
        try:
            plan = (self._plans[hook].get(tool) if type(tool) is str else None) or self.plan(hook, tool)
            if plan.trackers:
                decision = self._with_state(plan, event, evaluation, schema or plan.schema)
            else:
                decision = judge(plan, event, evaluation, schema or plan.schema)
            if decision.effect is not ASK and (self._log is None or not plan.logged):
                decision.call_id = call_id
                return decision
            decision.time = evaluation.time()
        except Exception as error:
            decision = refuse_for_error(new_decision("after_tool" if hook == RESULT_PART else hook, event), error)
        decision.call_id, decision.is_part = call_id, hook == RESULT_PART
        return self.finish(decision) if finish or decision.effect is not ASK else decision

    def plan(self, hook: str, tool: Any) -> Plan:
        if hook != RESULT_PART and not HOOKS[hook].has_tool:
            return self.index.plan(hook)
        name = plain(tool)
        if type(name) is not str or not 0 < len(name) <= MAX_TOOL_NAME_LENGTH:
            raise GuardrailsError(f"a tool's name must be text of 1 to {MAX_TOOL_NAME_LENGTH:,} characters")
        return self.index.plan(hook, name)

    def uses_state(self, hook: str, tool: Any) -> bool:
        try:
            return bool(self.index.policies.trackers and self.plan(hook, tool).trackers)
        except Exception:
            return False  # `decide` will meet the same error, and deny

    def _with_state(self, plan: Plan, event: Event, evaluation: EvalContext, schema: ToolSchema | None) -> Decision:
        def attempt(transaction: Transaction) -> Decision:
            return judge(plan, event, evaluation.begin(transaction), schema)

        keys = keys_of(plan, event, evaluation) if len(plan.trackers) > 1 and self._manager.store.remote else ()
        try:
            return self._manager.transact(attempt, keys)
        except StateError:
            if plan.needs_state:
                raise
            return judge(plan, event, evaluation.begin(None), schema)  # only shadow rules need the state

    def finish(self, decision: Decision) -> Decision:
        """Keep the question of an `ask`, and log the decision."""
        try:
            if decision.effect is ASK:
                ttl, idle = self._question_ttl, self._manager.idle
                self._manager.transact(lambda each: approvals.keep_question(each, decision, self.names, ttl, idle))
        except Exception as error:
            refuse(decision, Cause.STORE_FAULT, f"{decision.reason}; {error_reason(error)}")
        return decision if self._log is None else self._record(decision)

    def take_reply(self, reply: Reply) -> Decision:
        evaluation = EvalContext()
        evaluation.clock = self._clock
        try:
            decision = self._manager.transact(
                lambda transaction: self._apply_answer(reply, evaluation.begin(transaction))
            )
            decision.time = evaluation.time()
        except Exception as error:
            decision = refuse_for_error(new_decision("before_tool", reply.event or approvals.event_of(None)), error)
        decision.answer = reply.answer
        decision.call_id = decision.call_id or reply.call_id
        return self.finish(decision)

    def _apply_answer(self, reply: Reply, evaluation: EvalContext) -> Decision:
        assert evaluation.transaction is not None
        answer = reply.answer
        is_id = isinstance(answer.question, str) and answer.question.isalnum()
        question = evaluation.transaction.peek_question(answer.question) if is_id else None
        if question is None or not approvals.is_ours(question, self.names):
            decision = new_decision("before_tool", reply.event or approvals.event_of(None))
            missing = "there is no such open question: it is unknown, already answered or expired"
            reason = missing if question is None else "this question was asked under other policies"
            return refuse(decision, Cause.INVALID_ANSWER, reason)
        evaluation.transaction.take_question(question.id)
        plan = self.plan("before_tool", question.tool)
        if reply.has_run:
            decision = approvals.count_finished_call(plan, question, evaluation)
        else:
            decision = approvals.final_decision(plan, question, reply, evaluation)
        decision.call_id = question.call_id
        return decision

    def _record(self, decision: Decision) -> Decision:
        """State is committed by now. If the log then fails, the event is denied and stays counted."""
        assert self._log is not None
        try:
            now = self._clock() if decision.time is None else decision.time
            self._log.write(decision, self.index.policies.digest, now, self._unlogged_set)
            self._unlogged_set = None
        except Exception as error:
            refuse(decision, Cause.LOG_FAULT, error_reason(error))
        return decision

    def note(self, kind: str, now: float, **fields: Any) -> None:
        """Raises `AuditError`."""
        if self._log is not None:
            self._log.note(kind, self.index.policies.digest, now, **fields)
