"""Who may answer a question, and whether enough people have."""

from collections.abc import Iterator
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.operations import as_bool
from guardrails.engine.approvals.snapshots import storable
from guardrails.engine.decide.plans import RuleIndex
from guardrails.errors import AnswerError
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.rules import Approvers
from guardrails.state import Question
from guardrails.state.format.encoding import encode

MAX_NOTE_CHARACTERS = 2_000
MAX_APPROVER_CHARACTERS = 16_000


def approver_of(by: Any) -> dict[str, Any] | None:
    """What `approvers.when` reads as `approver`, from a name or a map with an `id`. Raises `AnswerError`."""
    if by is None:
        return None
    try:
        person = storable({"id": by} if isinstance(by, str | int) else by)
        size = len(encode(person)) + len(str(person.get("id") if type(person) is dict else ""))
    except (CelError, ValueError) as error:
        raise AnswerError(f"`by` cannot be stored ({type(error).__name__})") from None
    if type(person) is not dict or type(person.get("id")) not in (str, int) or not str(person["id"]).strip():
        raise AnswerError("`by` must be a name, or a map with an `id`")
    if size > MAX_APPROVER_CHARACTERS:
        raise AnswerError(f"`by` is larger than {MAX_APPROVER_CHARACTERS:,} characters")
    return person


def check_note(note: Any) -> None:
    if not (note is None or (isinstance(note, str) and len(note) <= MAX_NOTE_CHARACTERS)):
        raise AnswerError(f"a note must be text of at most {MAX_NOTE_CHARACTERS:,} characters")


def names_of(person: Any) -> set[str]:
    """The id and email by which two people are the same. Case and surrounding space do not tell them apart."""
    names = [person.get("id"), person.get("email")] if type(person) is dict else [person]
    return {str(name).strip().casefold() for name in names if type(name) in (str, int)} - {""}


class Eligibility:
    """The `approvers` of one question, under the policies that are in force now."""

    def __init__(self, question: Question, index: RuleIndex, evaluation: EvalContext) -> None:
        self._question = question
        self._evaluation = evaluation
        self.required: dict[str, Approvers] = {}
        for name in question.rules:
            rule = index.rules_by_name.get(name)
            if rule and rule.approvers:
                self.required[name] = rule.approvers
            elif name in question.approvers:  # the rule has been removed or loosened since it asked
                self.required[name] = Approvers(None, question.approvers[name], False)

    def check(self, person: dict[str, Any] | None, is_approval: bool = True) -> None:
        """Raises `AnswerError` unless this person may answer now."""
        if not self.required:
            return
        if person is None:
            raise AnswerError(
                "this question has `approvers`, so only a named person can answer it, with `guard.answer`"
            )
        if is_approval and self.has_answered(person):
            raise AnswerError("that person has already answered this question")
        objections = [self._objection(name, person) for name in self.required]
        if all(objections):
            raise AnswerError("; ".join(dict.fromkeys(map(str, objections))))

    def has_answered(self, person: dict[str, Any]) -> bool:
        return any(names_of(each.approver or each.by) & names_of(person) for each in self._question.answers)

    def is_met(self, question: Question) -> bool:
        """Whether the answers of `question`, which is a later state of this one, are enough."""
        people = [each.approver for each in question.answers if each.approved]
        return bool(people) and not any(self._unmet([each for each in people if each]))

    def _unmet(self, people: list[dict[str, Any]]) -> Iterator[bool]:
        for name, approvers in self.required.items():
            yield sum(self._objection(name, person) is None for person in people) < approvers.count

    def _objection(self, name: str, person: dict[str, Any]) -> str | None:
        approvers, question = self.required[name], self._question
        requester = question.context.get("user") if type(question.context) is dict else None
        if not approvers.allows_self and names_of(requester) & names_of(person):
            return f"under rule {name}, the requester may not answer"
        if approvers.condition is None:
            return None
        event = {"tool": {"name": question.tool}, "args": question.args, "approver": person}
        event |= {"session": question.session, "context": question.context}
        evaluation = self._evaluation.again()
        evaluation.null_defaults = frozenset(question.null_defaults or ())
        result = as_bool(approvers.condition.evaluate(event, evaluation), "the condition")
        if type(result) is Failure:
            return f"`approvers.when` of rule {name} could not be evaluated: {result.message}"
        return None if result else f"rule {name} does not let that person answer"
