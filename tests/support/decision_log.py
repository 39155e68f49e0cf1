"""Decisions and logs for the tests of the audit package."""

import json
import random

from guardrails.audit import AuditLog
from guardrails.events import Answer, Cause, Decision, Effect, RuleFailure

NOW = 1_767_258_000.0  # 2026-01-01 09:00 UTC
POLICY = "5d41402abc4b2a76"


def decision(args=None, tool="refund", effect="allow", hook="before_tool", variables=None, final=None, **fields):
    made = Decision()
    made.hook, made.effect, made.rules = hook, Effect(effect), []
    made.event = {"session": fields.pop("session", "s1"), "context": fields.pop("context", {}), **(variables or {})}
    if "tool" in hook:
        made.event |= {"tool": {"name": tool}, "args": {} if args is None else args}
    made.outcome = made.event | final if final else made.event
    made.changed = tuple(final or ())
    if fields.get("rules"):
        made.cause = Cause.RULE_FAILED if fields.get("failures") else Cause.RULE
    vars(made).update(fields)
    return made


def fill(path, decisions, **options):
    log = AuditLog(path, **options)
    for index, each in enumerate(decisions):
        log.write(each, POLICY, NOW + index)
    log.close()
    return path


def numbered(count):
    return (decision({"n": number}) for number in range(count))


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def support_desk(path, sessions=40):
    """A log of a support agent's day, with every effect, a shadow rule, a failing rule and approvals."""
    chance, now, log = random.Random(1), NOW, AuditLog(path)
    names = ("big-refund", "cap-results", "outside-mail", "weekend-refund", "no-delete")
    loaded = {"rules": [f"support/{name}" for name in names], "files": ["support.yaml"]}
    for number in range(sessions):
        now += chance.expovariate(sessions / 28_800)
        who = {"session": f"chat-{1000 + number}", "context": {"user": {"id": f"u{number % 7}"}}}
        for each in _conversation(chance, who, everything=number == sessions - 1):
            now += chance.uniform(0.5, 9)
            log.write(each, POLICY, now, loaded)
            loaded = None
    return path


def _conversation(chance, who, everything):
    order = f"A-{chance.randrange(1000, 9999)}"
    yield decision({"order": order}, "lookup_order", **who)
    if everything or chance.random() < 0.4:
        asked = {"query": "late delivery", "limit": 500}
        capped = {"args": asked | {"limit": 50}}
        yield decision(asked, "search_orders", "rewrite", final=capped, rules=["support/cap-results"], **who)
    big = {"effect": "deny", "rules": ["support/big-refund"], **who}
    if everything or chance.random() < 0.3:
        yield decision({"order": order, "amount": 500}, reason="refunds over 100 need a person", **big)
    if everything or chance.random() < 0.05:
        failures = (RuleFailure("support/big-refund", "`args.amount` is missing"),)
        yield decision({"order": order}, reason="`args.amount` is missing", failures=failures, **big)
    shadow = decision(effect="deny", rules=["support/weekend-refund"], reason="no refunds at weekends")
    yield decision({"order": order, "amount": 40}, shadow=shadow if chance.random() < 0.1 else None, **who)
    if everything or chance.random() < 0.2:
        mail = {"args": {"to": "kim@example.com", "subject": "Your refund"}, "tool": "send_email", **who}
        question = decision(effect="ask", rules=["support/outside-mail"], reason="mail leaves the company", **mail)
        yield question
        yield decision(answer=Answer(question.id, True, "dana"), **mail)


def trace_events(title="refund"):
    def event(span, parent, kind, name, millisecond, payload, **more):
        return {
            "schemaVersion": "1.1.0",
            "traceId": "t_1",
            "spanId": span,
            "parentSpanId": parent,
            "occurredAt": f"2026-01-01T09:00:00.{millisecond:03d}Z",
            "actor": {"kind": "agent", "id": "support"},
            "status": "ok",
            "kind": kind,
            "title": name,
            "payload": payload,
            **more,
        }

    return [
        event("run", None, "note", "support agent", 0, {}),
        event("model", "run", "prompt", "pretend", 5, {"text": "refund my order"}),
        event("call", "run", "tool_call", title, 700, {"input": {"amount": 500}}),
        event("model_end", "model", "response", "pretend", 650, {"text": title}, durationMs=645),
        event("guard", "call", "note", "deny", 705, {"effect": "deny"}),
    ]
