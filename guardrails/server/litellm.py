"""LiteLLM's generic guardrail API. It can block a request or a reply, or replace its texts and calls one for one."""

from collections import Counter, defaultdict, deque
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field

from guardrails.host import REMOVED_RESULT, AgentRun, Caller, Item, ModelCall, ToolCall, as_text, from_text
from guardrails.server.messages import HttpError, to_json, validated
from guardrails.server.request import Request

MAX_ITEMS = 10_000
_Entry = TypeVar("_Entry")
_List = Annotated[list[_Entry], Field(max_length=MAX_ITEMS, fail_fast=True)]


class Function(BaseModel):
    name: str | None = None
    arguments: str | None = None


class FunctionCall(BaseModel):
    id: str | None = None
    function: Function | None = None

    @property
    def arguments(self) -> str:
        return ((self.function and self.function.arguments) or "").strip() or "{}"

    @cached_property
    def item(self) -> Item:
        return Item("call", from_text(self.arguments), (self.function and self.function.name) or "", self.id)


class ChatMessage(BaseModel):
    role: str
    content: str | list[Any] | None = None
    tool_calls: _List[FunctionCall] | None = None
    tool_call_id: str | None = None

    @property
    def texts(self) -> list[str]:
        parts = self.content if isinstance(self.content, list) else [self.content]
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
        return [text for text in texts if isinstance(text, str)]


class Check(BaseModel):
    input_type: Literal["request", "response"]
    texts: _List[str] | None = None
    structured_messages: _List[ChatMessage] | None = None
    tools: _List[dict[str, Any]] | None = None
    tool_calls: _List[FunctionCall] | None = None
    model: str | None = None
    request_data: dict[str, Any] = {}
    litellm_trace_id: str | None = None


class BlockedError(Exception):
    """Its argument is what the client is told."""


async def check(request: Request) -> Any:
    """LiteLLM's generic guardrail API."""
    given = validated(Check, await request.data())
    _count_work(request, given)
    key = given.request_data
    # A client can name any end user, so the owner of the key comes first.
    user = key.get("user_api_key_user_id") or key.get("user_api_key_end_user_id")
    context = {"litellm": key} | ({"user": {"id": user}} if user else {})
    call = ModelCall(request.service.binding, Caller(given.litellm_trace_id, context), given.model)
    try:
        changes = await (_request if given.input_type == "request" else _reply)(call, given)
    except BlockedError as blocked:
        return {"action": "BLOCKED", "blocked_reason": as_text(blocked.args[0])}
    return {"action": "GUARDRAIL_INTERVENED" if changes else "NONE", **changes}


def _count_work(request: Request, given: Check) -> None:
    """Apply the request's limits to the JSON inside its strings, and to the parts that several events share."""

    def count(text: str, times: int = 1) -> None:
        request.count(text.encode(errors="replace"), times)

    messages, texts, calls = given.structured_messages or [], given.texts or [], given.tool_calls or []
    earlier = [call for message in messages for call in message.tool_calls or ()]
    if len(earlier) > MAX_ITEMS:
        raise HttpError(400, f"the messages have more than {MAX_ITEMS:,} tool calls")
    shared = to_json([given.request_data, given.litellm_trace_id, given.model])
    request.count(shared, max(len(messages), len(texts), len(earlier), len(calls)))
    results = Counter(message.tool_call_id for message in messages if message.role == "tool")
    for call in earlier:  # each result is judged with its call
        count(call.arguments, max(1, results[call.id]) if call.id else 1)
    for call in calls:  # each text of a reply is judged with all its calls
        count(call.arguments, max(1, len(texts)) if given.input_type == "response" else 1)
    for message in messages:
        if message.role == "tool" and (text := "\n".join(message.texts)).startswith(("{", "[")):
            count(text)


