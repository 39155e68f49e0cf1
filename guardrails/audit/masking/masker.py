"""Making a record's fields safe to store: plain JSON, bounded in size, and without secrets or personal data."""

import copy
import string
from collections.abc import Iterable
from typing import Any

import orjson

from guardrails.audit.errors import AuditError
from guardrails.audit.masking.known_secrets import HIDDEN, KnownSecrets
from guardrails.audit.masking.paths import ancestors, map_keys, parse_pattern, replace_matches
from guardrails.audit.masking.plain_data import MAX_TEXT, Copier, is_small_and_plain
from guardrails.audit.masking.pseudonyms import Pseudonyms
from guardrails.audit.record import CONTENT, Record
from guardrails.cel.runtime.interop import SCALARS
from guardrails.events import Event
from guardrails.sensitive import Kinds, redact, suspect
from guardrails.sensitive.kinds import KindError
from guardrails.sensitive.scanner import in_order

IDENTITIES = (
    ("session",),
    ("call_id",),
    ("answer", "by"),
    ("context", "user"),
    ("context", "user", "id"),
    ("context", "user", "email"),
    ("context", "agent"),
    ("context", "agent", "id"),
)
"""The paths at which a masked value gets a pseudonym."""

_DERIVED = ("outcome", *CONTENT, "response", "facts")
_PROSE = (("reason",), ("shadow", "reason"), ("error", "message"), ("response",), ("answer", "note"))

_CUT_MARGIN = 128
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "+/=_.%~-"


class Masker:
    def __init__(self, kinds: Kinds, mask_paths: Iterable[str], pseudonyms: Pseudonyms) -> None:
        try:
            self.kinds = in_order(kinds)
        except KindError as error:
            raise AuditError(str(error)) from None
        given = [parse_pattern(path) for path in ([mask_paths] if isinstance(mask_paths, str) else mask_paths)]
        self.patterns = [
            *given,
            *(("outcome", *pattern) for pattern in given),
            *(("tool_calls", *pattern) for pattern in given if pattern[0] == "args"),
        ]
        self.pseudonyms = pseudonyms

    def joined(self, other: "Masker") -> "Masker":
        """A masker that masks whatever either one does, and uses the pseudonyms of `other`."""
        both = copy.copy(other)
        both.kinds = in_order((*self.kinds, *other.kinds))
        both.patterns = list(dict.fromkeys([*self.patterns, *other.patterns]))
        return both

    def mask(self, fields: Record, event: Event, removed: KnownSecrets | None = None) -> Record:
        """Return `fields` if nothing needs changing, or else a masked copy with `masked`, `cut` and `inexact` added.

        Values that are masked whole are added to `removed`.
        """
        data = _quick_json(fields)
        if data is not None and not (self.patterns or may_quote_unlogged(fields, event) or suspect(data, self.kinds)):
            return fields
        return _Masking(self, fields, data is not None, removed).finish(event)


def _has_prose(fields: Record) -> bool:
    return bool(fields.get("reason")) or "shadow" in fields or "error" in fields


def may_quote_unlogged(fields: Record, event: Event) -> bool:
    return _has_prose(fields) and bool(_unlogged_structures(fields, event))


def _unlogged_structures(fields: Record, event: Event) -> list[str]:
    """The structured variables that a reason could quote but that the record leaves out."""
    names = (name for name in ("result", "tool_calls") if name in event and name not in fields)
    return [name for name in names if type(event[name]) not in SCALARS]


def _quick_json(fields: Record) -> bytes | None:
    if not is_small_and_plain([*fields.values()]):
        return None
    try:
        data = orjson.dumps(fields)
    except TypeError:
        return None
    return data if len(data) <= MAX_TEXT else None


