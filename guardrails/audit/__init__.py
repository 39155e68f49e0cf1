"""The decision log: masked, hash-chained JSON Lines. `guardrails.audit.reading` reads it back."""

from typing import TYPE_CHECKING, Any

from guardrails.audit.errors import AuditError

__all__ = ["AuditError", "AuditLog", "Destination"]

if TYPE_CHECKING:
    from guardrails.audit.log import AuditLog, Destination
else:

    def __getattr__(name: str) -> Any:
        """The writer imports the detectors, which a guard with no log does not need."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from guardrails.audit import log

        return getattr(log, name)
