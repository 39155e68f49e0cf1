"""Imports of optional dependencies."""

from importlib import import_module
from types import ModuleType

from guardrails.errors import GuardrailsError


class MissingExtraError(GuardrailsError, ImportError):
    """A feature needs a package that is not installed."""


def require(module: str, *, extra: str) -> ModuleType:
    """Import `module`, or say which extra provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'`{module}` is not installed; run `pip install ".[{extra}]"` in a clone of cel-guardrails'
        ) from error
