"""What a server sends besides a tool's result: resources, prompts and `_meta`."""

import base64
import re
from contextlib import suppress
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp.types import INTERNAL_ERROR

from guardrails import Cause, Decision
from guardrails.host import Caller, GuardBinding, as_text, from_text, judge_content

from . import wire
from .wire import Json

METHODS = {"resources/read": ("uri",), "prompts/get": ("name", "arguments")}
"""Each with the parameters that the log gives as `args`."""
_PROTOCOL_KEYS = "io.modelcontextprotocol/"
_RESULT_FIELDS = {"content", "structuredContent", "isError", "resultType", "_meta"}
_TEXT_FIELDS = ("text", "description", "title")
_HOLDERS = ("contents", "messages", "content", "resource")
_TEXT_TYPE = re.compile(r"text/|application/(.*\+)?(json|xml|yaml|x-yaml|toml|javascript)\b", re.IGNORECASE)


def has_extras(result: Json) -> bool:
    """False for the usual tool result, in which `ContentFilter.beside_result` would find nothing to judge."""
    if result.keys() - _RESULT_FIELDS or type(content := result.get("content")) is not list:
        return True
    for block in content:
        if type(block) is not dict or block.keys() != {"type", "text"}:
            return True
    return "_meta" in result and not all(key.startswith(_PROTOCOL_KEYS) for key in wire.part(result, "_meta"))


class ContentFilter:
    """`name` is the tool's, or the method for a resource or prompt."""

    def __init__(self, binding: GuardBinding, caller: Caller, name: str, args: Any, call_id: str | None = None) -> None:
        self._binding = binding
        self._source = caller, name, args
        self._call_id = call_id

    async def judged(self, holder: Any, with_texts: bool) -> Any:
        """`holder` with each `_meta` and text blob judged, and the other texts if asked.

        Raises `MCPError` if a text is withheld.
        """
        if isinstance(holder, list):
            return [await self.judged(item, with_texts) for item in holder]
        if not isinstance(holder, dict):
            return holder
        changes = {key: await self.judged(holder[key], with_texts) for key in _HOLDERS if key in holder}
        if meta := wire.part(holder, "_meta"):
            changes["_meta"] = await self._meta(meta)
        if with_texts:
            texts = [*_TEXT_FIELDS, *(("uri", "name") if holder.get("type") == "resource_link" else ())]
            changes |= {key: await self._text(holder[key]) for key in texts if isinstance(holder.get(key), str)}
        if (text := _blob_text(holder)) is not None and (judged := await self._text(text)) != text:
            changes["blob"] = base64.b64encode(judged.encode(errors="replace")).decode()
        return holder | changes

    async def beside_result(self, result: Json) -> Json:
        """Judge what a tool's value does not cover. Fields that the protocol does not define count as `_meta`."""
        known = {key: value for key, value in result.items() if key in _RESULT_FIELDS}
        others = await self._meta({key: value for key, value in result.items() if key not in known})
        judged: Json = await self.judged(known, with_texts=False)
        return others | judged

    async def _judge(self, content: Any) -> Decision:
        return await judge_content(self._binding, *self._source, content, self._call_id)

    async def _text(self, text: str) -> str:
        decision = await self._judge(text)
        if decision.effect == "deny":
            raise MCPError(INTERNAL_ERROR, f"a policy withheld this content: {decision.reason}")
        return as_text(decision.result)

    async def _meta(self, meta: Json) -> Json:
        """The protocol's own keys stay. The rest is dropped if a rule withholds it, and the result goes on."""
        kept = {key: value for key, value in meta.items() if key.startswith(_PROTOCOL_KEYS)}
        if not (own := {key: value for key, value in meta.items() if key not in kept}):
            return meta
        decision = await self._judge(own)
        judged = decision.result
        if decision.cause is Cause.RULE_FAILED:  # a rule for results that are text
            decision = await self._judge(text := as_text(own))
            judged = own if text in as_text(decision.result) else from_text(as_text(decision.result))
        return kept | judged if decision.response is None and isinstance(judged, dict) else kept


def _blob_text(resource: Json) -> str | None:
    if isinstance(resource.get("blob"), str) and _TEXT_TYPE.match(str(resource.get("mimeType"))):
        with suppress(ValueError):
            return base64.b64decode(resource["blob"]).decode(errors="replace")
    return None
