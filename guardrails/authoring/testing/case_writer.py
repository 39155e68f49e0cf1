"""Writing test cases."""

from collections.abc import Iterable
from typing import Any

from guardrails.audit.reading import Record, unfaithful_paths
from guardrails.authoring.replay.recorded_events import event_of, filled
from guardrails.authoring.testing.expectations import is_unjudged
from guardrails.authoring.yaml_writer import entry
from guardrails.errors import GuardrailsError
from guardrails.events import Decision
from guardrails.terminal import printable


def expectation(effect: str, cause: str, rules: list[str], reason: str, failed: Iterable[str]) -> dict[str, Any]:
    expected: dict[str, Any] = {"effect": str(effect), "rules": rules}
    if fails := list(dict.fromkeys(failed)):
        expected["fails"] = fails
    return expected | {"reason": reason} if is_unjudged(cause, rules) else expected


def case_of_decision(name: str, decision: Decision) -> list[str]:
    """The YAML lines of a test that expects this decision on this tool call."""
    rules = [rule.partition("/")[2] for rule in decision.rules]
    expected = expectation(
        decision.effect, decision.cause, rules, decision.reason, (each.rule for each in decision.failures)
    )
    return entry({"name": name, "tool": decision.tool, "args": decision.event["args"], "expect": expected})


def case_of_record(record: Record) -> list[str]:
    """The YAML lines of a test that expects the logged decision on the logged event."""
    if "answer" in record:
        raise GuardrailsError(f"that is an answer; use the id of its question, `{record['answer'].get('question')}`")
    is_reason_true = "reason" not in unfaithful_paths(record)
    failed = [failure["rule"] for failure in record.get("failures", ())]
    event, gaps = event_of(record)
    fields: dict[str, Any] = {"name": f"decision {record['id']}", "at": record["time"]}
    fields |= {} if "tool" in event else {"hook": record["hook"]}
    fields |= {"tool": filled(event.pop("tool")["name"])} if "tool" in event else {}
    fields |= {
        name: value for name, value in filled(event).items() if value is not None or name in ("session", "result")
    }
    fields["expect"] = expectation(
        record["effect"], record["cause"], record["rules"], record["reason"] * is_reason_true, failed
    )
    lacking = ", ".join(".".join(map(str, gap)) for gap in gaps)
    return [f"  # The log lacks the original values, so fill in: {printable(lacking)}"] * bool(gaps) + entry(fields)
