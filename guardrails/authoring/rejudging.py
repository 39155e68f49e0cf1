"""Judging recorded events again, in order, on the recorded clock."""

from collections import OrderedDict
from collections.abc import Sequence
from copy import copy
from functools import lru_cache, partial
from math import inf
from typing import Any, NamedTuple

from guardrails.audit.reading import Record, seconds
from guardrails.authoring.doubts import DoubtfulMoment, gaps_read, unsure_rules
from guardrails.authoring.expectations import is_bare_denial, is_unjudged
from guardrails.authoring.recorded import Gap, Unrecorded, event_of, filled, with_gaps_of
from guardrails.authoring.sandbox import Sandbox
from guardrails.engine.judging import internal_reason, judge, undecided
from guardrails.engine.plans import Plan, RuleIndex
from guardrails.engine.schemas import ToolSchema
from guardrails.engine.tallying import tally
from guardrails.engine.verdict import refuse
from guardrails.events import Decision, Effect, Event
from guardrails.policy.rules import TrackerSource
from guardrails.state import Transaction

MAX_OPEN_CALLS = 100_000
"""Of questions that wait for their answer, and of stopped calls that wait for their result."""
_ENDINGS = ("after_tool", "on_tool_error")
_MISFIT = "the arguments do not fit"
_OWN_CALL = "whether the call would have gone ahead"


class Unknown(NamedTuple):
    rules: tuple[str, ...]
    needs: str
    """What the log does not hold."""


