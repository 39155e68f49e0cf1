"""The routes that list, answer and resume questions."""

import json
from typing import Any, Literal

from pydantic import BaseModel, Field

from guardrails.audit.render.descriptions import visible_json
from guardrails.engine.approvals.eligibility import MAX_NOTE_CHARACTERS
from guardrails.engine.background import in_thread
from guardrails.engine.core import CANCELLED
from guardrails.engine.hooks import Reply
from guardrails.errors import AnswerError
from guardrails.host import as_json
from guardrails.server.messages import HttpError, to_json, validated
from guardrails.server.request import Request
from guardrails.state.question import Question, Status

MAX_LISTED = 1_000
MAX_PAGE_BYTES = 16 * 2**20
_SHOWN = ("id", "status", "tool", "args", "session", "context", "rules", "reason", "approvers", "asked", "expires")


class Answer(BaseModel, extra="forbid"):
    approved: bool
    note: str | None = Field(None, max_length=MAX_NOTE_CHARACTERS)


class Listing(BaseModel):
    status: Literal[Status, "all"] = "open"
    offset: int = Field(0, ge=0)


async def listed(request: Request) -> Any:
    """The questions that the caller may answer, or has answered, oldest first: one page, from `offset`."""
    asked = validated(Listing, request.query, strict=False)
    status = None if asked.status == "all" else asked.status
    found = await request.service.guard.aio.questions(request.identity.person, status)
    return await in_thread(_page, found[asked.offset :][:MAX_LISTED])


def _page(questions: list[Question]) -> bytes:
    items, size = [], 0
    for question in questions:
        items.append(to_json(_shown(question)))
        size += len(items[-1])
        if size > MAX_PAGE_BYTES:
            break
    return b"[%b]" % b",".join(items)


async def answer(request: Request) -> Any:
    """Approve or reject a call, as whoever signed in. Nothing runs until the call is resumed."""
    given = validated(Answer, await request.data())
    try:
        question = await request.service.guard.aio.answer(
            request.path_params["id"], approved=given.approved, by=request.identity.person, note=given.note or None
        )
    except AnswerError as error:
        raise HttpError(409 if "no such open question" in str(error) else 403, str(error)) from None
    return _shown(question)


async def resume(request: Request) -> Any:
    """The final decision on a question, which uses its approval up. While answers are lacking, the `ask` again."""
    return (await request.service.guard.aio.resume(request.path_params["id"])).to_dict()


async def cancel(request: Request) -> Any:
    """Close the question of a call that the agent has given up on, so that nobody is asked in vain."""
    reply = Reply(request.path_params["id"], False, why_not=CANCELLED, is_from_host=True)
    return (await request.service.guard.aio._take_reply(reply)).to_dict()


def _shown(question: Question) -> dict[str, Any]:
    fields = {name: as_json(getattr(question, name)) for name in _SHOWN}
    answers = [{name: getattr(each, name) for name in ("approved", "by", "time", "note")} for each in question.answers]
    # A browser would round large numbers, and would hide or obey invisible characters.
    text = json.dumps(fields["args"], indent=2, ensure_ascii=False)
    return fields | {"answers": answers, "args_text": visible_json(text)}
