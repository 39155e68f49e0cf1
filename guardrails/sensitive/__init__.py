"""Finding and masking secrets and personal data in plain data."""

from typing import Any

from guardrails.sensitive.findings import Finding, Replace
from guardrails.sensitive.kinds import KINDS, Kind
from guardrails.sensitive.redaction import Redaction
from guardrails.sensitive.scanner import Kinds, ScanStats, scanner_for
from guardrails.sensitive.stream_splitter import StreamSplitter

__all__ = ["KINDS", "Kind", "Kinds", "StreamSplitter", "find", "redact", "spans", "suspect"]


def find(value: object, kinds: Kinds = KINDS) -> list[str]:
    """The kinds found anywhere in `value`: built-in ones in the order of `KINDS`, then the others."""
    scanner = scanner_for(kinds)
    redaction = Redaction(scanner)
    redaction.apply(value)
    return [kind for kind in scanner.kinds if kind in redaction.stats.kinds]


def redact(
    value: object, kinds: Kinds = KINDS, paths: list[str] | None = None, at: str = "", replace: Replace | None = None
) -> Any:
    """Return `value` with each finding replaced by `[REDACTED:kind]`, or the same object if there is none.

    The path of each change, prefixed with `at`, is appended to `paths`. `replace(kind, text)` gives the text to use
    instead of the marker. It is called once for each finding, in order.
    """
    return Redaction(scanner_for(kinds), paths, at, replace).apply(value)


def spans(text: str, kinds: Kinds = KINDS) -> list[Finding]:
    """The `(start, end, kind)` of each part of `text` that `redact` would replace, in order."""
    return list(scanner_for(kinds).scan(text, ScanStats())[0])


def suspect(json_bytes: bytes, kinds: Kinds = KINDS) -> bool:
    """A quick pre-check on a value serialised by orjson. If it returns false, `redact` would change nothing."""
    return scanner_for(kinds).suspects(json_bytes)
