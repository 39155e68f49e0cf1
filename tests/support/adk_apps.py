"""Real ADK runners around a scripted model."""

import asyncio
import json
from typing import Any

from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

from guardrails.adapters.adk import GuardPlugin, callbacks

USAGE = types.GenerateContentResponseUsageMetadata(
    prompt_token_count=10, candidates_token_count=5, total_token_count=15
)
CONFIRMATION = "adk_request_confirmation"


def call(name, /, **args):
    return types.Part(function_call=types.FunctionCall(name=name, args=args))


def say(text):
    return types.Part(text=text)


def response(request, value):
    return types.Part(function_response=types.FunctionResponse(id=request.id, name=request.name, response=value))


def reply(*parts, **fields):
    return LlmResponse(content=types.Content(role="model", parts=list(parts)), usage_metadata=USAGE, **fields)


class Scripted(BaseLlm):
    """A reply is text, a part, a list of parts or an exception. When they run out, it says "done"."""

    model: str = "scripted"
    replies: list[Any] = []  # noqa: RUF012
    requests: list[Any] = []  # noqa: RUF012

    def next_reply(self, request):
        self.requests.append(request)
        return self.replies.pop(0) if self.replies else "done"

    async def generate_content_async(self, llm_request, stream=False):
        scripted = self.next_reply(llm_request)
        if isinstance(scripted, Exception):
            raise scripted
        parts = scripted if isinstance(scripted, list) else [say(scripted) if isinstance(scripted, str) else scripted]
        text = "".join(part.text or "" for part in parts) if stream else ""
        for start in range(0, len(text), 4):
            yield reply(say(text[start : start + 4]), partial=True)
        yield reply(*parts)

    @property
    def results(self):
        """The tools' responses in the latest request."""
        parts = [part for content in self.requests[-1].contents for part in content.parts]
        return [part.function_response.response for part in parts if part.function_response]

    @property
    def shown(self):
        return "".join(content.model_dump_json() for request in self.requests for content in request.contents)


def agent(*replies, name="support", **options):
    return LlmAgent(name=name, model=Scripted(replies=list(replies)), **options)


class Chat:
    """`events` are those of the latest message."""

    def __init__(self, root, *plugins, app="shop", sessions=None, **options):
        self.root = root
        self.runner = Runner(
            app=App(name=app, root_agent=root, plugins=list(plugins), **options),
            session_service=sessions or InMemorySessionService(),
            auto_create_session=True,
        )
        self.events = []

    @classmethod
    def guarded(cls, way, guard, root, before=(), after=(), context=None, approver=None, **options):
        """`before` and `after` are other plugins. The guard's callbacks go ahead of the agent's own."""
        if way == "plugin":
            return cls(root, *before, GuardPlugin(guard, context, approver=approver), *after, **options)
        for name, ours in callbacks(guard, context, approver=approver).items():
            setattr(root, name, [ours, getattr(root, name)] if getattr(root, name) else ours)
        return cls(root, *before, *after, **options)

    @property
    def model(self):
        return self.root.model

    async def asend(self, *parts, user="u1", session="s1", stream=False, **options):
        parts = [say(part) if isinstance(part, str) else part for part in parts or ["hello"]]
        options.setdefault("run_config", RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE))
        message = types.Content(role="user", parts=parts)
        run = self.runner.run_async(user_id=user, session_id=session, new_message=message, **options)
        self.events = [event async for event in run]
        return self

    def send(self, *parts, **options):
        return asyncio.run(self.asend(*parts, **options))

    def answer(self, confirmed, question=None, payload=None, **options):
        (question,) = [question] if question else self.questions
        return self.send(response(question, {"confirmed": confirmed, "payload": payload}), **options)

    def stored(self, user="u1", session="s1"):
        service = self.runner.session_service
        return asyncio.run(service.get_session(app_name=self.runner.app_name, user_id=user, session_id=session))

    @property
    def calls(self):
        return [each for event in self.events for each in event.get_function_calls()]

    @property
    def questions(self):
        return [each for each in self.calls if each.name == CONFIRMATION]

    @property
    def results(self):
        return [each.response for event in self.events for each in event.get_function_responses()]

    def texts(self, partial=False):
        contents = [event.content for event in self.events if event.content and bool(event.partial) == partial]
        return [part.text for content in contents for part in content.parts if part.text]

    @property
    def sent(self):
        """All that the client was sent, as text."""
        return "".join(event.model_dump_json() for event in self.events)


class Shop:
    """Tools that only record their calls."""

    def __init__(self):
        self.paid = []

    def refund(self, amount: int) -> dict:
        """Pay money back."""
        self.paid.append(amount)
        return {"paid": amount}

    def read_note(self) -> str:
        """Read a note."""
        return "the code is swordfish"


def logged(home, hook="before_tool"):
    lines = map(json.loads, (home / "decisions.jsonl").read_text().splitlines())
    return [line for line in lines if line.get("hook") == hook]
