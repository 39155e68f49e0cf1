"""Masking an everyday decision in a fraction of the time. The result is always the one that `Masker` gives.

The same session and context come with call after call, so they are masked once.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import orjson

from guardrails.audit.masking.known_secrets import KnownSecrets
from guardrails.audit.masking.masker import Masker, may_quote_unlogged
from guardrails.audit.masking.plain_data import MAX_TEXT, is_small_and_plain
from guardrails.audit.record import Record
from guardrails.events import Event
from guardrails.sensitive import redact, suspect

MAX_CALLERS = 1_024
"""Pairs of session and context that are remembered, each of at most `MAX_TEXT` bytes."""

_NO_CALLER = {"session": None, "context": None}
_NO_CALLER_OR_ARGS = {**_NO_CALLER, "args": None}
_NO_CALLER_OR_ID = {*_NO_CALLER, "call_id"}
_UUID = re.compile(r"(?:adk-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
_SIMPLE = frozenset(
    {*_NO_CALLER_OR_ARGS, "call_id", "tool", "reason", "substituted", "sizes", "model", "tools", "usage"}
)
"""Of these, only `reason` is searched for what was masked in the others."""


class _Caller(NamedTuple):
    fields: Record
    """With `masked`. Empty if there is nothing to mask."""
    removed: KnownSecrets


def _to_screen(fields: Record) -> list[object]:
    """In a busy process each byte that is screened costs a cache miss, so what is known to be clean is left out."""
    call_id = fields.get("call_id")
    skipped = _NO_CALLER_OR_ID if type(call_id) is str and _UUID(call_id) else _NO_CALLER
    return [value for name, value in fields.items() if name not in skipped]


class DecisionMasker:
    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._caller = lru_cache(MAX_CALLERS)(self._masked_caller)
        self._part = lru_cache(MAX_CALLERS)(self._masked_part)

    def mask(self, fields: Record, event: Event) -> Record:
        is_special = self._masker.patterns or ("sizes" in fields and may_quote_unlogged(fields, event))
        masked = None if is_special or not is_small_and_plain([*fields.values()]) else self._quickly(fields)
        return masked or self._masker.mask(fields, event)

    def _quickly(self, fields: Record) -> Record | None:
        try:
            who, rest = orjson.dumps((fields["session"], fields["context"])), orjson.dumps(_to_screen(fields))
        except TypeError:
            return None
        if len(who) + len(rest) > MAX_TEXT:
            return None
        (caller, removed), kinds = self._caller(who), self._masker.kinds
        is_suspect = suspect(rest, kinds)
        if not (caller or is_suspect):
            return fields
        reason = fields["reason"]
        if not _SIMPLE.issuperset(fields) or (reason and removed.occur_in(reason)):
            return None
        if not is_suspect:
            return fields | caller
        if suspect(orjson.dumps(fields | _NO_CALLER_OR_ARGS), kinds):
            return None
        paths = [*caller.get("masked", ())]
        args = redact(fields["args"], kinds, paths, "args")
        if reason:
            removed = KnownSecrets()
            removed.add_replaced(fields["args"], args)
            if removed.occur_in(reason):
                return None
        return {**fields, **caller, "args": args, "masked": sorted(set(paths))}

    def _masked_caller(self, data: bytes) -> _Caller:
        """A user's context outlasts a session, so each is remembered by itself too."""
        fields: Record = {}
        removed = KnownSecrets()
        for name, value in zip(_NO_CALLER, orjson.loads(data), strict=True):
            if suspect(data := orjson.dumps(value), self._masker.kinds) and (part := self._part(name, data)).fields:
                fields |= part.fields | {"masked": sorted([*fields.get("masked", ()), *part.fields["masked"]])}
                removed.absorb(part.removed, str)
        return _Caller(fields, removed)

    def _masked_part(self, name: str, data: bytes) -> _Caller:
        removed = KnownSecrets()
        masked = self._masker.mask({name: orjson.loads(data)}, {}, removed)
        return _Caller(masked if masked.get("masked") else {}, removed)
