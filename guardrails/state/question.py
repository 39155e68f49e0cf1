"""A tool call that waits for a person's answer."""

from dataclasses import dataclass
from typing import Any

from guardrails.state.errors import damaged
from guardrails.state.format import records
from guardrails.state.format.encoding import decode, encode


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
    """The arguments as they were sent, to which an answer is bound; `None` if they are `args`."""
    converted_args: Any = None
    """After conversion and before rewrites; `None` if no rewrite changed them."""
    null_defaults: list[str] | None = None
    """Set if a schema converted the arguments: those whose default is null."""
    policies: list[str] | None = None
    """The names of the policies that were in force. Only a guard that has one of them can take the answer."""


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
