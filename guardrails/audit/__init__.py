"""The decision log: masked, hash-chained JSON Lines. `guardrails.audit.reading` reads it back."""

from guardrails.audit.errors import AuditError
from guardrails.audit.log import AuditLog, Destination

__all__ = ["AuditError", "AuditLog", "Destination"]
