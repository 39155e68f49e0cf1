"""The production loader and `DecisionRunner`, with a manual clock, in-memory state and no log."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from guardrails.engine.approvals.workflow import Approvals
from guardrails.engine.decide.plans import RuleIndex
from guardrails.engine.decide.runner import DecisionRunner, QuestionSettings
from guardrails.engine.explain import Explanation, explain
from guardrails.engine.hooks import Hooks, Reply
from guardrails.engine.tools.schemas import ToolSchema, schemas_by_name
from guardrails.events import Decision, Event
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.loader import load_policies
from guardrails.policy.rules import Rule
from guardrails.state import StateManager, open_store

if TYPE_CHECKING:
    from guardrails.sensitive import Kind


class Application(NamedTuple):
    """What the application would pass to `Guard.load`."""

    tools: Iterable[Any] | None = None
    functions: Mapping[str, Callable[..., Any]] | None = None
    kinds: Sequence["Kind"] = ()


def load_index(
    sources: Sequence[str], application: Application, base: Path | None = None, enforce: bool = False
) -> RuleIndex:
    """Load and index policies. `enforce` turns shadow mode off for all of them. Raises `PolicyError`."""
    schemas = None if application.tools is None else schemas_by_name(application.tools)
    parameters = None if schemas is None else {name: each.parameters for name, each in schemas.items()}
    policies = load_policies(sources, parameters, application.functions, base, kinds=application.kinds)
    if enforce:
        parts: list[Any] = [*policies.rules, *policies.trackers, *(each.document for each in policies.policies)]
        for part in parts:
            part.shadow = False
    return RuleIndex(policies, schemas)


class Sandbox(Hooks[Decision]):
    """A guard that starts with no state. `now` is its clock."""

    def __init__(self, index: RuleIndex, now: float) -> None:
        self.now = now
        self.manager = StateManager(open_store("memory"), lambda: self.now)
        self.runner = DecisionRunner(index, self.manager, None, QuestionSettings())

    def _decide(self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None) -> Decision:
        return self.runner.decide(hook, tool, event, call_id, schema)

    def _take_reply(self, reply: Reply) -> Decision:
        return Approvals(self.runner).decide(reply)

    def explain(self, decision: Decision) -> Explanation:
        """Explain how the event of `decision` is decided with the current state."""
        plan, evaluation = self.runner.plan(decision.hook, decision.tool), EvalContext()
        evaluation.clock = self.manager.clock
        rules = [each for each in self.runner.index.triggers(decision.hook, plan.tool) if isinstance(each, Rule)]
        rules.sort(key=lambda rule: rule.order)
        return self.manager.transact(
            lambda step: explain(plan, rules, decision.event, evaluation.begin(step), plan.schema)
        )
