"""What a name, such as a map key or the header of a column, says about the values under it."""

from collections.abc import Container

from guardrails.sensitive.detectors import labelled_values, secret_names

Hint = tuple[str, bytes]
"""The kind and, for a secret, the word in the name that indicates it."""

ENDINGS = {"secret": secret_names.ENDING} | {kind: label for kind, (label, _) in labelled_values.LABELS.items()}
"""For each kind, a pattern for the end of any name that gives a hint."""


def hint_of(name: bytes, kinds: Container[str]) -> Hint | None:
    if "secret" in kinds and (word := secret_names.secret_word(name)):
        return "secret", word
    for kind in labelled_values.LABELS:
        if kind in kinds and labelled_values.is_label(kind, name):
            return kind, b""
    return None


def fits(hint: Hint, value: bytes, *, is_key: bool) -> bool:
    kind, word = hint
    return secret_names.is_secret(word, value, is_key=is_key) if kind == "secret" else labelled_values.fits(kind, value)
