"""The shape of a policy file."""

from typing import Annotated, Any, Literal

from guardrails.events import HOOKS
from guardrails.policy.source.base_model import OMITTED, BeforeValidator, Field, Model
from guardrails.policy.source.field_types import ExpressionText, Name, OneOrMore, Text

HookName: Any = Literal[tuple(HOOKS)]
Mode = Literal["enforce", "shadow"]
MAX_APPROVERS = 20


class TriggerModel(Model):
    hook: OneOrMore[HookName] = Field(["before_tool"], description="Where in the agent loop this applies.")
    tool: OneOrMore[str] = Field(OMITTED, description="Names, globs or `${vars.x}`. Omitted: every tool.")
    except_tool: OneOrMore[str] = Field(OMITTED, description="Tools to leave out, written like `tool`.")
    when: ExpressionText = Field(OMITTED, description="CEL that gives a bool. Omitted: always.")


class ApproversModel(Model):
    when: ExpressionText = Field(OMITTED, description="CEL that reads `approver`. Omitted: anyone who is named.")
    count: int = Field(1, ge=1, le=MAX_APPROVERS, description="How many different people must approve.")
    allows_self: bool = Field(False, alias="self", description="Whether the requester, `context.user.id`, may answer.")


class RuleModel(TriggerModel):
    id: Name = Field(description="Unique in the file.")
    effect: Literal["allow", "deny", "ask", "rewrite"]
    when_python: ExpressionText = Field(OMITTED, description="Instead of `when`: one Python expression.")
    reason: Text = Field(OMITTED, description="For the model, the approver and the log. `${CEL}` is filled in.")
    set: dict[str, ExpressionText] = Field({}, description="For `rewrite`: paths, and CEL for their new values.")
    remove: OneOrMore[str] = Field([], description="For `rewrite`: paths to take out.")
    respond: Any = Field(OMITTED, description="For `deny` and `rewrite`: the substitute. Strings take `${CEL}`.")
    approvers: ApproversModel = Field(OMITTED, description="For `ask`: who may answer, and how many must.")
    mode: Mode = Field(OMITTED, description="A shadow rule is logged, and changes nothing.")


class SourceModel(TriggerModel):
    value: ExpressionText = Field(OMITTED, description="CEL for what is added to a sum, set or text.")
    outcome: Literal["allowed", "denied", "any"] = Field("allowed", description="Which events count.")


class TrackerModel(Model):
    type: Literal["count", "sum", "flag", "set", "text", "phrases"]
    per: ExpressionText = Field("session", description="CEL for what is tracked apart, such as `context.user.id`.")
    window: Text = Field(OMITTED, description="How long an event counts, such as `24h`. Omitted: for good.")
    sources: OneOrMore[SourceModel] = Field(alias="from", description="The events that are counted.")
    secret: bool = Field(False, description="Store keys and values as digests, not only detected secrets.")
    renamed_from: OneOrMore[str] = Field(OMITTED, description="Its earlier `name` or `policy/name`.")
    start_empty: bool = Field(False, description="It is not a new name for a tracker that has stored values.")


# It is checked once its vars are filled in.
Reveal = Annotated[Any, BeforeValidator(lambda value: value, dict[str, OneOrMore[str]] | str)]


class PlaceholdersModel(Model):
    kinds: OneOrMore[str] = Field(description="The kinds that the model sees only as `<email_1>`, or `${vars.x}`.")
    reveal: Reveal = Field({}, description="By tool: the arguments that get the real values.")
    answer: str = Field("own", description="What the user gets back: `own` (what they typed), `all` or `none`.")
    ttl: Text = Field("7d", description="How long a session's values are kept after their last use.")


class IncludeModel(Model):
    use: str = Field(description="A path from this file, or `pack:NAME`.")
    values: dict[str, Any] = Field({}, alias="with", description="Values for that file's vars.")
    name: Name = Field(OMITTED, alias="as", description="Another name for it.")


def _expand_include(entry: Any) -> Any:
    return {"use": entry} if isinstance(entry, str) else entry


Include = Annotated[IncludeModel, BeforeValidator(_expand_include, json_schema_input_type=str | IncludeModel)]


class PolicyModel(Model):
    """A policy for cel-guardrails."""

    version: Literal[1] = 1
    name: Name = Field(OMITTED, description="Rules are reported as `name/id`. Omitted: the file's stem.")
    renamed_from: OneOrMore[Name] = Field(OMITTED, description="Its earlier `name`, to keep its state.")
    default: Literal["allow", "ask", "deny"] = Field("allow", description="For a call that no `allow` rule matches.")
    mode: Mode = Field(OMITTED, description="`shadow` logs what this file would do, and changes nothing.")
    include: list[Include] = Field([], description="Other files and packs.")
    vars: dict[str, Any] = Field({}, description="Constants, read as `vars.x`.")
    defs: dict[str, ExpressionText] = Field({}, description="Named CEL expressions, read as `defs.x`.")
    state: dict[Name, TrackerModel] = Field({}, description="What the guard remembers, read as `state.x`.")
    placeholders: PlaceholdersModel = Field(OMITTED, description="Reversible stand-ins for sensitive values.")
    rules: list[RuleModel] = Field([])
