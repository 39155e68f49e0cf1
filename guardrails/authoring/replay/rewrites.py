"""Comparing a replayed rewrite with the logged one."""

from collections.abc import Iterable
from typing import Any

from guardrails.audit.reading import Record
from guardrails.authoring.replay.recorded_events import ABSENT, Unrecorded, marked
from guardrails.cel.errors import Failure
from guardrails.cel.runtime.interop import for_copying, plain
from guardrails.events import Decision


def rewrites_alike(record: Record, decision: Decision) -> bool | None:
    """Whether both give the same result; `None` if the log lacks the data.

    Of substitute responses, only their presence is compared.
    """
    was = (set(record.get("changed", ())), bool(record.get("substituted")))
    if was != (set(decision.changed), decision.response is not None):
        return False
    record, _ = marked(record, restore=True)
    outcome = record["outcome"] if type(record.get("outcome")) is dict else {}
    return _all(
        _alike(record.get(name, ABSENT), outcome.get(name, Unrecorded()), decision.outcome[name])
        for name in decision.changed
    )


def _alike(sent: Any, old: Any, new: Any) -> bool | None:
    if old is ABSENT or new is ABSENT:
        # A value that only the old outcome has may be a default of the tool's schema.
        return None if sent is ABSENT and new is ABSENT else False
    if type(old) is Unrecorded or type(plain(new)) is Failure:
        is_untouched = type(sent) is type(old) is type(new) and sent.written == old.written == new.written
        return is_untouched or None
    old, new = plain(old), for_copying(new)
    if type(old) is type(new) is dict:
        given = sent if type(sent) is dict else {}
        return _all(_alike(given.get(key, ABSENT), old.get(key, ABSENT), new.get(key, ABSENT)) for key in old | new)
    if type(old) is type(new) is list and len(old) == len(new):
        return _all(map(_alike, sent if type(sent) is list and len(sent) == len(old) else old, old, new))
    return (type(old) is bool) == (type(new) is bool) and bool(old == new or (old != old and new != new))


def _all(results: Iterable[bool | None]) -> bool | None:
    found = set(results)
    return False if False in found else None if None in found else True
