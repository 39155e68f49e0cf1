"""Compare two versions of a set of policies, for all events."""

import time
from collections.abc import Hashable, Iterator, Mapping

from guardrails.authoring.diff.approvers import easier_approval, is_easier_to_approve
from guardrails.authoring.diff.findings import Comparison, Finding, Subject
from guardrails.authoring.diff.fingerprints import Fingerprints
from guardrails.authoring.diff.placeholders import placeholder_findings
from guardrails.authoring.diff.questions import Answer, Question
from guardrails.authoring.diff.schema_keys import uncompared
from guardrails.authoring.diff.smt.outcomes import Model
from guardrails.authoring.diff.smt.solver import Term
from guardrails.authoring.diff.trackers import carried_over, tracker_findings
from guardrails.authoring.diff.trials import Example, Trial, is_weaker, run_both
from guardrails.authoring.diff.versions import Scenario, Version, changed_scenarios, role
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import HOOKS
from guardrails.policy.loader import PolicySet
from guardrails.policy.rules import Rule

DEFAULT_TIMEOUT = 60.0


def compare(
    old: PolicySet, new: PolicySet, schemas: Mapping[str, ToolSchema] | None = None, timeout: float = DEFAULT_TIMEOUT
) -> Comparison:
    """With `schemas`, only calls that fit them count. What is not settled in `timeout` seconds is `unknown`."""
    prints, deadline = Fingerprints(), time.monotonic() + timeout
    prints.stored_as = carried_over(old, new)
    comparison = Comparison(Version(old, schemas, prints), Version(new, schemas, prints))
    if old.digest == new.digest:
        return comparison
    findings = comparison.findings
    for key, place, is_old in uncompared(old, new):
        findings.append(Finding("unknown", Subject.at(key, place, is_old), doubt=f"`{key}` is not compared"))
    findings += _quoting(comparison.old, comparison.new)
    reported: set[tuple[str, Hashable]] = set()
    too_slow: set[Hashable] = set()
    settled: set[Hashable] = set()
    for scenario in changed_scenarios(comparison.old, comparison.new):
        comparison.scenarios += 1
        change = frozenset(map(scenario.key, scenario.changed))
        if ("looser", change) in reported or (content := _content(scenario)) in settled:
            continue
        settled.add(content)
        for verdict in ("looser", "stricter"):
            if (verdict, change) in reported:
                continue
            question = _question(scenario, verdict == "looser", deadline)
            answer = question.guess_briefly() if verdict == "looser" and change in too_slow else question.answer()
            if question.is_slow and answer.doubt and verdict == "looser":
                too_slow.add(change)
            if any(answer):
                finding = _finding(scenario, verdict, answer)
                findings += [] if (finding.verdict, change) in reported else [finding]
                reported.add((finding.verdict, change))
                break
    findings += placeholder_findings(old, new)
    findings += tracker_findings(comparison.old, comparison.new, deadline)
    findings[:] = {(each.verdict, each.subject.name): each for each in findings[::-1]}.values()
    findings.sort(key=lambda each: (each.subject.file, each.subject.line))
    return comparison


def _content(scenario: Scenario) -> Hashable:
    """Scenarios with the same content have the same answers."""
    reads_tool = any(path[0] == "tool" for side in scenario.triggers for each in side for path in each.references)
    tool = scenario.tool if reads_tool or scenario.schema else scenario.tool is None
    return scenario.hook, tool, *(tuple(map(scenario.key, side)) for side in scenario.triggers)


def _question(scenario: Scenario, is_about_looser: bool, deadline: float) -> Question:
    order = slice(None, None, 1 if is_about_looser else -1)
    renamed = frozenset(scenario.new.trackers.keys() - scenario.old.trackers.keys())

    def formula(model: Model) -> Term:
        # A tracker with a new name starts empty, which makes the more telling example.
        forgotten = renamed if model.smt.searching and is_about_looser else frozenset()
        one, other = [model.outcome(0), model.outcome(1, forgotten)][order]
        return model.smt.any([model.is_weaker(one, other), is_easier_to_approve(model, one, other)])

    def confirm(trial: Trial) -> Example | None:
        example = run_both(trial, scenario.old, scenario.new)
        if not example or is_weaker(*[example.old, example.new][order]):
            return example
        return easier_approval(example, scenario, *[scenario.old, scenario.new][order])

    return Question(scenario, scenario.changed, formula, confirm, deadline)


def _finding(scenario: Scenario, verdict: str, answer: Answer) -> Finding:
    subject = _subject(scenario, answer.example)
    if answer.example:
        return Finding(verdict, subject, answer.example)
    if verdict == "looser":
        return Finding("unknown", subject, doubt=answer.doubt)
    return Finding(verdict, subject, doubt="no outcome is weaker; whether any is stronger was not settled")


def _subject(scenario: Scenario, example: Example | None) -> Subject:
    """The changed rule that best explains an example: one that acted under one version only, if there is one."""
    old, new = (set(map(_id, each.rules)) for each in (example.old, example.new)) if example else (set(), set())
    changed = sorted(
        scenario.changed, key=lambda each: (_id(each.name) not in old ^ new, _id(each.name) not in old | new)
    )
    if scenario.has_new_default and not (changed and _id(changed[0].name) in old ^ new):
        version = scenario.new if scenario.new.policies.policies else scenario.old
        default = version.default(scenario.hook)
        policies = sorted(
            version.policies.policies,
            key=lambda each: (each.default is not default, "default" not in each.document.file.root.children),
        )
        return Subject.at("default", policies[0].document.file.root.at("default"), version is scenario.old)
    name, old_names = changed[0].name, {policy.name for policy in scenario.old.policies.policies}
    # A policy that is named after its file has another name in each version.
    renamed = [f"{each.name}/{_id(name)}" for each in scenario.new.policies.policies if each.name not in old_names]
    kept = next(filter(None, map(scenario.new.by_name.get, [name, *renamed])), None)
    found = kept or changed[0]
    return Subject.at(found.name, found.place, not kept)


def _id(name: str) -> str:
    return name.partition("/")[2]


def _quoting(old: Version, new: Version) -> Iterator[Finding]:
    """A denial is no stricter than what it replaces if its text quotes the value that it withholds."""

    def quotes(rule: Rule) -> set[int]:
        variables = {name for hook in rule.hooks if hook != "before_tool" for name in HOOKS[hook].variables}
        withheld = variables - {"tool", "args"}
        parts = [part for each in (rule.reason, rule.respond) if each and withheld for part in each.expressions]
        return {
            new.prints.expression(part, rule.policy)
            for part in parts
            if {path[0] for path in part.references} & {*withheld, "defs"}
        }

    old_rules, new_rules = ([each for each in version.triggers if isinstance(each, Rule)] for version in (old, new))
    unchanged = set()
    always_quoted: dict[str, set[int]] = {}  # by hook
    for rule in old_rules:
        parts = quotes(rule)
        for hook in rule.hooks:
            always_quoted[hook] = always_quoted.get(hook, parts) & parts
            unchanged |= {(old.prints.with_tools(rule), hook, part) for part in parts}
    for rule in new_rules:
        if role(rule) == "deny" and any(
            part not in always_quoted.get(hook, [part]) and (new.prints.with_tools(rule), hook, part) not in unchanged
            for part in quotes(rule)
            for hook in rule.hooks
        ):
            doubt = "its `reason` or `respond` may now quote what is withheld"
            yield Finding("unknown", Subject.at(rule.name, rule.place), doubt=doubt)
