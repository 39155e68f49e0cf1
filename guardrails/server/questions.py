"""The routes that list, answer and resume questions."""

import json
from typing import Any, get_args

from pydantic import BaseModel, Field

from guardrails.engine.approvals.eligibility import MAX_NOTE_CHARACTERS
from guardrails.engine.core import CANCELLED
from guardrails.engine.hooks import Reply
from guardrails.errors import AnswerError
from guardrails.host import as_json
from guardrails.server.messages import HttpError, Request, validated
from guardrails.state.question import Question, Status

STATUSES = (*get_args(Status), "all")
_SHOWN = ("id", "status", "tool", "args", "session", "context", "rules", "reason", "approvers", "asked", "expires")


class Answer(BaseModel, extra="forbid"):
    approved: bool
    note: str | None = Field(None, max_length=MAX_NOTE_CHARACTERS)


async def listed(request: Request) -> Any:
    """The questions that the caller may answer, or has answered, oldest first."""
    status: Any = request.query_params.get("status", "open")
    if status not in STATUSES:
        raise HttpError(400, f"`status` is one of {', '.join(STATUSES)}")
    found = await request.service.guard.aio.questions(request.identity.person, None if status == "all" else status)
    return [_shown(question) for question in found]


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
    text = "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)
    return fields | {"answers": answers, "args_text": text}
