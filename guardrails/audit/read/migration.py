"""Upgrading records that release 0.1.0 wrote. They have no `cause`, so it is inferred from their reason.

The texts here are those of that release. They must not change when the engine's messages do.
"""

import re

from guardrails.audit.record import Record
from guardrails.events import Cause

_INVALID_ANSWER = (
    "the answer was given for another call",
    "these arguments could not be stored",
    "there is no such open question",
    "this question was asked under other policies",
)
_STORE_FAULT = re.compile(r"(^|; )(the (Redis )?state store|the call cannot be (kept|remembered)|tracker `)")
_CAUSES_WITH_NO_RULE = (
    ("no rule allows this call", Cause.DEFAULT),
    ("the arguments do not fit the tool", Cause.INVALID_ARGUMENTS),
    ("the guard could not judge this", Cause.INTERNAL_ERROR),
    ("a tool's name must be text", Cause.INTERNAL_ERROR),
)


def upgrade(record: Record) -> None:
    if "seq" not in record and "hash" not in record:  # that release did not chain what it sent to a logger
        record |= {"seq": 0, "hash": ""}
    record["cause"] = _inferred_cause(record).value if record["kind"] == "decision" else None


def _inferred_cause(record: Record) -> Cause:
    reason, effect, answer = record["reason"], record["effect"], record.get("answer")
    if answer and reason.startswith(_INVALID_ANSWER):
        return Cause.INVALID_ANSWER
    if answer and reason.endswith("(the arguments have changed since it was approved)"):
        return Cause.ARGUMENTS_CHANGED
    if effect == "deny" and _STORE_FAULT.search(reason):
        return Cause.STORE_FAULT
    if answer and not (answer["approved"] and record.get("substituted")):
        return Cause.ANSWER
    if record["rules"] and not reason.startswith("no rule allows this call"):
        has_failed = "failures" in record and re.match(r"(rule )?\S+ could not be (evaluated|updated)", reason)
        return Cause.RULE_FAILED if has_failed else Cause.RULE
    if effect == "allow":
        return Cause.DEFAULT
    otherwise = Cause.RULE_MISSPELT if "which looks like a misspelling of" in reason else Cause.HOST
    return next((cause for start, cause in _CAUSES_WITH_NO_RULE if reason.startswith(start)), otherwise)
