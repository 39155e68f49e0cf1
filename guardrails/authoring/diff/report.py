"""A comparison as text, Markdown, JSON and policy tests."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from guardrails.authoring.diff.findings import Comparison, Finding
from guardrails.authoring.diff.samples import blank_trial
from guardrails.authoring.diff.trials import START, Example, Trial, is_weaker, run_both
from guardrails.authoring.testing.models import DEFAULT_SESSION
from guardrails.authoring.yaml_writer import entry, flow
from guardrails.cel.runtime.interop import as_json
from guardrails.cel.syntax.nodes import path_of
from guardrails.events import Cause, Decision, Effect
from guardrails.terminal import counted, printable

_MAX_SHOWN = 200
_PAST = {Effect.ALLOW: "allowed", Effect.REWRITE: "rewritten", Effect.ASK: "sent for approval", Effect.DENY: "denied"}
_SUMMARIES = {
    "same": "every event gets the same outcome",
    "stricter": "no event gets a weaker outcome",
    "looser": "some events get a weaker outcome",
    "unknown": "no loosening was found, but it could not be ruled out",
}


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    if len(text) <= _MAX_SHOWN:
        return text
    return f"{text[:_MAX_SHOWN]}... ({len(value if isinstance(value, str | list | dict) else text):,} long)"


def _call(trial: Trial) -> str:
    event = {name: value for name, value in trial.event.items() if name not in ("tool", "args", "context", "session")}
    arguments = trial.event["args"] if trial.tool else event
    call = f"{trial.tool or trial.hook}({', '.join(f'{name}={_shown(value)}' for name, value in arguments.items())})"
    return call + "".join(f" -> {_shown(value)}" for value in event.values() if trial.tool)


def _state(comparison: Comparison, trial: Trial) -> dict[str, Any]:
    trackers = comparison.new.trackers | comparison.old.trackers
    return {tracker.stored.name: trial.state[key] for key, (tracker, _) in trackers.items() if trial.state.get(key)}


def _length(seconds: float) -> str:
    unit, size = next(each for each in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)) if seconds % each[1] == 0)
    return f"{seconds // size:.0f}{unit}"


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _outcome(decision: Decision, code: Callable[[str], str]) -> str:
    text = _PAST[decision.effect]
    if decision.effect is Effect.REWRITE and decision.response is not None:
        return f"answered with {code(_shown(decision.response))}"
    if decision.changed and decision.effect is not Effect.DENY:
        values = ", ".join(code(_shown(decision.outcome[name])) for name in decision.changed)
        text += f" {'to' if decision.effect is Effect.REWRITE else 'with'} {values}"
    if decision.cause is Cause.RULE_FAILED:
        text += f" (since {code(decision.failures[0].rule)} could not be evaluated)"
    return text


def sentence(comparison: Comparison, finding: Finding, code: Callable[[str], str]) -> str:
    """`code` marks up text that comes from a policy or an event."""

    def marked(text: str) -> str:
        return "".join(code(part) if at % 2 else part for at, part in enumerate(text.split("`")))

    if not (example := finding.example):
        return marked(finding.doubt)
    trial, event = example.trial, example.trial.event
    given = {"context": event["context"]} if event["context"] else {}
    given |= {"session": event["session"]} if event["session"] != DEFAULT_SESSION else {}
    given |= {"now": _time(trial.start)} if trial.start != START else {}
    values = [code(f"{name} = {_shown(value)}") for name, value in (given | _state(comparison, trial)).items()]
    parts = [f"with {' and '.join(values)}"] if values else []
    for call, same in groupby(map(_call, trial.history)):
        parts.append(f"after {counted(len(list(same)), 'call')} of {code(call)}")
    parts += [f"{_length(trial.wait)} later"] if trial.wait else []
    change = marked(example.note) or f"was {_outcome(example.old, code)}, and is now {_outcome(example.new, code)}"
    people = " and ".join(code(_shown(each)) for each in example.approvers)
    return ", ".join([*parts, f"{code(_call(trial))} {change} {people}".rstrip()])


def _place(finding: Finding) -> str:
    subject = finding.subject
    return f"{subject.file}:{subject.line}{' in the old version' if subject.is_removed else ''}"


def _ordered(comparison: Comparison) -> list[Finding]:
    return [each for verdict in ("looser", "unknown", "stricter") for each in comparison.of(verdict)]


def as_text(comparison: Comparison) -> Iterator[str]:
    for finding in _ordered(comparison):
        yield printable(f"{_place(finding)}: {finding.verdict}: {finding.subject.name}")
        yield printable(f"  {sentence(comparison, finding, '`{}`'.format)}") + "\n"
    yield f"{comparison.verdict}: {_SUMMARIES[comparison.verdict]}"


def _markdown_code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}" if len(fence) > 1 else f"`{printable(text)}`"


def as_markdown(comparison: Comparison) -> Iterator[str]:
    yield f"### Policy change: {comparison.verdict}\n\n{_SUMMARIES[comparison.verdict].capitalize()}.\n"
    for finding in _ordered(comparison):
        where = f"{_markdown_code(finding.subject.name)} at {_markdown_code(_place(finding))}"
        yield f"- **{finding.verdict}**, {where}: {sentence(comparison, finding, _markdown_code)}"


def as_data(comparison: Comparison) -> dict[str, Any]:
    def described(finding: Finding) -> dict[str, Any]:
        name, file, line, is_removed = finding.subject
        fields = {"rule": name, "file": file, "line": line, "removed": is_removed}
        fields["message"] = sentence(comparison, finding, "`{}`".format)
        if example := finding.example:
            trial = example.trial
            fields |= {"hook": trial.hook, "args": None, **trial.event, "tool": trial.tool}
            fields |= {"state": _state(comparison, trial), "history": list(_steps(trial.history)), "wait": trial.wait}
            fields |= {"approvers": list(example.approvers)} if example.approvers else {}
            fields |= {"at": _time(trial.start), "old": example.old.effect.value, "new": example.new.effect.value}
        return {key: as_json(value) for key, value in fields.items()}

    lists = {"examples": "looser", "unknown": "unknown", "stricter": "stricter"}
    return {"verdict": comparison.verdict} | {
        key: [*map(described, comparison.of(each))] for key, each in lists.items()
    }


def _step(trial: Trial) -> dict[str, Any]:
    step = {"hook": trial.hook, **trial.event, "tool": trial.tool}
    usual: dict[str, Any] = {"hook": "before_tool", "tool": None, "context": {}, "session": DEFAULT_SESSION}
    return {key: step[key] for key in dict.fromkeys(["hook", "tool", *step]) if step[key] != usual.get(key, ...)}


def _steps(history: tuple[Trial, ...]) -> Iterator[dict[str, Any]]:
    for step, same in groupby(map(_step, history)):
        yield step | ({"repeat": count} if (count := len(list(same))) > 1 else {})


def _with_history(comparison: Comparison, example: Example) -> Example | None:
    """The example with its state built up by events, since a test cannot store state. `None` if that fails."""
    trial, history = example.trial, list(example.trial.history)
    for key, (tracker, policy) in comparison.old.trackers.items():
        if value := trial.state.get(key):
            source = next(each for each in policy.sources if each.tracker is tracker)
            named = next(iter(source.tools.names), None) if source.tools else None
            tool = trial.tool if trial.tool and source.covers(trial.tool) else named
            blank = blank_trial(source.hooks[0], tool)
            event = blank.event | {
                name: each for name, each in trial.event.items() if name in blank.event and name != "tool"
            }
            if source.value and (path := path_of(source.value.tree)):
                event[path[0]] = value if len(path) == 1 else {**event.get(path[0], {}), path[-1]: value}
            history += [replace(blank, event=event)] * (1 if source.value else value)
    found = run_both(replace(trial, state={}, history=tuple(history)), comparison.old, comparison.new)
    return found if found and found.old.effect is example.old.effect else None


def as_tests(comparison: Comparison) -> Iterator[str]:
    """A test file that expects the old outcomes. It passes for the old version, and fails for the new one."""
    lines = list(_cases(comparison))
    yield from ["tests: []" if all(line.startswith("  #") for line in lines) else "tests:", *lines]


def _cases(comparison: Comparison) -> Iterator[str]:
    for finding in comparison.of("looser"):
        assert finding.example is not None
        example, name = _with_history(comparison, finding.example), f"{finding.subject.name} is not loosened"
        if not example or not is_weaker(example.old, example.new):
            yield printable(f"  # No test shows this: {sentence(comparison, finding, '`{}`'.format)}")
            continue
        trial, old = example.trial, example.old
        expected: dict[str, Any] = {"effect": old.effect.value}
        expected |= {"fails": list(dict.fromkeys(each.rule for each in old.failures))} if old.failures else {}
        if old.effect is not Effect.DENY:
            expected |= {key: old.outcome[key] for key in old.changed}
            expected |= {"response": old.response} if old.effect is Effect.REWRITE and old.response is not None else {}
        last = _step(trial) | ({"wait": _length(trial.wait)} if trial.wait else {})
        last["expect"] = expected if len(expected) > 1 else old.effect.value
        head = {"name": name} | ({"at": _time(trial.start)} if trial.start != START else {})
        if trial.history:
            yield from [
                *entry(head),
                "    steps:",
                *(f"      - {flow(step)}" for step in (*_steps(trial.history), last)),
            ]
        else:
            yield from entry(head | last)
