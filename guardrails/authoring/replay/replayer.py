"""Re-evaluating logged events in order, with the clock set to each record's time."""

from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from math import inf
from typing import Any, NamedTuple

from guardrails.audit.masking.known_secrets import HIDDEN
from guardrails.audit.reading import Record, seconds
from guardrails.authoring.replay.approvals import is_enough
from guardrails.authoring.replay.recorded_events import (
    Gap,
    Unrecorded,
    event_of,
    filled,
    null_defaults_in,
    with_gaps_of,
)
from guardrails.authoring.replay.recorded_facts import RecordedFacts
from guardrails.authoring.replay.uncertainty import PSEUDONYM, ReplayContext, gaps_read, unsure_rules
from guardrails.authoring.sandbox import Sandbox
from guardrails.authoring.testing.expectations import is_unjudged
from guardrails.engine.decide.judge import judge, new_decision, refuse_for_error
from guardrails.engine.decide.plans import Plan, RuleIndex
from guardrails.engine.decide.state_updates import update_trackers
from guardrails.engine.decide.verdict import refuse
from guardrails.engine.erasure.state import kinds_of
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import HOOKS, RESULT_PART, Cause, Decision, Effect, Event
from guardrails.policy.rules import Rule, TrackerSource
from guardrails.state import Transaction
from guardrails.state.format.encoding import decode

MAX_OPEN_CALLS = 100_000
"""The most questions awaiting an answer, and the most blocked calls awaiting a result, that are tracked."""
_MAX_RECEIPTS = 1000
_MAX_NULL_DEFAULTS = 1000
_NO_NAMES = frozenset[str]()
_RESULT_HOOKS = ("after_tool", "on_tool_error")
_OWN_CALL = "whether the call would have gone ahead"


class UnknownDecision(NamedTuple):
    rules: tuple[str, ...]
    needs: str
    """What is missing from the log."""


