"""Why an event is decided as it is. Nothing here commits or logs."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from guardrails.cel.codegen.compiler import compile_value
from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.interop import as_data
from guardrails.cel.runtime.operations import as_bool
from guardrails.cel.syntax import nodes
from guardrails.engine.active_policies import ActivePolicies
from guardrails.engine.decide.judge import judge, new_decision, refuse_for_error
from guardrails.engine.decide.plans import Plan
from guardrails.engine.decide.rewrites import rewrite
from guardrails.engine.hooks import Hooks, Reply
from guardrails.engine.tools.conversion import converted
from guardrails.engine.tools.schemas import ArgumentError, ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.events import HOOKS, Decision, Effect, Event
from guardrails.policy.compile.expressions import Expression
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.rules import Rule
from guardrails.state import StateManager
from guardrails.terminal import printable

_MAX_SHOWN = 160


class Part(NamedTuple):
    """A sub-expression and its value, as text."""

    expression: str
    value: str
    depth: int


class RuleTrace(NamedTuple):
    rule: str
    effect: str
    shadow: bool
    status: str
    """`matched`, `not matched` or `failed`."""
    parts: list[Part]
    after_rewrites: bool


class StateRead(NamedTuple):
    tracker: str
    key: str
    value: str


class Explanation(NamedTuple):
    """`str()` gives it as text. It shows values unmasked, so treat it as you would the event itself."""

    decision: Decision
    rules: list[RuleTrace]
    state: list[StateRead]
    steps: list[str]
    """How the effect was reached."""

    def as_dict(self) -> dict[str, Any]:
        return {
            "rules": [rule._asdict() | {"parts": [part._asdict() for part in rule.parts]} for rule in self.rules],
            "state": [read._asdict() for read in self.state],
            "steps": self.steps,
        }

    def __str__(self) -> str:
        lines = []
        for rule in self.rules:
            notes = [rule.effect, *["shadow"] * rule.shadow, *["after rewrites"] * rule.after_rewrites]
            lines.append(f"{rule.rule} ({', '.join(notes)}): {rule.status}")
            lines += [f"{'  ' * (part.depth + 1)}{part.expression}  =>  {part.value}" for part in rule.parts]
        lines += [f"state {read.tracker} for {read.key}: {read.value}" for read in self.state]
        return "\n".join(map(printable, [*lines, *self.steps]))


class Explainer(Hooks[Explanation]):
    """`guard.explain(name, args)` explains a tool call. Other hooks are methods: `guard.explain.after_tool(...)`."""

    def __init__(self, active: ActivePolicies, manager: StateManager) -> None:
        self._active = active
        self._manager = manager

    def __call__(self, *arguments: Any, hook: str = "before_tool", **keywords: Any) -> Explanation:
        if hook not in HOOKS:
            raise GuardrailsError(f"there is no hook `{hook}`")
        explanation: Explanation = getattr(self, hook)(*arguments, **keywords)
        return explanation

    def _take_reply(self, reply: Reply) -> Explanation:
        raise GuardrailsError("an answer cannot be explained; explain the call that was asked about")

    def _decide(
        self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None
    ) -> Explanation:
        runner, manager = self._active.runner, self._manager
        evaluation = EvalContext()
        evaluation.clock = manager.clock
        try:
            plan = runner.plan(hook, tool)
            evaluation.begin(manager.begin())
            rules = [each for each in runner.index.triggers(hook, plan.tool) if isinstance(each, Rule)]
            return explain(plan, sorted(rules, key=lambda rule: rule.order), event, evaluation, schema or plan.schema)
        except Exception as error:
            decision = refuse_for_error(new_decision(hook, event), error)
            return Explanation(decision, [], [], [f"deny: {decision.reason}"])


def explain(
    plan: Plan, rules: list[Rule], event: Event, evaluation: EvalContext, schema: ToolSchema | None
) -> Explanation:
    decision = judge(plan, event, evaluation, schema)
    try:
        event = converted(plan.hook, event, schema) if "args" in event else event
    except ArgumentError:
        return Explanation(decision, [], [], [f"deny, before any rule: {decision.reason}"])
    traces, rewritten = [], event
    for rule in rules:
        if rule.effect is Effect.REWRITE:
            traces.append(_trace(rule, rewritten, evaluation))
            rewritten = rewritten if rule.shadow else rewrite([rule], rewritten, evaluation.again(), {})[0]
        elif rule.effect is Effect.ALLOW:
            traces.append(_trace(rule, decision.outcome, evaluation))
        else:
            traces.append(first := _trace(rule, event, evaluation))
            if decision.changed and (again := _trace(rule, decision.outcome, evaluation)) != first:
                traces.append(again._replace(after_rewrites=True))
    state = [
        StateRead(each.stored.name, _shown(each.per.evaluate(event, evaluation)), _shown(each.read(event, evaluation)))
        for each in dict.fromkeys(tracker for rule in rules for tracker in rule.trackers)
    ]
    return Explanation(decision, traces, state, list(_steps(plan, decision, event, traces)))


def _trace(rule: Rule, event: Event, evaluation: EvalContext) -> RuleTrace:
    result = as_bool(rule.condition.evaluate(event, evaluation.again())) if rule.condition else True
    parts = list(_parts(rule, rule.condition, event, evaluation, 0, set())) if rule.condition else []
    status = "failed" if type(result) is Failure else "matched" if result else "not matched"
    return RuleTrace(rule.name, rule.effect.value, rule.shadow, status, parts, False)


def _parts(
    rule: Rule, whole: Expression, event: Event, evaluation: EvalContext, depth: int, seen: set[str]
) -> Iterator[Part]:
    pending = [(whole.tree, depth)]
    while pending:
        node, depth = pending.pop()
        text = " ".join(whole.text[node.start : node.end].split())
        if not (text in seen or (node is not whole.tree and _is_literal(node))):
            seen.add(text)
            evaluate = whole.evaluate if node is whole.tree else compile_value(node, whole.scope)
            yield Part(_cut(text), _shown(evaluate(event, evaluation.again())), depth)
            depth += 1
        path = nodes.path_of(node)
        if path and path[0] == "defs" and (named := rule.policy.named.get(path[:2])) and named.text not in seen:
            yield from _parts(rule, named, event, evaluation, depth, seen)
        pending += [(child, depth) for child in reversed(() if path else _operands(node, whole))]


def _operands(node: nodes.Node, whole: Expression) -> Sequence[nodes.Node]:
    """A macro's body has no value apart from its variables."""
    if isinstance(node, nodes.Macro):
        return node.children[:1]
    if isinstance(node, nodes.Has | nodes.OptionalSelect) and nodes.path_of(node.children[0]):
        return ()
    return whole.scope.library.resolve(node)[1] if isinstance(node, nodes.Call) else node.children


