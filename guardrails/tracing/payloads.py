"""The payload of each kind of AeroGraph event, from masked content.

Masking can leave a marker in place of any part of the content, and the payload must be valid even so.
"""

from collections.abc import Callable
from typing import Any

import orjson

from guardrails.audit.record import Record

SCHEMA_VERSION = "1.1.0"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _object(value: Any) -> Record:
    return value if isinstance(value, dict) else {"value": value}


def _line(message: Any) -> str:
    if not isinstance(message, dict):
        return _text(message)
    calls = message.get("calls")
    called = f"[calls {', '.join(map(_text, calls))}]" if isinstance(calls, list) else ""
    return " ".join(filter(None, [f"{message.get('role')}:", _text(message.get("text", "")), called]))


def _prompt(content: Record) -> Record:
    messages = content["messages"]
    lines = map(_line, reversed(messages)) if isinstance(messages, list) else [_text(messages)]
    return {"text": "\n".join([f"system: {_text(content['system'])}", *lines] if content.get("system") else lines)}


def _error(content: Record) -> Record:
    error = _object(content["error"])
    return {"message": ": ".join(_text(part) for part in error.values() if part) or "error"}


def _document(document: Any) -> Record:
    fields = document if isinstance(document, dict) else {"text": document}
    return {"pageContent": _text(fields.get("text", "")), "metadata": _object(fields.get("metadata", {}))}


def _retrieval(content: Record) -> Record:
    found = content["documents"]
    documents = found if isinstance(found, list) else [found]
    return {"query": _text(content["query"]), "documents": list(map(_document, documents))}


PAYLOADS: dict[str, Callable[[Record], Record]] = {
    "prompt": _prompt,
    "response": lambda content: {"text": _text(content["text"])},
    "tool_call": lambda content: {"input": _object(content["args"])},
    "tool_result": lambda content: {"output": _object(content["result"])},
    "error": _error,
    "note": dict,
    "retriever": _retrieval,
}
