"""A loaded policy and its parts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from guardrails.cel.codegen.compiler import Scope
from guardrails.events import Effect
from guardrails.policy.compile.edits import Edit
from guardrails.policy.compile.expressions import Expression
from guardrails.policy.compile.interpolation import TextTemplate, ValueTemplate
from guardrails.policy.compile.selectors import ToolPatterns
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.source.includes import Document
from guardrails.policy.source.located import Located

if TYPE_CHECKING:
    from guardrails.state import Tracker


@dataclass(eq=False, repr=False)
class Trigger:
    """The base of rules and tracker sources: it selects events by hook, tool and condition."""

    name: str
    policy: "Policy"
    place: Located
    hooks: list[str]
    tools: ToolPatterns | None
    except_tools: ToolPatterns | None
    condition: Expression | None

    def covers(self, tool: str) -> bool:
        return (self.tools is None or tool in self.tools) and tool not in (self.except_tools or ())

    def expressions(self) -> Iterator[Expression]:
        if self.condition:
            yield self.condition

    @cached_property
    def references(self) -> frozenset[tuple[str, ...]]:
        """All variables that its expressions read, directly or through defs and trackers."""
        found: set[tuple[str, ...]] = set()
        pending = list(self.expressions())
        while pending:
            new = pending.pop().references - found
            found |= new
            pending += [self.policy.named[reference] for reference in new if reference in self.policy.named]
        return frozenset(found)

    @cached_property
    def trackers(self) -> list["PolicyTracker"]:
        """The trackers that it reads."""
        return [each for name, each in self.policy.trackers.items() if ("state", name) in self.references]


@dataclass(frozen=True)
class Approvers:
    """Who may answer an `ask` rule's questions."""

    condition: Expression | None
    count: int
    allows_self: bool


@dataclass(eq=False, repr=False)
class Rule(Trigger):
    effect: Effect
    shadow: bool
    order: int
    """Its position among all the loaded rules."""
    reason: TextTemplate | None = None
    respond: ValueTemplate | None = None
    edits: list[Edit] = field(default_factory=list)
    approvers: Approvers | None = None

    def expressions(self) -> Iterator[Expression]:
        yield from super().expressions()
        yield from self.reason.expressions if self.reason else ()
        yield from self.respond.expressions if self.respond else ()
        yield from (edit.value for edit in self.edits if edit.value)
        if self.approvers and self.approvers.condition:
            yield self.approvers.condition


@dataclass(eq=False, repr=False)
class TrackerSource(Trigger):
    tracker: "PolicyTracker"
    value: Expression | None
    outcome: str

    def expressions(self) -> Iterator[Expression]:
        yield from super().expressions()
        yield self.tracker.per
        if self.value:
            yield self.value


class PolicyTracker:
    def __init__(self, stored: "Tracker", per: Expression, place: Located) -> None:
        self.stored = stored
        self.per = per
        self.place = place
        self.shadow = False
        """Whether only shadow rules use it. If so, a failure to update it does not deny the call."""

    def read(self, event: Mapping[str, Any], evaluation: EvalContext) -> Any:
        return evaluation.read(self.stored, self.per.evaluate(event, evaluation))


class Policy:
    """One document, parsed."""

    def __init__(self, document: Document, scope: Scope) -> None:
        self.document = document
        self.name = document.name
        self.scope = scope
        self.default = Effect(document.file.model.default)
        self.rules: list[Rule] = []
        self.sources: list[TrackerSource] = []
        self.trackers: dict[str, PolicyTracker] = {}
        self.named: dict[tuple[str, ...], Expression] = {}
        """The expression behind `("defs", name)` or `("state", name)`: the def itself, or the tracker's `per`."""