class Rejudge:
    """Call it with each decision of a log. It gives the new decision, `Unknown`, or `None` if there would be none."""

    def __init__(self, index: RuleIndex) -> None:
        self._index = index
        self._sandbox = Sandbox(index, 0.0)
        self._rules = {rule.name: rule for rule in index.policies.rules}
        self._doubts: dict[str, float] = {}
        self._questions: OrderedDict[str, Decision | Unknown] = OrderedDict()
        self._stopped: OrderedDict[str, bool] = OrderedDict()
        """By call: true if it would not have run, and false if that cannot be known."""

    def doubt_hook(self, hook: str) -> None:
        """The log has no events of this hook."""
        self._doubts |= {each.tracker.stored.name: inf for each in self._index.policies.sources if hook in each.hooks}

    def reset(self, note: Record) -> None:
        name = str(note.get("tracker"))
        if "key" in note and note["masked"]:
            self._doubts[name] = inf
        else:
            self._sandbox.ledger.reset(name, *([note["key"]] if "key" in note else []))

    def __call__(self, record: Record) -> Decision | Unknown | None:
        hook, tool, answer = record["hook"], record["tool"], record.get("answer")
        asked = self._questions.pop(str(answer.get("question")), None) if answer else None
        event, gaps = event_of(record)
        if "tool" in event and not (type(event["tool"]["name"]) is str and tool):
            return Unknown((), "`tool`") if ("tool",) in gaps else None
        plan = self._index.plan(hook, tool if "tool" in event else None)
        is_bare = not record["rules"] and is_bare_denial(record["effect"], [], record["reason"])
        if is_bare and not (plan.schema and record["reason"].startswith(_MISFIT)):
            return None  # the host or the store refused it, and no policy had a say
        stopped = self._stopped.pop(_call_of(record), None) if self._stopped and hook in _ENDINGS else None
        if stopped or (answer and asked is None):
            return None
        self._sandbox.now = seconds(record)
        moment = DoubtfulMoment()
        moment.clock, moment.doubts = self._sandbox.ledger.clock, self._doubts
        given = Unknown((), _OWN_CALL) if stopped is False and plan.has_rules else asked

        def step(transaction: Transaction | None) -> Decision | Unknown:
            moment.begin(transaction)
            verdict = self._judge(plan, event, gaps, moment, given, bool(answer and answer.get("approved") is True))
            if hook == "before_tool":
                self._follow(record, plan, event, verdict, moment)
            return verdict

        needs_state = plan.trackers or (self._index.policies.trackers and record["effect"] != "allow")
        return self._sandbox.ledger.transact(step) if needs_state else step(None)

    def _judge(
        self,
        plan: Plan,
        event: Event,
        gaps: list[Gap],
        moment: DoubtfulMoment,
        asked: Decision | Unknown | None,
        is_approved: bool,
    ) -> Decision | Unknown:
        verdict: Decision | Unknown
        if isinstance(asked, Unknown):
            verdict = asked
        elif asked is not None and not is_approved:
            verdict = refuse(undecided(plan.hook, asked.outcome), asked.reason)
            verdict.rules = asked.rules
        else:
            verdict = self._weigh(plan, event, gaps, moment, asked.asking if asked else ())
        if isinstance(verdict, Unknown):
            for source in plan.sources:
                moment.doubt(source, event)
        elif plan.sources:
            sources = self._knowable(plan.sources, verdict, gaps, moment) if gaps or self._doubts else plan.sources
            tally(plan if sources is plan.sources else _counting(plan, tuple(sources)), verdict, moment, asked is None)
        return verdict

    def _weigh(
        self, plan: Plan, event: Event, gaps: list[Gap], moment: DoubtfulMoment, approved: Sequence[str]
    ) -> Decision | Unknown:
        schema, lacks_args = plan.schema, bool(gaps) and any(gap[0] == "args" for gap in gaps)
        if type(event.get("args")) is Unrecorded:
            if plan.has_rules or schema:
                return Unknown((), "`args`")
            event = event | {"args": {}}
        if schema and lacks_args:
            schema = ToolSchema(schema.name, schema.parameters, partial(_convert_around_gaps, schema))
        try:
            decision = judge(_counting(plan, ()), event, moment, schema, approved)
        except Exception as error:
            decision = refuse(undecided(plan.hook, event), internal_reason(error))
        if gaps and is_unjudged(decision) and (lacks_args or not decision.reason.startswith(_MISFIT)):
            return Unknown((), _named(gaps))
        if decision.failures and (unsure := unsure_rules(plan, decision, self._rules, gaps, moment)):
            read = [gap for rule in unsure for gap in gaps_read(rule, gaps)]
            return Unknown(tuple(rule.name for rule in unsure), _named(read) or "what fed the state")
        return decision

    def _knowable(
        self, sources: Sequence[TrackerSource], decision: Decision, gaps: list[Gap], moment: DoubtfulMoment
    ) -> list[TrackerSource]:
        """The others are put in doubt, if they count this outcome."""
        outcome = "denied" if decision.effect is Effect.DENY else "allowed" if decision.response is None else "any"
        knowable = [source for source in sources if moment.can_add(source, decision.outcome, gaps)]
        for source in sources:
            if source not in knowable and source.outcome in (outcome, "any"):
                moment.doubt(source, decision.outcome)
        return knowable

    def _follow(
        self, record: Record, plan: Plan, event: Event, verdict: Decision | Unknown, moment: DoubtfulMoment
    ) -> None:
        """Note what the verdict on a call means for its answer and its result."""
        was_asked, has_run = record["effect"] == "ask", not record.get("substituted")
        runs: bool | None = None
        if isinstance(verdict, Unknown) or verdict.effect is Effect.ASK:
            if was_asked:
                _keep(self._questions, record["id"], verdict)
                return
            for source in plan.sources:  # nobody answered a question that was never put
                moment.doubt(source, event)
        else:
            runs = verdict.response is None
        if runs and has_run:
            if self._stopped:
                self._stopped.pop(_call_of(record), None)
            return
        if runs is not True and not self._index.hooks.isdisjoint(_ENDINGS) and (has_run or was_asked):
            _keep(self._stopped, _call_of(record), runs is False)
        if runs is not False and not has_run:
            for hook in _ENDINGS:
                for source in self._index.plan(hook, record["tool"]).sources:
                    moment.doubt(source, event | {"result": Unrecorded(), "error": Unrecorded()})


@lru_cache(maxsize=4096)
def _counting(plan: Plan, sources: tuple[TrackerSource, ...]) -> Plan:
    """The same plan, adding to these sources alone, and with no shadow."""
    other = copy(plan)
    other.sources, other.shadow = sources, None
    return other


def _convert_around_gaps(schema: ToolSchema, args: dict[str, Any]) -> dict[str, Any]:
    converted: dict[str, Any] = with_gaps_of(args, schema.convert(filled(args)))
    return converted


def _call_of(record: Record) -> str:
    return repr((record["session"], record["tool"], record["call_id"]))


def _keep(table: OrderedDict[str, Any], key: str, value: Any) -> None:
    table[key] = value
    if len(table) > MAX_OPEN_CALLS:
        table.popitem(last=False)


def _named(gaps: list[Gap]) -> str:
    return ", ".join(sorted({f"`{'.'.join(map(str, gap[:2]))}`" for gap in gaps}))
