"""Answering one question about a scenario: is there an event for which something holds?"""

import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

from guardrails.authoring.diff.samples import ANY_TOOL, constants, guesses
from guardrails.authoring.diff.smt.limits import MAX_STEP_SECONDS, LimitError
from guardrails.authoring.diff.smt.outcomes import Model
from guardrails.authoring.diff.smt.solutions import solution
from guardrails.authoring.diff.smt.solver import Term
from guardrails.authoring.diff.trials import Confirm, Example, Trial, run_both, simplified
from guardrails.authoring.diff.versions import Scenario, role
from guardrails.policy.rules import Trigger

MAX_GUESSES = 3000
_FEW_GUESSES = 40
_ROUNDS = 4
_OTHER_DOUBTS = "it depends on the rounding of numbers, a very long or rewritten value, a null default or a loop"


class Answer(NamedTuple):
    """With neither an example nor a doubt, it is proved that there is no such event."""

    example: Example | None = None
    doubt: str = ""


class Question:
    """`formula` says what the event must satisfy, and `confirm` checks the same on the engine.

    At first only `triggers` are translated. Other rules are added when they turn out to matter.
    """

    def __init__(
        self,
        scenario: Scenario,
        triggers: list[Trigger],
        formula: Callable[[Model], Term],
        confirm: Confirm,
        deadline: float,
    ) -> None:
        self._scenario = scenario
        self._triggers = triggers
        self._formula = formula
        self._confirm = confirm
        self._deadline = deadline
        self._everything = [each for side in scenario.triggers for each in side]
        self._included: set[Hashable] = set()
        self._unconfirmed: list[Trial] = []
        self._doubt = ""
        self._hides_loops = True
        """Whether the loops that both versions have are taken as unknown, which keeps the formula small."""
        self._has_hidden = False
        self.is_slow = False
        """Whether a limit was reached."""
        self._include(triggers)

    def _include(self, triggers: list[Trigger]) -> bool:
        """Rewrites depend on each other, and `approvers` on their result, so those are translated all together."""
        if any(role(each) == "rewrite" for each in triggers):
            triggers = triggers + [
                each for each in self._everything if role(each) == "rewrite" or getattr(each, "approvers", None)
            ]
        before = len(self._included)
        self._included.update(map(self._scenario.key, triggers))
        return len(self._included) > before

    def answer(self, can_prove: bool = True) -> Answer:
        has_guessed = False
        try:
            for number in count(1):
                if can_prove and self._is_impossible():
                    return Answer()
                if not self.is_slow and (example := self._search()):
                    return Answer(self._simplified(example))
                if number < _ROUNDS and self._include(self._obstacles()):
                    continue
                if not has_guessed and (example := self._guess()):
                    return Answer(self._simplified(example))
                has_guessed = True
                if self._has_hidden and self._hides_loops:
                    self._hides_loops = False
                elif self.is_slow or not self._include(self._everything):
                    break
        except LimitError as error:
            self._doubt, self.is_slow = str(error), True
        except RecursionError:
            self._doubt = "an expression is nested too deeply"
        except RuntimeError as error:  # cvc5 has no exception class of its own
            self._doubt = f"the solver failed: {str(error)[:200]}"
        example = None if has_guessed else self._guess()
        return Answer(self._simplified(example)) if example else Answer(doubt=self._doubt or "no example was found")

    def guess_briefly(self) -> Answer:
        """A few guesses and no solver, for a question like one that has just reached a limit."""
        example = self._guess(_FEW_GUESSES)
        return Answer(self._simplified(example)) if example else Answer(doubt="no example was found")

    def _translated(self, searching: bool) -> tuple[Model, Term]:
        model = Model(self._scenario, self._included, searching, self._deadline)
        if self._hides_loops:
            model.smt.is_hidden = self._scenario.is_in_both
        formula = model.smt.all([self._formula(model), model.assumptions()])
        self._has_hidden |= model.smt.has_hidden
        return model, formula

    def _is_impossible(self) -> bool:
        model, formula = self._translated(searching=False)
        is_possible = model.smt.is_possible(formula)
        self.is_slow |= bool(model.smt.gave_up)
        if not self._doubt or model.smt.gave_up:
            reasons = [model.smt.gave_up] if model.smt.gave_up else []
            reasons += [f"it depends on {', '.join(islice(model.smt.unmodelled, 6))}"] * bool(model.smt.unmodelled)
            self._doubt = "; ".join(reasons) or _OTHER_DOUBTS
        return is_possible is False

    def _search(self) -> Example | None:
        """An event on which every rule can be evaluated is tried first, since it is the more natural example."""
        model, wanted = self._translated(searching=True)
        smt = model.smt
        for preference in (smt.negate(smt.any(model.failures)), True):
            if trial := smt.solve(lambda: solution(model), wanted, preference):
                if example := self._confirm(trial):
                    return example
                self._unconfirmed.append(trial)
                if preference is not True and (example := self._guess(_FEW_GUESSES)):
                    return example
            elif smt.gave_up:
                self.is_slow = True
                break
        return None

    def _obstacles(self) -> list[Trigger]:
        """The triggers that acted on the solver's last guesses."""
        names: set[str] = set()
        for trial in self._unconfirmed[-2:]:
            if example := run_both(trial, self._scenario.old, self._scenario.new):
                names.update(example.old.rules, example.new.rules)
        return [each for each in self._everything if each.name in names]

    def _guess(self, most: int = MAX_GUESSES) -> Example | None:
        best, end = None, time.process_time() + MAX_STEP_SECONDS
        for number, trial in enumerate(islice(guesses(self._scenario, self._triggers, self._unconfirmed), most)):
            if time.monotonic() > self._deadline or time.process_time() > end or (best and number > 200):
                break
            if example := self._confirm(trial):
                if not example.old.failures:
                    return example
                best = best or example
        return best

    def _simplified(self, example: Example) -> Example:
        if example.trial.tool and not self._scenario.tool:
            renamed = replace(example.trial, event=example.trial.event | {"tool": {"name": ANY_TOOL}})
            example = self._confirm(renamed) or example
        numbers = [each for each in constants(self._triggers) if type(each) is not str]
        return simplified(example, self._confirm, numbers, self._deadline)