def _is_literal(node: nodes.Node) -> bool:
    return all(isinstance(each, nodes.Literal | nodes.ListOf | nodes.MapOf) for each in node.walk())


def _shown(value: Any) -> str:
    if type(value) is Failure:
        return f"error: {value.message}"
    try:
        return _cut(json.dumps(as_data(Frame(), value), ensure_ascii=False, default=repr, skipkeys=True))
    except (CelError, ValueError) as error:
        return f"({error})"


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."


def _steps(plan: Plan, decision: Decision, event: Event, traces: list[RuleTrace]) -> Iterator[str]:
    if "args" in event and _shown(event["args"]) != _shown(decision.event["args"]):
        yield f"the arguments were converted to {_shown(event['args'])}"
    for name in decision.changed:
        yield f"rewrites changed `{name}` to {_shown(decision.outcome[name])}"
    for failure in decision.failures:
        yield f"{failure.rule} failed, and counts at its most restrictive: {failure.cause}"
    if plan.default is not Effect.ALLOW:
        lifted = any(each.effect == "allow" and each.status == "matched" and not each.shadow for each in traces)
        yield f"the default is {plan.default}, and {'an' if lifted else 'no'} allow rule lifts it"
    if decision.shadow is not None:
        yield f"with shadow rules enforced it would be {decision.shadow.effect}"
    if decision.effect is Effect.ALLOW:
        yield "allow: " + ("no rule blocks it" if traces else "no rule applies")
    else:
        yield f"{decision.effect}, the strongest effect: {decision.reason}"
