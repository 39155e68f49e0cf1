"""Changes to what a tracker remembers, under a name that both versions have.

Remembering less is a loosening. Remembering more is stricter only if no rule lets more through for a higher value.
"""

import math
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

from guardrails.authoring.diff.findings import Finding, Subject
from guardrails.authoring.diff.questions import Answer, Question
from guardrails.authoring.diff.smt.outcomes import Model
from guardrails.authoring.diff.smt.solver import Term
from guardrails.authoring.diff.trials import Example, Trial, is_weaker, run_both
from guardrails.authoring.diff.versions import Scenario, Version, differing, role, scenarios
from guardrails.cel.syntax.nodes import Call, Logic, Macro, Node, path_of
from guardrails.events import HOOKS
from guardrails.policy.compile.expressions import Expression
from guardrails.policy.loader import PolicySet
from guardrails.policy.rules import Policy, PolicyTracker, TrackerSource, Trigger

_REPEATS = (1, 2, 3, 5, 10, 20, 50, 100, 500, 1000)
_SLOPES: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("_>_", "_>=_", "_-_"), (1, -1)),
    **dict.fromkeys(("_<_", "_<=_"), (-1, 1)),
    "_+_": (1, 1),
    "!_": (-1,),
    "_in_": (0, 1),
    **dict.fromkeys((".mentions", ".foundIn"), (1, 0)),
    "size": (1,),
    ".size": (1,),
}
"""For each argument of a function: 1 if the result rises with it, -1 if it falls, and 0 if neither is known."""


def carried_over(old: PolicySet, new: PolicySet) -> dict[PolicyTracker, str]:
    """Each tracker with a new name whose `renamed_from` names exactly one tracker that is gone, and that one's name."""
    before, after = ({each.stored.name for each in policies.trackers} for policies in (old, new))
    earlier = {
        each: (before - after).intersection(each.stored.renamed_from or ())
        for each in new.trackers
        if each.stored.name not in before
    }
    claims = Counter(name for names in earlier.values() for name in names)
    return {each: name for each, names in earlier.items() for name in names if len(names) == claims[name] == 1}


def tracker_findings(old: Version, new: Version, deadline: float) -> Iterator[Finding]:
    for identity, (tracker, policy) in new.trackers.items():
        readers = [each for each in new.triggers if tracker in each.trackers]
        if identity in old.trackers and readers:
            yield from _Change(old, new, identity, readers, policy, deadline).findings()


def _between(shorter: float, longer: float) -> float:
    """A time after which only the longer window still holds an event."""
    return min(2 * shorter, (shorter + longer) / 2)


