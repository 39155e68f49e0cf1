"""Putting a question to the person at the client, by elicitation."""

import json
from typing import Any

from guardrails import Decision
from guardrails.host import NOBODY_TO_ASK, printable

from .wire import Json, part

METHOD = "elicitation/create"
APPROVER = "mcp elicitation"
CANNOT_ASK = f"{NOBODY_TO_ASK}: this MCP client does not support elicitation forms"
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve this call", "default": False}},
    "required": ["approve"],
}


def can_ask(capabilities: Json) -> bool:
    """Elicitation with no mode named means forms."""
    modes = capabilities.get("elicitation")
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def question(decision: Decision) -> Json:
    """The model wrote the arguments, so none of them may start a line of its own."""
    lines = [f"Allow a call to {decision.tool}?", f"Reason: {decision.reason}"]
    for name, value in decision.args.items():
        lines.append(f"  {name} = {json.dumps(value, ensure_ascii=False, default=str)}")
    return {"message": "\n".join(map(printable, lines)), "requestedSchema": _FORM}


def is_approval(reply: Any) -> bool:
    """Some clients accept any form unseen, so the box must be ticked as well."""
    return part(reply, "content").get("approve") is True and reply.get("action") == "accept"
