"""One request to the model, with the hooks of the agent and of the model around it."""

import os
from collections.abc import Awaitable, Callable
from typing import Any

from guardrails import Effect
from guardrails.host import REFUSED_MESSAGE, History, ModelCall, as_text

from .conversation import Conversation
from .formats import Format, Json, as_map, field, text_of, with_text


class ModelRequest:
    def __init__(self, form: Format, call: ModelCall, request: Json) -> None:
        self._form = form
        self._call = call
        self._request = request
        self._history = History(call)
        self._given = given = request.get(form.messages_key) or []
        self._conversation = Conversation(form, [{"role": "user", "content": given}] if type(given) is str else given)
        self._original = list(self._conversation.items)
        self._lasting: list[Any] = []
        """The items to write back to the application's list: those with edits that must hold on later turns."""
        self.withdrawn: set[str] = set()
        """The tools that a rule removed from the request."""

    async def reply(self, send: Callable[[Json], Awaitable[Any]]) -> Any:
        reply = await self._reply(send)
        # Not after an error: the application may try again, and a message would then be rewritten twice.
        if type(self._given) is list:
            self._given[: len(self._lasting)] = self._lasting
        for message in Conversation(self._form, self._form.reply_items(reply)).messages:
            self._history.remember(message)
        return reply

    async def _reply(self, send: Callable[[Json], Awaitable[Any]]) -> Any:
        new = [at for at in self._conversation.unseen() if self._conversation.messages[at].role == "user"]
        if (response := await self._before_agent(new)) is not None:
            return self._substitute(response)
        past = [
            each._replace(is_judged=True) if at in new else each for at, each in enumerate(self._conversation.messages)
        ]
        for position, masked in (await self._history.masked(past)).items():
            self._conversation.replace(position, masked)
            if masked.text == REFUSED_MESSAGE:
                self._conversation.blank(position)
        if (response := await self._before_model()) is not None:
            return self._substitute(response)
        try:
            reply = await send(self._request)
        except Exception as error:
            if (response := (await self._call.failed(error)).response) is None:
                raise
            return self._substitute(response)
        return await self._after(reply)

    async def _before_agent(self, new: list[int]) -> Any:
        conversation, response = self._conversation, None
        for position in new if self._call.binding.has_rules("before_agent") else ():
            decision = await self._call.before_agent(conversation.messages[position].text)
            if decision.response is None:
                conversation.set_text(position, decision.text)
            else:
                conversation.blank(position)
                response = decision.response if response is None else response
            self._history.remember(conversation.messages[position])
        self._lasting = list(conversation.items)
        return response

    async def _before_model(self) -> Any:
        conversation, request, key = self._conversation, self._request, self._form.system_key
        items = conversation.items
        if self._call.binding.has_rules("before_model"):
            prompts, tools = conversation.positions("system"), list(request.get("tools") or ())
            shown = [at for at, message in enumerate(conversation.messages) if message.role != "system"]
            before = [{"role": each.role, "text": each.text} for each in conversation.messages if each.role != "system"]
            texts = [
                text_of((request.get(key) or None) if key else None),
                *(conversation.messages[at].text for at in prompts),
            ]
            decision = await self._call.before_model(before, "\n".join(filter(None, texts)), list(map(_name, tools)))
            if decision.response is not None:
                if decision.effect is Effect.DENY:
                    self._forget_unseen()
                return decision.response
            if "messages" in decision.changed:
                items = conversation.rewritten(shown, before, decision.messages)
            if "system" in decision.changed:
                items = self._with_system(items, decision.system)
            if "tools" in decision.changed:
                self._limit_tools(tools, set(decision.tools))
        if type(self._given) is not str or items != self._original:
            request |= {self._form.messages_key: items} if self._form.messages_key in request else {}
        return None

    def _forget_unseen(self) -> None:
        """What a refused request would have shown the model for the first time must not reach it on a later turn."""
        lasting = Conversation(self._form, self._lasting)
        for position in lasting.unseen():
            lasting.blank(position)
        self._lasting = lasting.items

    def _with_system(self, items: list[Any], text: str) -> list[Any]:
        roles = [field(item, "role") for item in items]
        rest = [item for item, role in zip(items, roles, strict=True) if role not in ("system", "developer")]
        if (key := self._form.system_key) is None:
            prompt = {"role": "developer" if "developer" in roles else "system", "content": text}
            return [prompt, *rest] if text else rest
        old = self._request.pop(key, None) or None
        if text:
            self._request[key] = with_text(old, text)
        return rest

    def _limit_tools(self, tools: list[Any], names: set[str]) -> None:
        self.withdrawn = set(map(_name, tools)) - names
        self._request["tools"] = [tool for tool in tools if _name(tool) in names]
        if _name(self._request.get("tool_choice") or {}) in self.withdrawn:
            del self._request["tool_choice"]
        if not self._request["tools"]:  # the APIs refuse an empty list, and these options without one
            for key in ("tools", "tool_choice", "parallel_tool_calls"):
                self._request.pop(key, None)

    async def _after(self, reply: Any) -> Any:
        form = self._form
        said = Conversation(form, form.reply_items(reply))
        calls = [call for message in said.messages for call in message.calls]
        named = [{"name": call.name, "args": call.args if isinstance(call.args, dict) else {}} for call in calls]
        text = "".join(message.text for message in said.messages)
        decision = await self._call.after_model(text, named, form.usage(reply), is_answer=not calls)
        if decision.response is not None:
            return self._substitute(decision.response, reply)
        new = await self._call.beside_calls(decision.text) if calls else decision.text
        if new == text:
            return reply
        speaking = [at for at, message in enumerate(said.messages) if message.text]
        if not (speaking or calls):
            return self._substitute(new, reply)
        for position in speaking:
            said.set_text(position, new if position == speaking[0] else "")
        items = said.items if calls else form.without_reasoning(said.items)  # beside calls, providers want it back
        return form.build(form.reply_fields(as_map(reply), list(map(as_map, items))))

    def _substitute(self, response: Any, reply: Any = None) -> Any:
        """It has an id of its own, so that no later request can go on from the reply that was refused."""
        fields = {"id": f"guardrails-{os.urandom(8).hex()}", "model": self._call.model}
        usage = {"usage": as_map(reply.usage)} if field(reply, "usage") else {}
        return self._form.build(fields | self._form.substitute_fields(as_text(response)) | usage)


def _name(tool: Any) -> str:
    """A tool that the provider runs may have only a `type`."""
    return str(field(field(tool, "function") or field(tool, "custom") or tool, "name") or field(tool, "type") or "")
