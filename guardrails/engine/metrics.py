"""A guard's health as metrics. Every label's values come from the policies or from a fixed list."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any

from guardrails.audit import AuditError
from guardrails.audit.otel import SCOPE
from guardrails.engine.active_policies import ActivePolicies
from guardrails.engine.approvals.workflow import Approvals
from guardrails.engine.decide.runner import DecisionRunner
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.events import Cause, Decision, Event
from guardrails.extras import require
from guardrails.state import Question, StateError

BUCKET_SECONDS = [round(step * 10.0**power, 6) for power in range(-5, 1) for step in (1, 2.5, 5)]
DURATION_DESCRIPTION = "Time to decide, store and log an event"
ERRORS_DESCRIPTION = "Failed rules, faults and failed reloads"
RELOAD_FAILED = "reload_failed"
_FAULTS = frozenset((Cause.STORE_FAULT, Cause.LOG_FAULT, Cause.INTERNAL_ERROR, Cause.RULE_MISSPELT))
_Readings = Iterator[tuple[float, dict[str, str]]]


class Metrics(ABC):
    """What is measured. A subclass keeps the figures, and must never raise: metrics cannot change a decision."""

    def __init__(self) -> None:
        self.guards: weakref.WeakSet[ActivePolicies] = weakref.WeakSet()
        for kind in (*_FAULTS, RELOAD_FAILED):  # an alert on an increase would miss a series that starts at 1
            self.count_error(kind, 0)

    @abstractmethod
    def count_error(self, kind: str, count: int = 1, labels: dict[str, Any] | None = None) -> None: ...

    @abstractmethod
    def add_duration(self, hook: str, effect: str, seconds: float) -> None: ...

    def readings(self, read: Callable[[ActivePolicies], _Readings]) -> _Readings:
        """The values and labels of one of `GAUGES`, for every guard."""
        for active in list(self.guards):
            for value, labels in read(active):
                yield value, {"guardrails.policies": ",".join(active.runner.names)} | labels

    def count_failure(self, rule: str, is_shadow: bool, count: int = 1) -> None:
        self.count_error(Cause.RULE_FAILED, count, {"guardrails.rule": rule, "guardrails.shadow": is_shadow})

    def observe(self, decision: Decision) -> Decision:
        """Count a finished decision, unless it has been counted."""
        if decision._is_measured:
            return decision
        decision._is_measured = True
        if decision._started is not None:
            self.add_duration(decision.hook, decision.effect._value_, perf_counter() - decision._started)
        if decision.cause in _FAULTS:
            self.count_error(decision.cause)
        if decision.failures or decision.shadow:
            enforced = {failure.rule for failure in decision.failures}
            for rule in enforced.union(failure.rule for failure in (decision.shadow or decision).failures):
                self.count_failure(rule, rule not in enforced)
        return decision


class _OpenTelemetryMetrics(Metrics):
    """The instruments of one meter provider. Its guards share them, since a gauge can be registered only once."""

    def __init__(self, api: Any, meter: Any) -> None:
        self._duration = meter.create_histogram(
            "guardrails.decision.duration",
            "s",
            DURATION_DESCRIPTION,
            explicit_bucket_boundaries_advisory=BUCKET_SECONDS,
        )
        self._errors = meter.create_counter("guardrails.errors", "{error}", ERRORS_DESCRIPTION)
        super().__init__()

        def observe(read: Callable[[ActivePolicies], _Readings], _: Any) -> list[Any]:
            return [api.Observation(*reading) for reading in self.readings(read)]

        for name, unit, description, read in GAUGES:
            meter.create_observable_gauge(name, [partial(observe, read)], unit, description)

    def count_error(self, kind: str, count: int = 1, labels: dict[str, Any] | None = None) -> None:
        with suppress(Exception):
            self._errors.add(count, {"error.type": str(kind)} | (labels or {}))

    def add_duration(self, hook: str, effect: str, seconds: float) -> None:
        with suppress(Exception):
            self._duration.record(seconds, {"guardrails.hook": hook, "guardrails.effect": effect})


class MeasuredRunner(DecisionRunner):
    """Used in place of its base class, so that a guard without metrics pays nothing for them."""

    def __init__(self, metrics: Metrics, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._metrics = metrics
        for rule in self.index.policies.rules:
            metrics.count_failure(rule.name, rule.shadow, 0)

    def decide(
        self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None, finish: bool = True
    ) -> Decision:
        started = perf_counter()
        decision = super().decide(hook, tool, event, call_id, schema, finish=False)
        decision._started = started
        if decision.time is None:
            return self._metrics.observe(decision)
        return self.finish(decision) if finish else decision

    def finish(self, decision: Decision, has_paused_run: bool = False) -> Decision:
        return self._metrics.observe(super().finish(decision, has_paused_run))

    def record(self, decision: Decision, question: Question | None = None, wait: bool = True) -> Decision:
        return self._metrics.observe(super().record(decision, question, wait))

    def note(self, kind: str, now: float, **fields: Any) -> None:
        if kind == RELOAD_FAILED:
            self._metrics.count_error(kind)
        try:
            super().note(kind, now, **fields)
        except AuditError:
            self._metrics.count_error(Cause.LOG_FAULT)
            raise


_by_provider: "weakref.WeakKeyDictionary[Any, Metrics]" = weakref.WeakKeyDictionary()


def metrics_of(provider: Any) -> Metrics:
    """`True` stands for the global provider, which may be set up later."""
    if isinstance(provider, Metrics):
        return provider
    api = require("opentelemetry.metrics", extra="otel")
    provider = api.get_meter_provider() if provider is True else provider
    if not isinstance(provider, api.MeterProvider):
        raise GuardrailsError("`metrics` is `True`, `False` or an OpenTelemetry `MeterProvider`")
    if provider not in _by_provider:
        _by_provider[provider] = _OpenTelemetryMetrics(api, provider.get_meter(SCOPE))
    return _by_provider[provider]


def _in_force(active: ActivePolicies) -> _Readings:
    policies = active.policies
    yield 1, {"guardrails.policy": policies.digest, "guardrails.revision": policies.revision or ""}


def _is_stale(active: ActivePolicies) -> _Readings:
    yield int(active.reload_error is not None), {}


def _open_count(active: ActivePolicies) -> _Readings:
    if (waiting := _waiting(active)) is not None:
        yield len(waiting), {}


def _oldest_age(active: ActivePolicies) -> _Readings:
    if (waiting := _waiting(active)) is not None:
        yield max(0.0, active.manager.clock() - waiting[0].asked) if waiting else 0.0, {}


def _waiting(active: ActivePolicies) -> list[Question] | None:
    """`None` if the store is down, or if the policies never ask: reading the store would then create it."""
    with suppress(StateError):
        if active.policies.asks:
            return Approvals(active.runner).questions(None, ("open",))
    return None


GAUGES = (
    ("guardrails.policy.info", "", "The policies in force", _in_force),
    ("guardrails.policy.stale", "", "1 while the latest reload has failed", _is_stale),
    ("guardrails.questions.open", "{question}", "Questions that wait for an answer", _open_count),
    ("guardrails.questions.oldest_age", "s", "How long the oldest open question has waited", _oldest_age),
)
"""Each with its unit, its description and the function that reads it."""