class _Masking:
    """The masking of one record."""

    def __init__(self, masker: Masker, fields: Record, is_plain: bool, removed: KnownSecrets | None) -> None:
        self._masker = masker
        self._masked: list[str] = []
        self._hidden: set[str] = set()
        self._has_masked_key = False
        self._collects_secrets = removed is not None
        self._secrets = KnownSecrets() if removed is None else removed
        self._copier = Copier(self._shorten)
        self._plain = fields if is_plain else {name: self._copier.field(name, item) for name, item in fields.items()}
        self._fields = dict(self._plain)

    def finish(self, event: Event) -> Record:
        fields = self._fields
        has_prose = _has_prose(fields)
        derived = [name for name in _DERIVED if name in fields]
        self._hide_paths(fields, self._copier)
        is_unsure = self._is_unsure(self._copier) or (has_prose and self._note_unlogged(event))
        # Search for values hidden by path before the detectors run, since a detector could alter part of one. Then
        # search again for the values that the detectors found.
        self._scrub(derived)
        early = [name for name in ("args", "context", *derived) if name in fields]
        for name in early:
            self._redact(name, may_be_quoted=has_prose or bool(derived))
        self._scrub(derived)
        if has_prose:
            self._note_unlogged_secrets(event)
        if has_prose and (self._secrets or is_unsure):
            self._scrub_prose(is_unsure)
        for name in fields.keys() - early:
            self._redact(name, may_be_quoted=False)
        if self._masked or self._hidden:
            self._add_pseudonyms()
        return fields | self._marks()

    def _shorten(self, start: str, path: str) -> str:
        """Mask the start of a long text, then drop its end, which could hold half of an undetected secret."""
        masked: str = redact(start, self._masker.kinds, self._masked, path)
        return masked[:-_CUT_MARGIN].rstrip(_TOKEN_CHARACTERS)

    def _hide_paths(self, fields: Record, copier: Copier) -> None:
        patterns = self._masker.patterns
        for alias, name in sorted(copier.aliases):
            renamed = [(root, *(name if step == alias else step for step in steps)) for root, *steps in patterns]
            patterns = list(dict.fromkeys([*patterns, *renamed]))
        for root, *steps in patterns:
            if root in fields:
                fields[root] = replace_matches(fields[root], tuple(steps), root, self._hide)

    def _hide(self, value: Any, path: str) -> Any:
        if value is None:
            return None
        self._secrets.add(value)
        self._hidden.add(path)
        return HIDDEN

    def _is_unsure(self, copier: Copier) -> bool:
        """Whether a hidden value was not copied in full, so that a quotation of it might not be recognised."""
        if not self._masker.patterns:
            return False
        unseen = [*copier.cut, *(path for path, kind in copier.inexact.items() if kind != "double")]
        return copier.dropped_members or any(map(self._is_hidden, unseen))

    def _is_hidden(self, path: str) -> bool:
        return bool(self._hidden) and not self._hidden.isdisjoint([path, *ancestors(path)])

    def _note_unlogged(self, event: Event) -> bool:
        """Collect hidden values from variables that are not logged, since a reason can still quote them."""
        roots = {root for root, *_ in self._masker.patterns if root in event and root not in self._fields}
        copier = Copier(lambda start, _: start)
        logged = set(self._hidden)
        self._hide_paths({root: copier.field(root, event[root]) for root in roots}, copier)
        is_unsure = self._is_unsure(copier)
        self._hidden = logged
        return is_unsure

    def _note_unlogged_secrets(self, event: Event) -> None:
        """Collect secrets from unlogged variables that only their key identifies, such as `${result.password}`."""
        for name in _unlogged_structures(self._fields, event):
            value = Copier(lambda start, _: start).field(name, event[name])
            if suspect(orjson.dumps(value), self._masker.kinds):
                self._secrets.add_replaced(value, redact(value, self._masker.kinds))

    def _redact(self, name: str, may_be_quoted: bool) -> None:
        value = self._fields[name]
        if value and suspect(orjson.dumps(value), self._masker.kinds):
            self._fields[name] = redact(value, self._masker.kinds, self._masked, name)
            if may_be_quoted or self._collects_secrets:
                self._secrets.add_replaced(value, self._fields[name])

    def _scrub(self, names: list[str]) -> None:
        if self._secrets:
            self._fields.update({name: self._secrets.scrub(self._fields[name], name, self._masked) for name in names})

    def _scrub_prose(self, is_unsure: bool) -> None:
        def scrub(text: Any, path: str) -> Any:
            if text and (is_unsure or (self._hidden and path in self._copier.cut)):
                self._hidden.add(path)
                return HIDDEN
            # Run the detectors first where possible, so that their findings keep a marker that names the kind.
            if self._hidden:
                return self._secrets.scrub_parts(text, path, self._masked)
            return self._secrets.scrub_parts(redact(text, self._masker.kinds, self._masked, path), path, self._masked)

        for root, *steps in _PROSE:
            if root in self._fields:
                self._fields[root] = replace_matches(self._fields[root], tuple(steps), root, scrub)

    def _add_pseudonyms(self) -> None:
        approvers = [("approvers", index) for index in range(len(self._plain.get("approvers", ())))]
        patterns: list[Any] = [*IDENTITIES, *approvers]
        for pattern in patterns:
            if self._plain.get(pattern[0]) is self._fields.get(pattern[0]):
                continue
            before, after = _at(self._plain, pattern), _at(self._fields, pattern)
            if type(before) in (str, int) and isinstance(after, str) and before != after:
                tagged = after + self._masker.pseudonyms.tag(str(before))
                self._fields.update(_with(self._fields, pattern, tagged))

    def _marks(self) -> Record:
        self._has_masked_key = "[REDACTED:" in "".join(self._masked)
        outermost = [self._clean(path) for path in self._hidden if self._hidden.isdisjoint(ancestors(path))]
        marks: Record = {"masked": sorted({*self._shown(self._masked), *outermost})}
        if cut := self._shown(self._copier.cut):
            marks["cut"] = sorted(set(cut))
        inexact = self._copier.inexact
        if inexact := {self._clean(path): kind for path, kind in inexact.items() if not self._is_hidden(path)}:
            marks["inexact"] = inexact
        return marks

    def _shown(self, paths: list[str]) -> list[str]:
        return [self._clean(path) for path in paths if not self._is_hidden(path)]

    def _clean(self, path: str) -> str:
        """Mask the keys in a path, since a key can itself be an address or a token."""
        return map_keys(path, lambda key: redact(key, self._masker.kinds)) if self._has_masked_key else path


def _at(value: Any, pattern: Any) -> Any:
    for key in pattern:
        value = value.get(key) if isinstance(value, dict) else value[key] if type(key) is int and value else None
    return value


def _with(container: Any, pattern: Any, value: Any) -> Any:
    changed, key = copy.copy(container), pattern[0]
    changed[key] = _with(container[key], pattern[1:], value) if pattern[1:] else value
    return changed