class Replayer:
    """Call it with each logged decision.

    It returns the new decision, an `UnknownDecision`, or `None` if the event would not have been decided at all.
    """

    def __init__(self, index: RuleIndex) -> None:
        self._index = index
        self._sandbox = Sandbox(index, 0.0)
        self._rules = index.rules_by_name
        self._uncertain_until: dict[str, float] = {}
        self._always_uncertain: dict[str, float] = {}
        """Trackers fed by a hook that the log lacks. They stay uncertain even after a reset."""
        self._null_defaults: OrderedDict[str, frozenset[str]] = OrderedDict()
        self._questions: OrderedDict[str, Decision | UnknownDecision] = OrderedDict()
        self._receipts: OrderedDict[str, Any] = OrderedDict()
        """What the latest decisions added to trackers, in case the log goes on to say that one did not run."""
        self._stopped: OrderedDict[str, bool] = OrderedDict()
        """For each call: true if it would not have run, false if that is unknown."""

    def mark_hook_missing(self, hook: str) -> None:
        """Mark every tracker fed by `hook` as uncertain, because the log has no events of that hook."""
        self._always_uncertain |= {
            each.tracker.stored.name: inf for each in self._index.policies.sources if hook in each.hooks
        }
        self._uncertain_until |= self._always_uncertain

    def reset(self, note: Record) -> None:
        name, manager = note.get("tracker"), self._sandbox.manager
        tracker = next((each.stored for each in self._index.policies.trackers if each.stored.name == name), None)
        if tracker is None:
            return
        self._sandbox.now = seconds(note)
        if "key" not in note:
            manager.reset(tracker.name)
            kept = {key: until for key, until in self._uncertain_until.items() if not key.startswith(tracker.prefix)}
            self._uncertain_until = {key: until for key, until in kept.items() if key != name} | self._always_uncertain
            return
        with suppress(ValueError, TypeError, ArithmeticError):
            key = note["key"]
            self._uncertain_until.pop(tracker.key(key), None)
            # `guardrails state reset` logs a non-string key as JSON, and logs no policy.
            if manager.reset(tracker.name, key) or (not note["policy"] and manager.reset(tracker.name, decode(key))):
                return
        # The key may be stored under a pseudonym, which a reset record lacks. A reset record also leaves unmasked a key
        # that only `mask_paths` would hide.
        sign = PSEUDONYM if note["masked"] else PSEUDONYM + HIDDEN
        for entry in manager.entries(tracker.name):
            if sign in str(entry.key) or str(entry.key).startswith("sha256:"):
                self._uncertain_until[tracker.key(entry.key)] = self._sandbox.now + (tracker.window or inf)

    def __call__(self, record: Record) -> Decision | UnknownDecision | None:
        hook, tool, answer = record["hook"], record["tool"], record.get("answer")
        if record["cause"] in (Cause.NOT_RUN, Cause.INVALID_ANSWER) or (
            answer and record["cause"] == Cause.STORE_FAULT
        ):
            self._sandbox.now = seconds(record)
            self._sandbox.manager.give_back(self._receipts.pop(str(record.get("withdraws")), None))
            return None  # no rule was judged, and any question is still open
        asked = self._questions.get(str(answer.get("question"))) if answer else None
        has_tool = HOOKS[hook].has_tool
        if has_tool and not (type(tool) is str and tool):
            return None
        plan = self._index.plan(RESULT_PART if "part" in record else hook, tool if has_tool else None)
        if "erased" in record and record["context"] is None:
            return self._erased(record, plan)
        event, gaps = self._event_of(record, plan)
        if ("tool",) in gaps:
            return UnknownDecision((), "`tool`")
        if record["cause"] == Cause.STORE_FAULT or is_unjudged(record["cause"], record["rules"]):
            if record["cause"] != Cause.INVALID_ARGUMENTS:
                return None  # the host or the store denied it, so no policy was involved
            if not plan.schema:
                # Without the schema the denial cannot be checked, so it is kept.
                asked = refuse(new_decision(hook, event), Cause.INVALID_ARGUMENTS, record["reason"])
        stopped = self._stopped.pop(_call_of(record), None) if self._stopped and hook in _RESULT_HOOKS else None
        if stopped or (answer and asked is None):
            return None
        self._sandbox.now = seconds(record)
        evaluation = ReplayContext()
        evaluation.clock, evaluation.uncertain_until = self._sandbox.manager.clock, self._uncertain_until
        if "facts" in record:
            evaluation.recorded = RecordedFacts(record)
        if "args" in event and not plan.schema:
            evaluation.null_defaults = self._null_defaults_of(record)
        given = UnknownDecision((), _OWN_CALL) if stopped is False and plan.has_rules else asked

        def step(transaction: Transaction | None) -> Decision | UnknownDecision:
            evaluation.begin(transaction)
            approvals = self._approvals(given, record, evaluation)
            replayed = self._judge(plan, event, gaps, evaluation, given, record, False not in approvals.values())
            if transaction is not None and transaction.receipt:
                _put_bounded(self._receipts, record["id"], transaction.receipt, _MAX_RECEIPTS)
            if hook == "before_tool":
                self._track_call(record, plan, event, replayed, evaluation)
            unsure = tuple(name for name, result in approvals.items() if result is None)
            if unsure and isinstance(replayed, Decision) and replayed.effect == record["effect"] != Effect.DENY:
                return UnknownDecision(unsure, "what `approvers` reads")  # the state goes on as if it was approved
            return replayed

        needs_state = plan.trackers or (self._index.policies.trackers and (answer or record["effect"] != "allow"))
        return self._sandbox.manager.transact(step) if needs_state else step(None)

    def _approvals(
        self, asked: Decision | UnknownDecision | None, record: Record, evaluation: ReplayContext
    ) -> dict[str, bool | None]:
        """For each rule that asked and has `approvers`: whether the logged approval is enough, if that is known."""
        if (
            not (isinstance(asked, Decision) and _is_approval(record))
            or record["policy"] == self._index.policies.digest
        ):
            return {}
        return {
            name: is_enough(approvers, record, asked.outcome, evaluation)
            for name in asked.asking
            if name in self._rules and (approvers := self._rules[name].approvers)
        }

    def _erased(self, record: Record, plan: Plan) -> UnknownDecision:
        """The person's own keys were erased with it. Any other key may have counted it."""
        for source in plan.sources:
            tracker = source.tracker.stored
            if not any(kinds_of(tracker.per)):
                self._uncertain_until[tracker.name] = seconds(record) + (tracker.window or inf)
        return UnknownDecision((), "what was erased")

    def _event_of(self, record: Record, plan: Plan) -> tuple[Event, list[Gap]]:
        is_exact = "changed" in record and record["policy"] == self._index.policies.digest
        return event_of(record, True, plan.schema is not None, self._edited(record) if is_exact else None)

    def _edited(self, record: Record) -> set[Gap]:
        return {edit.path for name in record["rules"] if name in self._rules for edit in self._rules[name].edits}

    def _null_defaults_of(self, record: Record) -> frozenset[str]:
        """The tool's arguments that default to null, as far as the log has shown."""
        known = self._null_defaults.get(record["tool"], _NO_NAMES)
        shown = null_defaults_in(record["args"], record["outcome"].get("args")) if "outcome" in record else None
        if shown and (new := set(shown) - known) and len(known) < _MAX_NULL_DEFAULTS:
            _put_bounded(self._null_defaults, record["tool"], known := known | new)
        return known

    def _judge(
        self,
        plan: Plan,
        event: Event,
        gaps: list[Gap],
        evaluation: ReplayContext,
        asked: Decision | UnknownDecision | None,
        record: Record,
        enough_approved: bool,
    ) -> Decision | UnknownDecision:
        replayed: Decision | UnknownDecision
        if isinstance(asked, UnknownDecision):
            replayed = asked
        elif asked is not None and not _is_approval(record):
            replayed = refuse(new_decision(plan.hook, asked.outcome), Cause(record["cause"]), asked.reason)
            replayed.rules = asked.rules
        elif asked is not None and (record["cause"] == Cause.ARGUMENTS_CHANGED or not enough_approved):
            replayed = asked
        else:
            evaluation.asked = asked.time if asked else None
            replayed = (gaps and self._depends_on_default(plan, event, gaps, record)) or self._evaluate(
                plan, event, gaps, evaluation, asked.asking if asked else ()
            )
        if isinstance(replayed, UnknownDecision):
            for source in plan.sources:
                evaluation.mark_uncertain(source, event)
        elif plan.sources:
            sources = (
                self._known_sources(plan.sources, replayed, gaps, evaluation)
                if gaps or self._uncertain_until
                else plan.sources
            )
            counting = plan if sources is plan.sources else _plan_with_sources(plan, tuple(sources))
            update_trackers(counting, replayed, evaluation, first_time="answer" not in record)
        return replayed

    def _depends_on_default(self, plan: Plan, event: Event, gaps: list[Gap], record: Record) -> UnknownDecision | None:
        """Unknown if a rule reads an argument that only the rewritten call has.

        That argument may have been a schema default, in which case `has` would have seen it.
        """
        if "changed" not in record or type(args := event.get("args")) is not dict:
            return None
        added = {gap for gap in gaps if len(gap) == 2 and gap[0] == "args" and gap[1] not in args}
        added = {gap for gap in added - self._edited(record) if record["outcome"]["args"].get(gap[1]) is not None}
        rules = [each for each in self._enforced(plan) if not added.isdisjoint(each.references)] if added else []
        read = [gap for rule in rules for gap in added if gap in rule.references]
        return UnknownDecision(tuple(rule.name for rule in rules), _named(read)) if rules else None

    def _enforced(self, plan: Plan) -> list[Rule]:
        return [each for each in self._index.triggers(plan.hook, plan.tool) if type(each) is Rule and not each.shadow]

    def _evaluate(
        self, plan: Plan, event: Event, gaps: list[Gap], evaluation: ReplayContext, approved: Sequence[str]
    ) -> Decision | UnknownDecision:
        schema, lacks_args = plan.schema, bool(gaps) and any(gap[0] == "args" for gap in gaps)
        if type(event.get("args")) is Unrecorded:
            readers = tuple(rule.name for rule in self._enforced(plan) if rule.edits or gaps_read(rule, [("args",)]))
            if readers or schema:
                return UnknownDecision(readers, "`args`")
            decision = self._evaluate(plan, event | {"args": {}}, gaps, evaluation, approved)
            if isinstance(decision, Decision):
                decision.outcome = event  # trackers must still find the gap
            return decision
        if schema and lacks_args:
            schema = ToolSchema(schema.name, schema.parameters, partial(_convert_around_gaps, schema))
        try:
            decision = judge(_plan_with_sources(plan, ()), event, evaluation, schema, approved)
        except Exception as error:
            decision = refuse_for_error(new_decision(plan.hook, event), error)
        if (
            gaps
            and is_unjudged(decision.cause, decision.rules)
            and (lacks_args or decision.cause is not Cause.INVALID_ARGUMENTS)
        ):
            return UnknownDecision((), _named(gaps))
        if decision.failures and (unsure := unsure_rules(plan, decision, self._rules, gaps, evaluation)):
            read = [gap for rule in unsure for gap in gaps_read(rule, gaps)]
            return UnknownDecision(
                tuple(rule.name for rule in unsure), _named(read) or "what fed the state or a function"
            )
        return decision

    def _known_sources(
        self, sources: Sequence[TrackerSource], decision: Decision, gaps: list[Gap], evaluation: ReplayContext
    ) -> list[TrackerSource]:
        """The sources that the log has enough data for. Others that count this outcome are marked uncertain."""
        outcome = "denied" if decision.effect is Effect.DENY else "allowed" if decision.response is None else "any"
        known = [source for source in sources if evaluation.can_add(source, decision.outcome, gaps)]
        for source in sources:
            if source not in known and source.outcome in (outcome, "any"):
                evaluation.mark_uncertain(source, decision.outcome)
        return known

    def _track_call(
        self, record: Record, plan: Plan, event: Event, replayed: Decision | UnknownDecision, evaluation: ReplayContext
    ) -> None:
        """Record how the new decision on a call affects the replay of its answer and its result."""
        was_asked, has_run = record["effect"] == "ask", not record.get("substituted")
        runs: bool | None = None
        if isinstance(replayed, UnknownDecision) or replayed.effect is Effect.ASK:
            if was_asked:
                if isinstance(replayed, Decision) and replayed.time is None:
                    replayed.time = evaluation.time()
                _put_bounded(self._questions, record["id"], replayed)
                return
            for source in plan.sources:  # the log has no answer, since this question was never asked
                evaluation.mark_uncertain(source, event)
        else:
            runs = replayed.response is None
        if runs and has_run:
            if self._stopped:
                self._stopped.pop(_call_of(record), None)
            return
        if runs is not True and not self._index.hooks.isdisjoint(_RESULT_HOOKS) and (has_run or was_asked):
            _put_bounded(self._stopped, _call_of(record), runs is False)
        if runs is not False and not has_run:
            for hook in _RESULT_HOOKS:
                for source in self._index.plan(hook, record["tool"]).sources:
                    evaluation.mark_uncertain(source, event | {"result": Unrecorded(), "error": Unrecorded()})


@lru_cache(maxsize=4096)
def _plan_with_sources(plan: Plan, sources: tuple[TrackerSource, ...]) -> Plan:
    """A copy of `plan` that updates only `sources` and has no shadow rules or placeholders."""
    other = copy(plan)
    other.sources, other.shadow, other.placeholders = sources, None, None
    return other


def _convert_around_gaps(schema: ToolSchema, args: dict[str, Any]) -> dict[str, Any]:
    converted: dict[str, Any] = with_gaps_of(args, schema.convert(filled(args)))
    return converted


def _is_approval(record: Record) -> bool:
    return record.get("answer", {}).get("approved") is True


def _call_of(record: Record) -> str:
    return repr((record["session"], record["tool"], record["call_id"]))


def _put_bounded(table: OrderedDict[str, Any], key: str, value: Any, limit: int = MAX_OPEN_CALLS) -> None:
    table[key] = value
    if len(table) > limit:
        table.popitem(last=False)


def _named(gaps: Sequence[Gap]) -> str:
    return ", ".join(sorted({f"`{'.'.join(map(str, gap[:2]))}`" for gap in gaps}))
