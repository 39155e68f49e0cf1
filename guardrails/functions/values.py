"""Arguments that may be one string or a list of them."""

from collections.abc import Sequence


def one_or_many(value: str | Sequence[str], what: str) -> Sequence[str]:
    if isinstance(value, str):
        return (value,)
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"{what} must be a string or a list of strings")
    return value
