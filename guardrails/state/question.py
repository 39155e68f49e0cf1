"""A tool call that waits for a person's answer."""

from dataclasses import dataclass
from typing import Any

from guardrails.state.errors import damaged
from guardrails.state.format import records
from guardrails.state.format.encoding import decode, encode


@dataclass(frozen=True, kw_only=True)
class Question:
    """The record that an `ask` decision stores. Its `id` is the decision's id."""

    id: str
    tool: str
    args: Any
    """The arguments that the tool would receive. These are shown to the approver."""
    session: Any
    context: Any
    call_id: str | None
    rules: list[str]
    reason: str
    asked: float
    expires: float
    original_args: Any
    """The arguments as sent; an answer is valid only for these. `None` if they equal `args`."""
    converted_args: Any = None
    """The arguments after conversion and before rewrites; `None` if no rewrite changed them."""
    null_defaults: list[str] | None = None
    """The names of the arguments whose default is null. Set only if a schema converted the arguments."""
    policies: list[str] | None = None
    """The names of the active policies. Only a guard that has one of them accepts the answer."""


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
