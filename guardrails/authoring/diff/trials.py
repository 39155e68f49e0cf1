"""Running one event through the real engine under both versions. Nothing is reported that did not happen here."""

import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from guardrails.authoring.diff.versions import Version
from guardrails.authoring.sandbox import Sandbox
from guardrails.authoring.testing.models import DEFAULT_SESSION, DEFAULT_START, seconds_at
from guardrails.events import STRENGTH, Cause, Decision, Effect, Event
from guardrails.policy.eval_context import EvalContext
from guardrails.state import Transaction

START = seconds_at(DEFAULT_START)
MAX_SEEDED_COUNT = 20_000
_MAX_SHRINKS = 150
_ABSENT: Any = object()


@dataclass(frozen=True)
class Trial:
    """An event, and what comes before it: `state` is stored, `history` happens, and `wait` seconds pass."""

    hook: str
    event: Event
    state: Mapping[Hashable, Any] = field(default_factory=dict)
    """Values by the fingerprint of their tracker. Each is stored under the key that the event gives."""
    history: tuple["Trial", ...] = ()
    wait: float = 0
    start: float = START
    approver: Mapping[str, Any] = field(default_factory=dict)
    """What is known of the people who answer, if the call is asked about."""

    @property
    def tool(self) -> str | None:
        return self.event["tool"]["name"] if "tool" in self.event else None

    def run(self, version: Version) -> tuple[Decision, Sandbox]:
        """Raises `ValueError` if the state cannot be stored."""
        sandbox = Sandbox(version.index, self.start)
        if any(self.state.values()):
            sandbox.manager.transact(lambda transaction: self._store(version, transaction))
        for earlier in self.history:
            sandbox.runner.decide(earlier.hook, earlier.tool, earlier.event, None, None)
        sandbox.now += self.wait
        return sandbox.runner.decide(self.hook, self.tool, self.event, None, None), sandbox

    def _store(self, version: Version, transaction: Transaction) -> None:
        for identity, (tracker, _) in version.trackers.items():
            if value := self.state.get(identity):
                evaluation = EvalContext().begin(transaction)
                key = evaluation.key(tracker.stored, tracker.per.evaluate(self.event, evaluation))
                is_count = tracker.stored.type in ("count", "flag")
                if not isinstance(key, str) or (
                    is_count and not (isinstance(value, int) and value <= MAX_SEEDED_COUNT)
                ):
                    raise ValueError("the state cannot be stored")
                for _ in range(value if is_count else 1):
                    transaction.add(tracker.stored, key, None if is_count else value)


@dataclass
class Example:
    """A trial, and what the engine decided under each version."""

    trial: Trial
    old: Decision
    new: Decision
    note: str = ""
    """What has changed, if the two decisions do not show it."""
    approvers: tuple[dict[str, Any], ...] = ()
    """People whose approval is enough under one version only."""


Confirm: TypeAlias = Callable[[Trial], Example | None]


def run_both(trial: Trial, old: Version, new: Version) -> Example | None:
    """`None` if the trial is not a valid one."""
    with suppress(ValueError):
        example = Example(trial, trial.run(old)[0], trial.run(new)[0])
        if not {example.old.cause, example.new.cause} & {Cause.INVALID_ARGUMENTS, Cause.INTERNAL_ERROR}:
            return example
    return None


def is_weaker(one: Decision, other: Decision) -> bool:
    """Whether `other` has a weaker effect than `one`, or the same effect without all that `one` rewrote."""
    if one.effect is not other.effect or one.effect is Effect.DENY:
        return STRENGTH[other.effect] < STRENGTH[one.effect]
    if one.effect is Effect.REWRITE and one.response is not None:
        return repr(one.response) != repr(other.response)
    return one.before_rewrites is not None and not _is_kept(one.before_rewrites, one.outcome, other.outcome)


def _is_kept(before: Any, one: Any, other: Any) -> bool:
    if type(before) is type(one) is type(other) is dict:
        return all(_is_kept(*(each.get(key, _ABSENT) for each in (before, one, other))) for key in before | one)
    return any(one is each or one == each or repr(one) == repr(each) for each in (before, other))


def simplified(example: Example, confirm: Confirm, numbers: list[Any], deadline: float) -> Example:
    """The smallest and most ordinary example that can be reached by changing one value at a time.

    `numbers` are the constants of the rules, near which a number is easiest to understand.
    """
    near = sorted(
        {int(number) + step for number in numbers if abs(number) < 1e18 for step in (0, 1, -1)}, key=_plainness
    )
    budget, is_improved = _MAX_SHRINKS, True
    while is_improved:
        is_improved, trial = False, example.trial
        for simpler in _simpler_trials(trial, near[:12]):
            if (budget := budget - 1) < 0 or time.monotonic() > deadline:
                return example
            found = confirm(simpler)
            if found and _failures(found) <= _failures(example):
                example, is_improved = found, True
                break
    return example


def _failures(example: Example) -> int:
    return len(example.old.failures) + len(example.new.failures)


def _plainness(number: float) -> tuple[bool, bool, float]:
    return type(number) is not int, not number > 0, abs(number)


def _simpler_trials(trial: Trial, near: list[int]) -> Iterator[Trial]:
    event = trial.event
    for name, value in event.items():
        if name == "session":
            yield from [replace(trial, event=event | {name: DEFAULT_SESSION})] * (value != DEFAULT_SESSION)
        elif name != "tool" and not trial.history:
            yield from (replace(trial, event=event | {name: each}) for each in _simpler(value, near))
    yield from (replace(trial, state=each) for each in _simpler(dict(trial.state), near))
    yield from (replace(trial, approver=each) for each in _simpler(dict(trial.approver), near))


def _simpler(value: Any, near: list[int]) -> Iterator[Any]:
    if type(value) is dict:
        yield from ({name: item for name, item in value.items() if name != key} for key in value)
        yield from (value | {key: each} for key, item in value.items() for each in _simpler(item, near))
    elif type(value) is list:
        if len(value) <= 4:
            yield from (value[:at] + value[at + 1 :] for at in range(len(value)))
            yield from (
                [*value[:at], each, *value[at + 1 :]] for at, item in enumerate(value) for each in _simpler(item, near)
            )
    elif type(value) in (int, float):
        whole = [round(value)] if abs(value) < 1e18 else []
        yield from (each for each in dict.fromkeys([1, *near, *whole]) if _plainness(each) < _plainness(value))
    elif type(value) is str and (not value.isprintable() or not value.strip("ABCDEFGH")):
        yield from ("a", "".join(char if char.isprintable() else "a" for char in value).lower() or "x")
    elif value is None or type(value) is bool:
        yield "a"
