"""The data model of a test file."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from guardrails.durations import to_seconds
from guardrails.policy.source.base_model import AfterValidator, BeforeValidator, Field, Model
from guardrails.policy.source.field_types import OneOrMore, Text
from guardrails.policy.source.models import HookName

DEFAULT_START = "2026-01-05T12:00:00Z"
DEFAULT_SESSION = "test"
MAX_REPEAT = 100_000
_OMITTED: Any = None

EffectName = Literal["allow", "deny", "ask", "rewrite"]


def seconds_at(time: str) -> float:
    """Parse an ISO 8601 time to Unix seconds. Raises `ValueError`."""
    try:
        moment = datetime.fromisoformat(time)
    except ValueError:
        raise ValueError(f"`{time[:100]}` is not a time; write one such as `{DEFAULT_START}`") from None
    if not 1970 <= moment.year < 2200:
        raise ValueError("a time must be in the years 1970 to 2199")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _as_time(time: str) -> str:
    seconds_at(time)
    return time


def _as_length(length: str) -> str:
    to_seconds(length)
    return length


def _as_names(value: Any) -> Any:
    return [str(name) if type(name) is int else name for name in (value if isinstance(value, list) else [value])]


def _expand_effect(value: Any) -> Any:
    return {"effect": value} if isinstance(value, str) else value


Time = Annotated[str, AfterValidator(_as_time)]
Length = Annotated[Text, AfterValidator(_as_length)]
Names = Annotated[list[str], BeforeValidator(_as_names, json_schema_input_type=str | list[str])]


class ExpectedOutcome(Model):
    effect: EffectName = _OMITTED
    rules: Names = Field(default=_OMITTED, description="Exactly the rules that match or fail, as `id` or `policy/id`.")
    fails: Names = Field(default=_OMITTED, description="Exactly the rules that cannot be evaluated. Omitted: none.")
    reason: Text = Field(default=_OMITTED, description="Text that the reason must contain.")
    response: Any = Field(default=_OMITTED, description="The substitute; `null` if the loop should go on.")
    args: dict[str, Any] = Field(default=_OMITTED, description="The arguments that the tool would get.")
    result: Any = Field(default=_OMITTED, description="The result that the model would get.")
    text: Any = Field(default=_OMITTED, description="The text to go on with.")
    messages: list[Any] = Field(default=_OMITTED, description="The messages that the model would get.")
    system: str = Field(default=_OMITTED, description="The system prompt that the model would get.")
    tools: list[str] = Field(default=_OMITTED, description="The tools that the model would be offered.")


class Expectation(ExpectedOutcome):
    shadow: Annotated[
        ExpectedOutcome, BeforeValidator(_expand_effect, json_schema_input_type=EffectName | ExpectedOutcome)
    ] = Field(default=_OMITTED, description="The same, for what would be decided with shadow rules enforced.")


class CaseStep(Model):
    hook: HookName = Field(default=_OMITTED, description="May be left out at a tool hook.")
    tool: str = Field(default=_OMITTED, description="The tool's name.")
    args: Any = Field(default=_OMITTED, description="The call's arguments.")
    result: Any = Field(default=_OMITTED, description="What the tool returned; makes this an `after_tool` event.")
    error: Any = Field(default=_OMITTED, description="A message, or `{type, message}`.")
    text: Any = Field(default=_OMITTED, description="The user's message, the model's reply or the final answer.")
    messages: list[Any] = Field(default=_OMITTED, description="For `before_model`: a list of `{role, text}`.")
    system: str = Field(default=_OMITTED, description="For `before_model`: the system prompt.")
    tools: list[str] = Field(default=_OMITTED, description="For `before_model`: the names offered.")
    model: str = Field(default=_OMITTED, description="The model's name.")
    tool_calls: list[Any] = Field(default=_OMITTED, description="For `after_model`: a list of `{name, args}`.")
    usage: dict[str, Any] = Field(
        default=_OMITTED, description="For `after_model`: `input_tokens` and `output_tokens`."
    )
    session: Any = Field(default=_OMITTED, description=f"The conversation's id. Omitted: `{DEFAULT_SESSION}`.")
    context: dict[str, Any] = Field(default={}, description="Trusted values from the application, such as `user`.")
    facts: dict[str, Any] = Field(default={}, description="Values for the application's functions, such as `tenant`.")
    at: Time = Field(default=_OMITTED, description=f"Sets the clock first, to a time such as `{DEFAULT_START}`.")
    wait: Length = Field(default=_OMITTED, description="Advances the clock first, by a duration such as `25h`.")
    repeat: int = Field(
        default=1, ge=1, le=MAX_REPEAT, description="How many times to run the step; `expect` must hold each time."
    )
    approve: bool = Field(default=_OMITTED, description="Answers the latest question.")
    question: int = Field(default=_OMITTED, description="With `approve`: the number of the step that asked, from 1.")
    by: Any = Field(default=_OMITTED, description="With `approve`: who answers; a name, or a map with an `id`.")
    note: Text = Field(default=_OMITTED, description="With `approve`: what they write.")
    expect: Annotated[Expectation, BeforeValidator(_expand_effect, json_schema_input_type=EffectName | Expectation)] = (
        Field(default=_OMITTED, description="An effect, or a map of detailed expectations.")
    )


class Case(CaseStep):
    name: Text = Field(default=_OMITTED, description="What this test shows.")
    vars: dict[str, Any] = Field(default={}, description="Values for the policy's vars, in this test.")
    steps: list[CaseStep] = Field(default=_OMITTED, description="Several events that share state, in place of one.")


class SuiteModel(Model):
    """Tests of a policy for cel-guardrails."""

    version: Literal[1] = 1
    policy: OneOrMore[str] = Field(
        default=_OMITTED, description="Paths from this file, or `pack:NAME`. Omitted: NAME.yaml."
    )
    vars: dict[str, Any] = Field(default={}, description="Values for the policy's vars.")
    tools: OneOrMore[Any] = Field(
        default=_OMITTED, description="The tools' schemas: JSON files, or `{name, parameters}`."
    )
    enforce: bool = Field(default=False, description="Test shadow rules as if they were enforced.")
    context: dict[str, Any] = Field(default={}, description="The `context` of every event.")
    facts: dict[str, Any] = Field(default={}, description="Values for the application's functions, such as `tenant`.")
    at: Time = Field(default=DEFAULT_START, description="The time at which every test starts.")
    tests: list[Case]
