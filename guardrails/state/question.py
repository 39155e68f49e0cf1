"""A tool call that waits for a person's answer."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from guardrails.state.errors import damaged
from guardrails.state.format import records
from guardrails.state.format.encoding import decode, encode

Status: TypeAlias = Literal["open", "approved", "rejected", "expired", "used"]


@dataclass(frozen=True, kw_only=True)
class StoredAnswer:
    """One person's answer."""

    approved: bool
    by: str | None
    """Their id; `None` if the host did not know who answered."""
    time: float
    note: str | None = None
    approver: dict[str, Any] | None = None
    """What `approvers.when` read. `None` for an answer that cannot satisfy `approvers`, and once it is closed."""


@dataclass(frozen=True, kw_only=True)
class Question:
    """What an `ask` decision leaves in the store. Its `id` is that decision's.

    One that is rejected, expired or used no longer holds the call's arguments or context.
    """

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
    status: Status = "open"
    answers: list[StoredAnswer] = field(default_factory=list)
    approvers: dict[str, int] = field(default_factory=dict)
    """For each of `rules` that has `approvers`: how many people must approve."""
    has_paused_run: bool | None = None
    """Whether an adapter is waiting on it, and will run the call. Release 0.1.0 did not store this."""
    original_args: Any = None
    """The arguments as they were sent, to which an answer is bound; `None` if they are `args`."""
    converted_args: Any = None
    """After conversion and before rewrites; `None` if no rewrite changed them."""
    null_defaults: list[str] | None = None
    """Set if a schema converted the arguments: those whose default is null."""
    policies: list[str] | None = None
    """The names of the policies that were in force. Only a guard that has one of them can take the answer."""
    reservation: list[Any] | None = None
    """What has been counted already, for a host that asks in its own prompt."""
    decision_id: str | None = None
    """The id of the final decision."""

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"answers": [vars(answer) for answer in self.answers]}


def question_key(question_id: Any) -> str:
    return records.QUESTIONS + records.label(question_id)


def to_record(question: Question, keep_until: float | None = None) -> str:
    record = records.header(keep_until or question.expires) + encode(question.to_dict())
    if len(record) > records.MAX_RECORD_CHARACTERS:
        raise ValueError(f"the question is larger than {records.MAX_RECORD_CHARACTERS:,} characters")
    return record


def from_record(record: str | None, now: float) -> Question | None:
    if record is None or records.kept_until(record) <= now:
        return None
    try:
        fields = decode(record[records.HEADER_SIZE :])
        return Question(**fields | {"answers": [StoredAnswer(**answer) for answer in fields.get("answers", ())]})
    except (ValueError, TypeError, ArithmeticError, AttributeError):
        raise damaged("a question") from None


def open_question(record: str | None, now: float) -> Question | None:
    """The question in `record`, unless there is none or it has expired."""
    question = from_record(record, now)
    return question if question and now < question.expires else None
