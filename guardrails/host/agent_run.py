"""One run of an agent whose framework sends the model a flat list of messages, calls and results."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from guardrails.events import Effect
from guardrails.host.history import History
from guardrails.host.messages import as_text
from guardrails.host.model_call import ModelCall, Usage
from guardrails.host.request_history import masked_values, remember
from guardrails.host.request_items import MODEL_ROLES, Edited, Item, as_messages, rewritten, without_refused
from guardrails.host.tool_call import TOOL_WITHDRAWN, ToolCall


class JudgedRequest(NamedTuple):
    """If there is a `response`, it is the agent's answer. Otherwise, a field that is `None` is to stay as it was."""

    response: Any = None
    is_refusal: bool = False
    """Mark the answer, and read it back as `Item.is_refusal`, so that no later request shows what was refused."""
    items: Edited | None = None
    system: str | None = None


class JudgedReply(NamedTuple):
    """If there is a `response`, it replaces the whole reply. Otherwise `text` replaces the reply's text."""

    response: Any = None
    text: str = ""
    keeps_reasoning: bool = True


class AgentRun:
    """Keeps one run's requests consistent: each message is judged once, and stays rewritten in every later request.

    The host's own history is not edited.
    """

    def __init__(self) -> None:
        self.withdrawn: frozenset[str] = frozenset()
        """The tools that a rule removed from the latest request. Leave them out of it."""
        self.judged_calls: set[str | None] = set()
        """The ids of calls whose results were judged as they came."""
        self._seen: dict[tuple[Any, ...], tuple[Item, Item]] = {}
        self._is_first_request = True
        self._entries: list[Any] = []
        self._items: list[Item] = []
        self._settled = 0
        """How many of the first items are as they were in the last request."""
        self._has_edits = False

    def add_judged(self, item: Item) -> None:
        """For content that rules have judged, and that the host will send under another role."""
        self._seen[item.key] = item, item

    def refuses(self, call: ToolCall) -> bool:
        """Deny a call to a tool that was removed from the request, and say whether this is one."""
        self.judged_calls.add(call.call_id)
        return call.name in self.withdrawn and bool(call.refuse(TOOL_WITHDRAWN))

    @staticmethod
    def reads_requests(call: ModelCall) -> bool:
        """Whether `request` has anything to do."""
        return not call.binding.hooks.isdisjoint(("before_agent", "before_model")) or History(call).has_rules

    def items(self, call: ModelCall, entries: list[Any], describe: Callable[[Any], Iterable[Item]]) -> list[Item]:
        """The items of a request. If it only adds to the last one, only the new `entries` are described."""
        size = len(self._entries)
        # `before_model` must also see an entry that was edited in place.
        if call.binding.has_rules("before_model") or entries[:size] != self._entries:
            size, self._items = 0, []
        self._entries, self._settled = list(entries), len(self._items)
        self._items += [item for entry in entries[size:] for item in describe(entry)]
        return self._items

    async def request(self, call: ModelCall, items: Sequence[Item], system: str, tools: Sequence[str]) -> JudgedRequest:
        """Judge the user's new messages, mask supplied history, and judge the request. Call `items` first."""
        refusal = await self._judge_unseen(call, items)
        if refusal is not None:
            return self._answer(call, refusal, is_refusal=True)
        masked = without_refused([self._masked(item) for item in items]) if self._has_edits else items
        edited: Edited | None = list(enumerate(masked)) if self._has_edits and masked != items else None
        new_system, self.withdrawn = None, frozenset()
        if call.binding.has_rules("before_model"):
            messages, groups = as_messages(masked)
            decision = await call.before_model(messages, system, tools)
            if decision.response is not None:
                return self._answer(call, decision.response, decision.effect is Effect.DENY)
            if "messages" in decision.changed:
                edited = rewritten(masked, groups, messages, decision.messages)
            new_system = decision.system if "system" in decision.changed else None
            self.withdrawn = frozenset(tools).difference(decision.tools)
        return JudgedRequest(items=edited, system=new_system)

    def _answer(self, call: ModelCall, response: Any, is_refusal: bool) -> JudgedRequest:
        self.remember(call, [Item("assistant", as_text(response))])
        return JudgedRequest(response, is_refusal)

    def _masked(self, item: Item) -> Item:
        original, judged = self._seen[item.key]
        return item if judged is original else item._replace(value=judged.value)

    async def _judge_unseen(self, call: ModelCall, items: Sequence[Item]) -> Any:
        """Gives the substitute for the answer if a new message is refused."""
        is_first, self._is_first_request, refusal = self._is_first_request, False, None
        first_new, supplied = _after_last_reply(items) if is_first else 0, []
        values: dict[int, Any] = {}
        keys = {position: items[position].key for position in range(self._settled, len(items))}
        unseen = [position for position, key in keys.items() if key not in self._seen]
        for position in unseen:
            item = items[position]
            if item.role == "user" and position >= first_new:
                if call.binding.has_rules("before_agent"):
                    decision = await call.before_agent(item.value)
                    refusal = decision.response if refusal is None else refusal
                    values[position] = decision.text
            elif item.call_id not in self.judged_calls if item.role == "tool" else is_first:
                supplied.append(position)
            elif item.role == "assistant":
                values[position] = self._with_quotes_masked(item.value)
        if (history := History(call)).has_rules:
            wanted = [each for each in supplied if items[each].role == "call"] if history.only_arguments else supplied
            values |= await masked_values(history, items, wanted)
            live = set(unseen).difference(supplied)
            roles = ("assistant", "call", "tool") if call.binding.has_rules("after_tool") else ("assistant", "call")
            remember(history, items, [each for each in live if items[each].role in roles])
        for position in unseen:
            item, value = items[position], values.get(position, items[position].value)
            judged = item if value == item.value else item._replace(value=value)
            self._seen[keys[position]] = item, judged
            self._has_edits |= judged is not item
        self._has_edits |= any(items[position].is_refusal for position in keys)
        return refusal

    def remember(self, call: ModelCall, items: Sequence[Item]) -> None:
        """For what was judged live and is in no request of this run, so that a later run does not judge it again."""
        if (history := History(call)).has_rules:
            live = (each for each in enumerate(items) if each[1].role != "tool" or each[1].call_id in self.judged_calls)
            remember(history, items, [position for position, item in live if item.role != "user"])

    def _with_quotes_masked(self, text: str) -> str:
        """A framework may fold the history into one message, as text or as JSON."""
        for original, judged in self._seen.values():
            if judged is not original and (old := original.text):
                text = text.replace(old, judged.text)
                text = text.replace(_escaped(old), _escaped(judged.text)) if _escaped(old) != old else text
        return text

    async def reply(
        self,
        call: ModelCall,
        text: str,
        tool_calls: Sequence[Mapping[str, Any]],
        usage: Usage,
        is_answer: bool,
        is_streamed: bool = False,
        reasoning: str = "",
    ) -> JudgedReply:
        """Judge a whole reply. `is_streamed` means that the user will be shown all of it, answer or not."""
        decision = await call.after_model(text, tool_calls, usage, is_answer)
        if is_answer or decision.response is not None:
            self.remember(call, [Item("assistant", as_text(decision.text))])
        if decision.response is not None:
            return JudgedReply(decision.response)
        if not is_answer:  # beside calls, providers want reasoning back untouched
            return JudgedReply(text=await call.beside_calls(decision.text) if is_streamed else decision.text)
        # Reasoning repeats what a rule took out of the answer.
        keeps = decision.text == text and not (is_streamed and reasoning and not await call.may_show(reasoning, usage))
        return JudgedReply(text=decision.text, keeps_reasoning=keeps)


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _after_last_reply(items: Sequence[Item]) -> int:
    """An assistant message at the very end is a prefill that the application wrote, not a reply."""
    end = len(items) - (bool(items) and items[-1].role == "assistant")
    return next((position + 1 for position in reversed(range(end)) if items[position].role in MODEL_ROLES), 0)
