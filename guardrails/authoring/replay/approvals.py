"""Whether a logged approval meets a rule's `approvers`. Of each person who approved, the log holds only the id."""

from typing import Any

from guardrails.audit.reading import Record
from guardrails.authoring.replay.recorded_events import Unrecorded, marked
from guardrails.engine.approvals.eligibility import names_of
from guardrails.events import Event
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.rules import Approvers


def is_enough(approvers: Approvers, record: Record, event: Event, evaluation: EvalContext) -> bool | None:
    """`None` if the log does not hold enough to tell."""

    def may_approve(person: Any) -> bool | None:
        if person is None:
            return False
        if type(person) is Unrecorded:
            return (approvers.allows_self and not approvers.condition) or None
        requester = event["context"].get("user") if type(event["context"]) is dict else None
        if not approvers.allows_self and names_of(requester) & names_of(person):
            return False
        if approvers.condition is None:
            return True
        if any(path[0] == "approver" and path[1:] != ("id",) for path in approvers.condition.references):
            return None
        result = approvers.condition.evaluate(event | {"approver": {"id": person}}, evaluation.again())
        return result if type(result) is bool else None

    record, _ = marked(record)
    results = list(map(may_approve, record.get("approvers") or [record["answer"].get("by")]))
    if results.count(True) >= approvers.count:
        return True
    return None if len(results) - results.count(False) >= approvers.count else False
