"""Running tests."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

from guardrails.authoring.sandbox import Application, Sandbox
from guardrails.authoring.testing.coverage import Coverage
from guardrails.authoring.testing.expectations import has_assertions, is_unjudged, mismatches
from guardrails.authoring.testing.models import DEFAULT_SESSION, CaseStep, seconds_at
from guardrails.authoring.testing.steps import hook_of, send, steps_of
from guardrails.authoring.testing.suites import Suite, find_test_files
from guardrails.cel.errors import suggest
from guardrails.durations import to_seconds
from guardrails.events import Decision, Effect
from guardrails.policy.problems import PolicyError, Problem
from guardrails.policy.source.located import Located
from guardrails.terminal import printable


@dataclass
class CaseResult:
    """One test. It passed if it has no `problems`."""

    file: str
    name: str
    line: int
    problems: list[Problem] = field(default_factory=list)
    why: str = ""
    """How the decision of the step that failed was reached."""
    seconds: float = 0.0

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.problems), *([self.why] if self.why else [])])


@dataclass
class ResultSet:
    results: list[CaseResult] = field(default_factory=list)
    broken: dict[str, PolicyError] = field(default_factory=dict)
    """The test files that could not be run."""
    coverage: Coverage = field(default_factory=Coverage)

    @property
    def failed(self) -> list[CaseResult]:
        return [result for result in self.results if result.problems]


def run_tests(sources: Sequence[str], application: Application | None = None, only: str = "") -> ResultSet:
    """Run the tests in files and folders. With `only`, run just those whose name contains it."""
    report, suites = ResultSet(), []
    for path in find_test_files(sources):
        try:
            suites.append(Suite(path, application))
            report.coverage.include_suite(suites[-1])
        except PolicyError as error:
            report.broken[str(path)] = error
    for folder in filter(Path.is_dir, map(Path, sources)):
        report.coverage.include_folder(folder)
    for suite in suites:
        if not suite.cases:
            problem = suite.root.at("tests").problem("this file has no tests")
            report.results.append(CaseResult(str(suite.path), "tests", problem.line, [problem]))
        for number, (case, place) in enumerate(suite.cases):
            if only.lower() in suite.name_of(case, place).lower():
                report.results.append(run_case(suite, number, report.coverage))
    return report


def run_case(suite: Suite, number: int, coverage: Coverage | None = None) -> CaseResult:
    """Run one test. It adds to `coverage` only if it passes, and only for steps that expect something."""
    started, run = perf_counter(), _CaseRun(suite, number)
    result = CaseResult(str(suite.path), suite.name_of(run.case, run.place), run.place.problem("").line)
    result.problems = run.run_steps()
    if result.problems and run.latest is not None:
        result.why = _CaseRun(suite, number).explain(run.latest, run.events)
    if coverage is not None and not result.problems:
        coverage.count(run.index, run.checked)
    result.seconds = perf_counter() - started
    return result


class _CaseRun:
    def __init__(self, suite: Suite, number: int) -> None:
        self.case, self.place = suite.cases[number]
        self.index = suite.indexes[number]
        self.checked: list[Decision] = []
        self.latest: Decision | None = None
        self.events = 0
        self._stop_before: int | None = None
        self._suite = suite
        self._sandbox = Sandbox(self.index, seconds_at(self.case.at or suite.model.at))
        self._questions: dict[int, Decision] = {}

    def explain(self, decision: Decision, event_number: int) -> str:
        """Explain a decision, after running the test again up to that event to rebuild the state."""
        if is_unjudged(decision.cause, decision.rules) or (decision.answer and not decision.answer.approved):
            return f"deny: {printable(decision.reason)}"
        self._stop_before = event_number
        self.run_steps()
        return str(self._sandbox.explain(decision))

    def run_steps(self) -> list[Problem]:
        """Run the steps. Stop at the first failure, since later steps would start from the wrong state."""
        steps = steps_of(self.case, self.place)
        if not any(has_assertions(step.expect) for step, _ in steps):
            return [self.place.problem("this test expects nothing", "add `expect: allow`, or another effect")]
        for number, (step, place) in enumerate(steps, 1):
            if step.at is not None:
                self._sandbox.now = seconds_at(step.at)
            for repetition in range(1, step.repeat + 1):
                self._sandbox.now += to_seconds(step.wait) if step.wait else 0
                self.events += 1
                self._suite.facts.use(self._suite.model.facts | self.case.facts | step.facts)
                if self.events == self._stop_before:
                    return []
                if problems := self._run_step(number, step, place):
                    suffix = f" (on turn {repetition} of {step.repeat})" if step.repeat > 1 else ""
                    return [problem._replace(message=problem.message + suffix) for problem in problems]
        return []

    def _run_step(self, number: int, step: CaseStep, place: Located) -> list[Problem]:
        self.latest = None
        if step.approve is not None:
            asked = max(self._questions, default=0) if step.question is None else step.question
            if asked not in self._questions:
                subject = "no step before this one" if step.question is None else f"step {asked} has not"
                return [place.at("approve").key_problem(f"there is nothing to answer: {subject} asked")]
            decision = self._sandbox.resolve(self._questions[asked], step.approve, step.by, note=step.note)
        elif hook := hook_of(step):
            decision = send(self._sandbox, hook, step, *self._session_and_context(step))
        else:
            return []
        self.latest = decision
        if decision.effect is Effect.ASK and not decision._is_repeat:
            self._questions[number] = decision
        if has_assertions(step.expect):
            self.checked.append(decision)
        known = self._suite.tool_names
        if known is not None and step.tool is not None and step.tool not in known and decision.response is None:
            return [place.at("tool").problem(f"there is no tool `{step.tool}`", suggest(step.tool, known))]
        return mismatches(step.expect, place, decision, self.index.policies)

    def _session_and_context(self, step: CaseStep) -> tuple[Any, dict[str, Any]]:
        named = [each.session for each in (step, self.case) if "session" in each.model_fields_set]
        return named[0] if named else DEFAULT_SESSION, self._suite.model.context | self.case.context | step.context
