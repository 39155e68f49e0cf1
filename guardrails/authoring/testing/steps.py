"""Validating the keys of a test step, and turning the step into a hook call."""

from collections.abc import Iterator
from typing import Any

from guardrails.authoring.testing.models import Case, CaseStep
from guardrails.engine.hooks import Hooks, Result
from guardrails.events import HOOKS
from guardrails.policy.problems import Problem
from guardrails.policy.source.located import Located

_VARIABLES = frozenset(name for hook in HOOKS.values() for name in hook.variables)
_OUTCOMES = frozenset(name for hook in HOOKS.values() for name in hook.writable)
_REQUIRED = frozenset({"tool", "result", "error"})
_CLOCK = frozenset({"at", "wait"})
_ANSWER = frozenset({"approve", "question", "by", "note"})
_OF_CASE = frozenset({"name", "vars", "steps"})
_SHARED_BY_STEPS = frozenset({"session", "context", "facts", "at"})


def hook_of(step: CaseStep) -> str | None:
    """The step's hook; `None` for an answer, or for a step that only moves the clock."""
    given = step.model_fields_set
    if step.hook is not None or "tool" not in given:
        hook: str | None = step.hook
        return hook
    return "after_tool" if "result" in given else "on_tool_error" if "error" in given else "before_tool"


def send(hooks: Hooks[Result], hook: str, step: CaseStep, session: Any, context: dict[str, Any]) -> Result:
    """Call the hook's method, as an application would."""
    values = {name: getattr(step, name) for name in HOOKS[hook].variables}
    if "tool" in values:
        values["name"] = values.pop("tool")
    for name, empty in (("text", ""), ("messages", [])):
        if name in values and name not in step.model_fields_set:
            values[name] = empty
    result: Result = getattr(hooks, hook)(**values, session=session, context=context)
    return result


def steps_of(case: Case, place: Located) -> list[tuple[CaseStep, Located]]:
    return [(case, place)] if case.steps is None else list(zip(case.steps, place.at("steps").items(), strict=True))


def case_problems(case: Case, place: Located) -> Iterator[Problem]:
    if case.steps is not None:
        for key in case.model_fields_set - _OF_CASE - _SHARED_BY_STEPS:
            yield place.at(key).key_problem(f"a test with `steps` has no `{key}` of its own", "move it into a step")
    for step, site in steps_of(case, place):
        yield from _step_problems(step, site)


def _step_problems(step: CaseStep, place: Located) -> Iterator[Problem]:
    given, hook = step.model_fields_set - _OF_CASE, hook_of(step)
    if "approve" in given:
        for key in given - _ANSWER - _CLOCK - {"expect", "facts"}:
            yield place.at(key).key_problem(f"an answer has no `{key}`", "give `approve` a step of its own")
        hook = "before_tool"
    elif hook is None:
        if given - _CLOCK or not given:
            yield place.problem("this step has no event", "add `tool`, `hook` or `approve`")
        return
    else:
        variables = HOOKS[hook].variables
        for key in given & _ANSWER:
            yield place.at(key).key_problem(f"`{key}` needs `approve`")
        for key in given & _VARIABLES - variables.keys():
            yield place.at(key).key_problem(f"`{hook}` has no `{key}`", f"it has {', '.join(variables)}")
        for key in _REQUIRED.intersection(variables) - given:
            yield place.problem(f"`{hook}` needs `{key}`")
    for expected, site in ((step.expect, ("expect",)), (step.expect and step.expect.shadow, ("expect", "shadow"))):
        for key in expected.model_fields_set & _OUTCOMES - HOOKS[hook].variables.keys() if expected else ():
            yield place.at(*site, key).key_problem(f"`{hook}` has no `{key}`")
