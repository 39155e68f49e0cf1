"""A fast path for masking typical decisions. Its result is always the same as that of `Masker`.

The same session and context recur in many calls, so their masked form is cached.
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
"""How many (session, context) pairs are cached. Each is at most `MAX_TEXT` bytes."""

_NO_CALLER = {"session": None, "context": None}
_UUID = re.compile(r"(?:adk-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
_SIMPLE = frozenset(
    {*_NO_CALLER, "args", "call_id", "tool", "reason", "substituted", "state", "sizes", "model", "tools", "usage"}
)
"""The fields that the fast path handles. Only `reason` is searched for values masked in the others."""


class _MaskedIdentity(NamedTuple):
    fields: Record
    """The masked session and context, plus the `masked` list of paths. Empty if there is nothing to mask."""
    removed: KnownSecrets


class DecisionMasker:
    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._caller = lru_cache(MAX_CALLERS)(self._masked_caller)
        self._part = lru_cache(MAX_CALLERS)(self._masked_part)

    def mask(self, fields: Record, event: Event) -> Record:
        is_special = self._masker.patterns or ("sizes" in fields and may_quote_unlogged(fields, event))
        masked = None if is_special or not is_small_and_plain([*fields.values()]) else self._mask_fast(fields)
        return masked or self._masker.mask(fields, event)

    def _mask_fast(self, fields: Record) -> Record | None:
        # The caller is scanned once and cached. A UUID is clean, but its digits would trigger the detectors.
        others = fields | _NO_CALLER
        if type(call_id := others.get("call_id")) is str and _UUID(call_id):
            others["call_id"] = None
        try:
            who, rest = orjson.dumps((fields["session"], fields["context"])), orjson.dumps([*others.values()])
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
        others["args"] = None
        if suspect(orjson.dumps([*others.values()]), kinds):
            return None
        paths = [*caller.get("masked", ())]
        args = redact(fields["args"], kinds, paths, "args")
        if reason:
            removed = KnownSecrets()
            removed.add_replaced(fields["args"], args)
            if removed.occur_in(reason):
                return None
        return {**fields, **caller, "args": args, "masked": sorted(set(paths))}

    def _masked_caller(self, data: bytes) -> _MaskedIdentity:
        """Session and context are also cached separately, because one user's context recurs across sessions."""
        fields: Record = {}
        removed = KnownSecrets()
        for name, value in zip(_NO_CALLER, orjson.loads(data), strict=True):
            if suspect(data := orjson.dumps(value), self._masker.kinds) and (part := self._part(name, data)).fields:
                fields |= part.fields | {"masked": sorted([*fields.get("masked", ()), *part.fields["masked"]])}
                removed.absorb(part.removed, str)
        return _MaskedIdentity(fields, removed)

    def _masked_part(self, name: str, data: bytes) -> _MaskedIdentity:
        value, removed = orjson.loads(data), KnownSecrets()
        is_clean = redact(value, self._masker.kinds) is value  # as a random session id is, and far quicker to tell
        masked = {} if is_clean else self._masker.mask({name: value}, {}, removed)
        return _MaskedIdentity(masked if masked.get("masked") else {}, removed)
