"""A tool call that waits for a person's answer."""

from dataclasses import dataclass
from typing import Any

from guardrails.state import records
from guardrails.state.encoding import decode, encode
from guardrails.state.errors import damaged


@dataclass(frozen=True, kw_only=True)
class Question:
    """What an `ask` decision leaves in the store. Its `id` is that decision's."""

    id: str
    tool: str
    args: Any
    """What the tool would receive, and so what the approver is shown."""
    session: Any
    context: Any
    call_id: str | None
    rules: list[str]
    reason: str
    asked: float
    expires: float
    original_args: Any
    """The arguments after conversion, and before rewrites."""
    sent: str = ""
    """A digest of the call as it was made, to which an answer is bound."""
    typed: bool = False
    """Whether a schema converted the arguments."""


def question_key(question_id: Any) -> str:
    return records.QUESTIONS + records.label(question_id)


def to_record(question: Question) -> str:
    record = records.header(question.expires) + encode(vars(question))
    if len(record) > records.MAX_RECORD_CHARACTERS:
        raise ValueError(f"the question is larger than {records.MAX_RECORD_CHARACTERS:,} characters")
    return record


def open_question(record: str | None, now: float) -> Question | None:
    """The question in `record`, unless there is none or it has expired."""
    if record is None or records.kept_until(record) <= now:
        return None
    try:
        question = Question(**decode(record[records.HEADER_SIZE :]))
        return question if now < question.expires else None
    except (ValueError, TypeError, ArithmeticError):
        raise damaged("a question") from None
