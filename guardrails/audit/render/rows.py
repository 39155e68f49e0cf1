"""A record as a row of the report or the console."""

import time
from collections.abc import Mapping
from typing import Any

import orjson

from guardrails.audit.reading import people_of, seconds, user_of
from guardrails.audit.record import Record, timestamp
from guardrails.audit.render.descriptions import as_json, changes, event_text, is_accepted, remarks, shown

MAX_CHANGES = 50
NO_SESSION = "(no session)"
STATES = ("open", "approved", "rejected", "expired")
_NOT_SEARCHED = frozenset(("v", "kind", "seq", "hash", "loaded"))
_ASSUMED_LIFETIME = 24 * 3600
"""The default lifetime of a question, for the logs of release 0.1.0, which have no `expires`."""


def row(record: Record, outcome: str | None, chain_problems: Mapping[str, str]) -> dict[str, Any]:
    """`outcome` is what an answer made of the record's question. `chain_problems` is by record id."""
    is_question = record["effect"] == "ask"
    state = is_question and (outcome or ("open" if expiry(record) > timestamp(time.time()) else "expired"))
    return {
        "id": shown(record["id"]),
        "time": record["time"],
        "effect": record["effect"] or "note",
        "tool": shown(record["tool"]),
        "session": session_name(record),
        "user": shown(user_of(record)),
        "people": people(record),
        "event": shown(event_text(record)),
        "rules": rule_names(record),
        "remarks": all_shown(remarks(record)),
        "changes": [all_shown(list(change)) for change in changes(record)[:MAX_CHANGES]],
        "state": state or "",
        "answers": answered_question(record),
        "problem": chain_problems.get(record["id"], ""),
        "origin": _origin(record),
        "record": as_json(record, indent=True),
    }


def searchable(record: Record) -> str:
    """The words that a row displays and the record's values, in lower case."""
    values = {name: value for name, value in record.items() if value and name not in _NOT_SEARCHED}
    words = [event_text(record), *remarks(record), _origin(record), orjson.dumps(values).decode()]
    if "changed" in record:
        words += [text for change in changes(record) for text in change]
    return "\n".join(words).lower()


def _origin(record: Record) -> str:
    return " · ".join([f"{name} {shown(record[name])}" for name in ("revision", "writer") if name in record])


def session_name(record: Record) -> str:
    return shown(record["session"]) or NO_SESSION


def people(record: Record) -> list[str]:
    return list(map(shown, people_of(record)))


def rule_names(record: Record) -> list[str]:
    return [shown(rule) for rule in (*record["rules"], *record.get("shadow", {}).get("rules", ()))]


def answered_question(record: Record) -> str:
    return shown(record["answer"].get("question")) if "answer" in record else ""


def outcome_of(record: Record) -> str | None:
    """`approved` or `rejected`, if the record holds the answer that settled a question."""
    if not is_accepted(record) or record.get("status") == "open":
        return None
    return "approved" if record["answer"].get("approved") is True else "rejected"


def expiry(question: Record) -> str:
    return str(question.get("expires") or timestamp(seconds(question) + _ASSUMED_LIFETIME))


def all_shown(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: all_shown(item) for key, item in value.items()}
    if isinstance(value, list):
        return [all_shown(item) for item in value]
    return shown(value) if isinstance(value, str) else value
