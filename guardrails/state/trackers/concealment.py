"""Choosing what is stored as a digest: secrets, the application's own kinds, and keys that hold a whole map.

The detectors change between releases, so they decide only how a new value is written. A look-up tries both forms.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

from guardrails.state.format import records

if TYPE_CHECKING:
    from guardrails.sensitive import Kind

OwnKinds: TypeAlias = tuple["Kind", ...]
Digest: TypeAlias = Callable[[str], str]
PREFIX = "hmac~"
"""Marks a digest among a set's items or a text's tokens."""
_KINDS = ("secret", "card", "ssn")


def without_secrets(value: Any, own: OwnKinds = ()) -> Any:
    """`value` with its secrets masked, or the same object if it has none."""
    try:
        return _sensitive().redact(value, _KINDS + own)
    except TypeError:  # it holds a date or a decimal
        return value if without_secrets(text := str(value), own) is text else None


def is_secret_name(name: str) -> bool:
    return without_secrets(probe := {name: "x7Qp2Lm9Zr4Tw8Ke"}) is not probe


def has_digests(body: str) -> bool:
    return "~" in body and PREFIX in body  # the search for one character is many times faster


def digest_key(key: str, digest: Digest) -> str:
    prefix, _, label = key.rpartition("\t")
    return f"{prefix}\t'hmac:{digest(label)}"


def is_sensitive_key(key: str, own: OwnKinds) -> bool:
    label = key.rpartition("\t")[2]
    # An unkeyed digest stands for a long key, which can no longer be inspected.
    if label.startswith("'sha256:") or ("{" in label and not label.startswith("'")):
        return True
    return without_secrets(value := records.split_key(key)[1], own) is not value


@cache
def _sensitive() -> Any:
    return import_module("guardrails.sensitive")  # slow to import, and not needed for counts per session