class _Change:
    def __init__(
        self, old: Version, new: Version, identity: int, readers: list[Trigger], policy: Policy, deadline: float
    ) -> None:
        self._versions = old, new
        self._identity = identity
        self._readers = readers
        self._deadline = deadline
        self._trackers = [version.trackers[identity][0] for version in self._versions]
        self._name = self._trackers[1].stored.name
        self._path = "state", self._name.rpartition("/")[2]
        self._subject = Subject.at(
            f"{policy.name}/{'.'.join(self._path)}", self._trackers[1].place.key or self._trackers[1].place
        )
        self._sources = [
            [source for source in version.policies.sources if source.tracker is tracker]
            for version, tracker in zip(self._versions, self._trackers, strict=True)
        ]

    def findings(self) -> Iterator[Finding]:
        old, new = (each.stored.window or math.inf for each in self._trackers)
        if new < old:
            example = self._with_effect(1, _between(new, old)) or self._with_effect(1, _between(new, old), True)
            yield self._loosening(example, "its `window` is shorter")
        if any(less := self._counts_less(0)):
            example = less.example and (self._repeated(less.example.trial, 1) or less.example)
            yield self._loosening(example, f"its `from` has changed, and {less.doubt}")
        if any(more := self._counts_less(1)) or new > old:
            if all(self._is_monotonic(each) for each in self._readers):
                yield Finding(
                    "stricter", self._subject, doubt="it remembers more, which can only make its rules stricter"
                )
                return
            example = self._with_effect(0, _between(old, new)) if new > old else None
            example = example or (more.example and self._repeated(more.example.trial, 0))
            yield self._loosening(example, "it remembers more, which may make a rule that reads it let more through")

    def _loosening(self, example: Example | None, doubt: str) -> Finding:
        return Finding("looser", self._subject, example) if example else Finding("unknown", self._subject, doubt=doubt)

    def _weakened(self, trial: Trial) -> Example | None:
        example = run_both(trial, *self._versions) if time.monotonic() < self._deadline else None
        return example if example and is_weaker(example.old, example.new) else None

    def _with_effect(self, forgetful: int, wait: float | None, is_reversed: bool = False) -> Example | None:
        """An event that the new version treats more weakly, when the side `forgetful` reads the tracker as empty.

        The example's state is stored `wait` seconds earlier. With no `wait`, the example is only a guess.
        `is_reversed` asks for an event that is treated more strictly instead.
        """
        order = slice(None, None, -1 if is_reversed else 1)

        def formula(model: Model) -> Term:
            outcomes = [model.outcome(side, frozenset([self._identity] * (side == forgetful))) for side in (0, 1)]
            return model.is_weaker(*outcomes[order])

        def confirm(trial: Trial) -> Example | None:
            example = run_both(replace(trial, wait=math.ceil(wait or 0)), *self._versions)
            if example and (wait is None or is_weaker(*[example.old, example.new][order])):
                return (
                    replace(example, note=f"was judged by `{self._name}`, which has now forgotten that")
                    if is_reversed
                    else example
                )
            return None

        for hook in HOOKS:
            readers = [each for each in self._readers if hook in each.hooks and not isinstance(each, TrackerSource)]
            for scenario in scenarios(*self._versions, hook, readers)[:3] if readers else ():
                question = Question(scenario, [*readers, *scenario.changed], formula, confirm, self._deadline)
                if example := question.answer(can_prove=False).example:
                    return example
        return None

    def _repeated(self, counted: Trial, forgetful: int) -> Example | None:
        """Repeat an event that only one version counts, until a decision shows it."""
        guess = self._with_effect(forgetful, None)
        lasts = [counted]
        if guess:
            last = replace(guess.trial, state={})
            shared = {name: counted.event[name] for name in last.event.keys() & counted.event.keys() - {"tool"}}
            lasts += [last, replace(last, event=last.event | shared)]
        trials = (replace(last, history=(counted,) * count) for count in _REPEATS for last in lasts)
        return next(filter(None, map(self._weakened, trials)), None)

    def _counts_less(self, side: int) -> Answer:
        """Whether an event adds something to the tracker under `side` that it does not add under the other version."""
        prints, doubt = self._versions[0].prints, Answer()
        for hook in HOOKS:
            sources = [[each for each in found if hook in each.hooks] for found in self._sources]
            if differing(*(map(prints.with_tools, each) for each in sources)) and sources[side]:
                for scenario in scenarios(*self._versions, hook, [*sources[side]]):
                    covering = [
                        [each for each in found if not scenario.tool or each.covers(scenario.tool)] for found in sources
                    ]
                    if differing(*(map(scenario.key, each) for each in covering)):
                        answer = self._counts_less_in(scenario, covering, side)
                        if answer.example:
                            return answer
                        doubt = answer if answer.doubt else doubt
        return doubt

    def _counts_less_in(self, scenario: Scenario, sources: list[list[TrackerSource]], side: int) -> Answer:
        def formula(model: Model) -> Term:
            smt, outcome = model.smt, model.outcome(side)
            counted = {"any": True, "allowed": smt.negate(outcome.stops), "denied": outcome.denies}
            if not smt.searching:  # a call that is asked about may still be approved or rejected
                counted |= {name: smt.unknown(name, "Bool") for name in ("allowed", "denied")}
            adds: dict[Hashable, tuple[list[Term], list[Term]]] = {}
            for at in (0, 1):
                for source in sources[at]:
                    is_added = smt.all(
                        [counted[source.outcome], smt.test(model.condition(source, outcome.after), "true")]
                    )
                    value = source.value and outcome.after.value(source.value, source.policy).term
                    adds.setdefault(value, ([], []))[at != side].append(is_added)
            if self._trackers[0].stored.type not in ("count", "sum"):
                return smt.any(smt.all([smt.any(ours), smt.negate(smt.any(theirs))]) for ours, theirs in adds.values())
            totals = [
                [smt.make("ADD", 0, 0, *(smt.make("ITE", each, 1, 0) for each in added)) for added in pair]
                for pair in adds.values()
            ]
            return smt.any(smt.make("GT", *pair) for pair in totals)

        def confirm(trial: Trial) -> Example | None:
            trial = replace(trial, state={})
            ours, theirs = (
                [
                    entry.value
                    for entry in trial.run(self._versions[at])[1].manager.entries(self._trackers[at].stored.name)
                ]
                for at in (side, 1 - side)
            )
            is_less = any(ours) and (
                not theirs
                or (ours[0] > theirs[0] if isinstance(ours[0], int | float) else len(ours[0]) > len(theirs[0]))
            )
            example = run_both(trial, *self._versions) if is_less else None
            return example and replace(
                example, note=f"was counted in `{self._name}`, and now adds {'less' if theirs else 'nothing'}"
            )

        return Question(
            scenario, [*sources[0], *sources[1], *scenario.changed], formula, confirm, self._deadline
        ).answer()

    def _is_monotonic(self, reader: Trigger) -> bool:
        """Whether a higher value can only make this reader stricter. That is read from the shape of its condition."""
        if isinstance(reader, TrackerSource):  # a flag may skip setting itself again
            is_own_flag = reader.tracker is self._trackers[1] and reader.tracker.stored.type == "flag"
            return (
                is_own_flag
                and not reader.tracker.stored.window
                and self._slopes(reader.condition, reader.policy) <= {-1}
            )
        wanted = {"deny": {1}, "ask": {1}, "allow": {-1}}.get(role(reader))
        approvers = getattr(reader, "approvers", None)
        lets_fewer_approve = self._slopes(approvers and approvers.condition, reader.policy) <= {-1}
        return wanted is not None and lets_fewer_approve and self._slopes(reader.condition, reader.policy) <= wanted

    def _slopes(self, expression: Expression | None, policy: Policy) -> set[int]:
        if expression is None:
            return set()
        slopes = self._slopes_of(expression.tree, policy)
        return slopes if type(expression) is Expression else {0 for _ in slopes}

    def _slopes_of(self, node: Node, policy: Policy) -> set[int]:
        path = path_of(node)
        if path == self._path:
            return {1}
        if path in (("state",), ("defs",)):
            return {0}
        if path and path in policy.named:
            return {slope * (path[0] == "defs") for slope in self._slopes(policy.named[path], policy)}
        if path and len(path) == 2:
            return set()
        signs = _SLOPES.get(node.name, ()) if type(node) is Call else ()
        if type(node) is Logic:
            signs = (1,) * len(node.children)
        elif type(node) is Macro and node.name in ("all", "exists"):
            signs = (0, 1)
        return {
            slope * (signs[at] if at < len(signs) else 0)
            for at, child in enumerate(node.children)
            for slope in self._slopes_of(child, policy)
        }
