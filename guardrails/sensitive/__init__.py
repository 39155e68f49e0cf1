"""Finding and masking secrets and personal data in plain data."""

from collections.abc import Iterable
from typing import Any

from guardrails.sensitive.redaction import Redaction
from guardrails.sensitive.scanner import KINDS, scanner_for

__all__ = ["KINDS", "find", "redact", "suspect"]


def find(value: object, kinds: Iterable[str] = KINDS) -> list[str]:
    """The kinds found anywhere in `value`, in the order of `KINDS`."""
    redaction = Redaction(scanner_for(kinds))
    redaction.apply(value)
    return [kind for kind in KINDS if kind in redaction.stats.kinds]


def redact(value: object, kinds: Iterable[str] = KINDS, paths: list[str] | None = None, at: str = "") -> Any:
    """Return `value` with each finding replaced by `[REDACTED:kind]`, or the same object if there is none.

    The path of each change, prefixed with `at`, is appended to `paths`.
    """
    return Redaction(scanner_for(kinds), paths, at).apply(value)


def suspect(json_bytes: bytes, kinds: Iterable[str] = KINDS) -> bool:
    """A quick pre-check on a value serialised by orjson. If it returns false, `redact` would change nothing."""
    return scanner_for(kinds).suspects(json_bytes)