async def _request(call: ModelCall, given: Check) -> dict[str, Any]:
    run, texts, tools = AgentRun(), list(given.texts or ()), given.tools or []
    sent, slots, system_slots = _items(given)
    items = await _with_new_results_judged(call, run, sent)
    system = "\n".join(texts[slot] for slot in system_slots)
    judged = await run.request(call, items, system, [_name(tool) for tool in tools])
    _go_on_unless(judged.response)

    def cannot(what: str) -> BlockedError:
        reason = f"a rule {what}, which LiteLLM cannot apply"
        return BlockedError(call.binding.refuse("before_model", reason, call.caller).response)

    def replace(where: list[int], text: str) -> None:
        if not where:
            raise cannot("added or changed a message that is not among the request's texts")
        for slot in where:
            texts[slot] = text if slot == where[0] else ""

    edited = dict(enumerate(items) if judged.items is None else judged.items)
    if None in edited:
        raise cannot("added a message")
    new_args = {}
    for position, before in enumerate(sent):
        after = edited.get(position, before._replace(value={} if before.role == "call" else REMOVED_RESULT))
        if after.value != before.value and before.role == "call":
            new_args[before.call_id] = after.value
        elif after.value != before.value:
            replace(slots[position], after.text)
    if judged.system is not None:
        replace(system_slots, judged.system)
    calls = [each.item for each in given.tool_calls or ()]
    if not new_args.keys() <= {each.call_id for each in calls}:
        raise cannot("changed the arguments of an earlier call")
    changes = _changes(given, texts, [new_args.get(each.call_id, each.value) for each in calls])
    if run.withdrawn:
        changes["tools"] = [tool for tool in tools if _name(tool) not in run.withdrawn]
        if not changes["tools"]:
            raise cannot("removed every tool")
    return changes


def _items(given: Check) -> tuple[list[Item], list[list[int]], list[int]]:
    """The conversation, the places in `texts` of each item's text, and those of the system prompt."""
    places: dict[str, deque[int]] = defaultdict(deque)
    for slot, text in enumerate(given.texts or ()):
        places[text].append(slot)
    found: list[tuple[Item, list[int]]] = []
    system: list[int] = []
    names: dict[str | None, str | None] = {}
    for message in given.structured_messages or ():
        slots = [places[text].popleft() for text in message.texts if places[text]]
        calls = [each.item for each in message.tool_calls or ()]
        names |= {each.call_id: each.tool for each in calls}
        if message.role in ("system", "developer"):
            system += slots
        elif message.texts or not calls:
            role, answered = message.role if message.role in ("assistant", "tool") else "user", message.tool_call_id
            found.append((Item(role, "\n".join(message.texts), names.get(answered), answered), slots))
        found += [(each, []) for each in calls]
    # Routes such as completions send texts that are in no message.
    rest = sorted((slot, text) for text, slots_left in places.items() for slot in slots_left)
    found += [(Item("user", text), [slot]) for slot, text in rest]
    return [item for item, _ in found], [slots for _, slots in found], system


async def _with_new_results_judged(call: ModelCall, run: AgentRun, sent: list[Item]) -> list[Item]:
    """The results since the model's last turn have not been seen, so trackers must count them."""
    items, calls = list(sent), {item.call_id: item for item in sent if item.role == "call"}
    last_turn = max((at for at, item in enumerate(sent) if item.role in ("assistant", "call")), default=len(sent))
    for position, item in list(enumerate(sent))[last_turn + 1 :]:
        if item.role == "tool" and (asked := calls.get(item.call_id)):
            tool_call = ToolCall(call.binding, call.caller, asked.tool or "", asked.value, item.call_id)
            decision = await tool_call.after(from_text(item.value))
            run.judged_calls.add(item.call_id)
            if decision.changed or decision.response is not None:
                items[position] = item._replace(value=as_text(decision.result))
    return items


async def _reply(call: ModelCall, given: Check) -> dict[str, Any]:
    asked = [each.item for each in given.tool_calls or ()]
    shown, texts = [{"name": each.tool, "args": each.value} for each in asked], []
    for text in given.texts or [""]:
        decision = await call.after_model(text, shown, None, is_answer=not asked)
        _go_on_unless(decision.response)
        texts.append(decision.text)
    calls = [ToolCall(call.binding, call.caller, each.tool or "", each.value, each.call_id) for each in asked]
    for tool_call in calls:
        decision = await tool_call.admit() if tool_call.name else tool_call.refuse("the call names no function")
        if decision.response is not None:
            for earlier in calls:
                await earlier.withdraw("another call in the same reply was refused")
            raise BlockedError(decision.reason or decision.response)
    return _changes(given, texts if given.texts else [], [each.judged_args for each in calls])


def _changes(given: Check, texts: list[str], arguments: list[Any]) -> dict[str, Any]:
    changes: dict[str, Any] = {} if texts == (given.texts or []) else {"texts": texts}
    calls = [each.item for each in given.tool_calls or ()]
    if arguments != [each.value for each in calls]:
        changes["tool_calls"] = [
            {"id": each.call_id, "type": "function", "function": {"name": each.tool, "arguments": as_text(args)}}
            for each, args in zip(calls, arguments, strict=True)
        ]
    return changes


def _go_on_unless(response: Any) -> None:
    if response is not None:
        raise BlockedError(response)


def _name(tool: dict[str, Any]) -> str:
    function = tool.get("function")
    return str((function if isinstance(function, dict) else tool).get("name") or tool.get("type"))
