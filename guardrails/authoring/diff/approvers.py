"""Whether fewer people, or other people, can now approve a call that both versions ask about."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from guardrails.authoring.diff.samples import constants
from guardrails.authoring.diff.smt.outcomes import Model, Outcome
from guardrails.authoring.diff.smt.solver import Term
from guardrails.authoring.diff.smt.values import Value
from guardrails.authoring.diff.trials import Example, Trial, run_both
from guardrails.authoring.diff.versions import Scenario, Version
from guardrails.engine.approvals.workflow import Approvals
from guardrails.engine.hooks import Reply
from guardrails.errors import AnswerError
from guardrails.events import Effect
from guardrails.policy.rules import Rule
from guardrails.policy.source.models import MAX_APPROVERS


def is_easier_to_approve(model: Model, one: Outcome, other: Outcome) -> Term:
    """Whether a rule that asks under `one` has `approvers` that no rule that asks under `other` is as strict as."""
    smt = model.smt

    def may_answer(rule: Rule, outcome: Outcome, person: Value) -> Term:
        assert rule.approvers is not None
        translator = model.translator(outcome.after.event | {"approver": person})
        condition = rule.approvers.condition
        return not condition or smt.test(translator.value(condition, rule.policy), "true")

    def replaces(theirs: Rule, ours: Rule) -> Term:
        old, new = ours.approvers, theirs.approvers
        if not (old and new) or new.count < old.count or new.allows_self > old.allows_self:
            return False
        person = model.approver if smt.searching else smt.built("map", smt.unknown((ours, theirs), "Int"))
        return smt.any([may_answer(ours, one, person), smt.negate(may_answer(theirs, other, person))])

    lost = [
        smt.all([asks, *(smt.negate(smt.all([also, replaces(theirs, ours)])) for theirs, also in other.asks)])
        for ours, asks in one.asks
        if ours.approvers
    ]
    accepted = [
        smt.any([smt.negate(asks), may_answer(theirs, other, model.approver)])
        for theirs, asks in other.asks
        if theirs.approvers and smt.searching
    ]
    return smt.all([smt.negate(other.denies), smt.any(lost), *accepted])


def easier_approval(example: Example, scenario: Scenario, one: Version, other: Version) -> Example | None:
    """Have people answer under both versions, to find some whose approval is enough only under `other`."""
    rules = [each for side in scenario.triggers for each in side if isinstance(each, Rule) and each.approvers]
    if not rules or not example.old.effect is example.new.effect is Effect.ASK:
        return None
    trial, person = example.trial, {"id": "bob", **example.trial.approver}
    ids = [person["id"], *(each for each in constants(rules) if type(each) is str)]
    others = [
        person | {"id": each} for each in dict.fromkeys([*(f"bob{n}" for n in range(2, MAX_APPROVERS + 1)), *ids])
    ]
    context = trial.event["context"]
    user = {"id": person["id"], **(context["user"] if type(context.get("user")) is dict else {})}
    own = replace(trial, event=trial.event | {"context": context | {"user": user}})
    for asked, first in ((trial, person), (own, person | {"id": user["id"]})):
        people = _enough(asked, other, [first, *others])
        found = run_both(asked, scenario.old, scenario.new) if people and not _enough(asked, one, people) else None
        if found and found.old.effect is found.new.effect:
            note = f"can {'now' if other is scenario.new else 'no longer'} be approved by just"
            return replace(found, note=note, approvers=tuple(people))
    return None


def _enough(trial: Trial, version: Version, people: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those whose answers were accepted, in order, up to the one that approved the question. Empty if none did."""
    decision, sandbox = trial.run(version)
    accepted = []
    for person in people:
        with suppress(AnswerError):
            question = Approvals(sandbox.runner).answer(Reply(decision.id, True, by=person))
            accepted.append(person)
            if question.status == "approved":
                return accepted
    return []
