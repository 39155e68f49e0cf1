"""OpenID AuthZEN 1.0, for MCP's `tools/call`. The decision is true only if the call may run exactly as it was sent."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from guardrails.events import Effect
from guardrails.host import Caller, GuardBinding, ToolCall
from guardrails.server.messages import to_json, validated
from guardrails.server.request import Request

MAX_EVALUATIONS = 1_000
_STOPS_AT = {"execute_all": None, "deny_on_first_deny": False, "permit_on_first_permit": True}
_ACTION = "tools/call"


class Entity(BaseModel):
    type: str
    id: str
    properties: dict[str, Any] = {}


class Action(BaseModel):
    name: str
    properties: dict[str, Any] = {}


class Evaluation(BaseModel):
    subject: Entity
    action: Action
    resource: Entity
    context: dict[str, Any] = {}


class PartialEvaluation(BaseModel):
    subject: Entity | None = None
    action: Action | None = None
    resource: Entity | None = None
    context: dict[str, Any] | None = None


class Options(BaseModel):
    evaluations_semantic: Literal["execute_all", "deny_on_first_deny", "permit_on_first_permit"] = "execute_all"


class Evaluations(PartialEvaluation):
    evaluations: list[PartialEvaluation] = Field([], max_length=MAX_EVALUATIONS, fail_fast=True)
    options: Options = Options()


async def evaluation(request: Request) -> Any:
    """AuthZEN: whether a tool call may run as it is."""
    return await _evaluate(request.service.binding, validated(Evaluation, await request.data()))


async def evaluations(request: Request) -> Any:
    """AuthZEN: several evaluations, in order. Each call that is permitted is counted."""
    batch, binding = validated(Evaluations, await request.data()), request.service.binding
    if not batch.evaluations:
        return await _evaluate(binding, validated(Evaluation, _given(batch)))
    for name, default in _given(batch).items():
        users = sum(getattr(item, name) is None for item in batch.evaluations)
        request.count(to_json(default if name == "context" else vars(default)), max(0, users - 1))
    results = []
    # All are validated first, so that a request that is refused has spent nothing.
    for each in [validated(Evaluation, _given(batch) | _given(item)) for item in batch.evaluations]:
        results.append(await _evaluate(binding, each))
        if results[-1]["decision"] is _STOPS_AT[batch.options.evaluations_semantic]:
            break
    return {"evaluations": results}


async def configuration(request: Request) -> Any:
    """AuthZEN: where the routes are."""
    scheme = "https" if request.headers.get(b"x-forwarded-proto") == b"https" else request.connection.scheme
    base = f"{scheme}://{request.headers[b'host'].decode('latin-1')}"
    return {
        "policy_decision_point": base,
        "access_evaluation_endpoint": f"{base}/access/v1/evaluation",
        "access_evaluations_endpoint": f"{base}/access/v1/evaluations",
    }


def _given(partial: PartialEvaluation) -> dict[str, Any]:
    return {name: value for name in Evaluation.model_fields if (value := getattr(partial, name)) is not None}


async def _evaluate(binding: GuardBinding, asked: Evaluation) -> dict[str, Any]:
    places = asked.action.properties, asked.resource.properties, asked.context
    given = [place["arguments"] for place in places if place.get("arguments") is not None]
    context = {name: value for name, value in asked.context.items() if name not in ("arguments", "session")}
    context["user"] = asked.subject.properties | {"id": asked.subject.id}
    call = ToolCall(binding, Caller(asked.context.get("session"), context), asked.resource.id, next(iter(given), {}))
    if (asked.action.name, asked.resource.type) != (_ACTION, "tool"):
        decision = call.refuse(f"only the action `{_ACTION}` on a resource of type `tool` can be judged")
    elif not given or any(each != given[0] for each in given):
        decision = call.refuse("the call's arguments must be given once, as `action.properties.arguments`")
    else:
        decision = await call.before()
    details = decision.to_dict()
    is_as_sent = decision.effect is Effect.ALLOW and not decision.changed  # revealing a placeholder changes the call
    if decision.response is None and not is_as_sent:
        await call.withdraw("it was refused, since AuthZEN cannot apply a rewrite")
    return {"decision": is_as_sent, "context": details}
