"""Every route, and the permission that it needs."""

from functools import cache
from typing import Any

from guardrails.events import HOOKS
from guardrails.server import audit, authzen, console, hooks, litellm, metrics, questions
from guardrails.server.messages import Route, to_json
from guardrails.server.openapi import DECISION, EVALUATION, LITELLM_ACTION, QUESTION, describe, hook_body
from guardrails.server.request import Request

NOTHING, DECIDE, APPROVE, AUDIT, PERSON = (), ("decide",), ("approve",), ("audit",), ("approve", "audit")


async def health(request: Request) -> Any:
    """Whether the service is up. `policies` is `stale` while their files cannot be reloaded."""
    return {"status": "ok", "policies": "current" if request.service.guard.reload_error is None else "stale"}


async def description(request: Request) -> Any:
    """This description."""
    return _description()


@cache
def _description() -> bytes:
    return to_json(describe(ROUTES))


ROUTES = [
    *(Route("POST", f"/v1/{hook}", DECIDE, hooks.handler(hook), hook_body(hook), DECISION) for hook in HOOKS),
    Route("POST", "/v1/questions/{id}/resume", DECIDE, questions.resume, returns=DECISION, at_once=8),
    Route("POST", "/v1/questions/{id}/cancel", DECIDE, questions.cancel, returns=DECISION, at_once=8),
    Route(
        "GET",
        "/v1/questions",
        APPROVE,
        questions.listed,
        returns={"type": "array", "items": QUESTION},
        query=questions.Listing,
        at_once=1,
    ),
    Route("POST", "/v1/questions/{id}/answer", APPROVE, questions.answer, questions.Answer, QUESTION, at_once=8),
    Route("POST", "/access/v1/evaluation", DECIDE, authzen.evaluation, authzen.Evaluation, EVALUATION),
    Route("POST", "/access/v1/evaluations", DECIDE, authzen.evaluations, authzen.Evaluations, {"type": "object"}),
    Route("GET", "/.well-known/authzen-configuration", DECIDE, authzen.configuration, returns={"type": "object"}),
    Route("POST", "/beta/litellm_basic_guardrail_api", DECIDE, litellm.check, litellm.Check, LITELLM_ACTION),
    Route("GET", "/metrics", AUDIT, metrics.scrape, at_once=1),
    Route("GET", "/", PERSON, console.inbox),
    Route("GET", "/v1/session", PERSON, console.signed_in),
    Route("POST", "/v1/session", PERSON, console.sign_in),
    Route("DELETE", "/v1/session", PERSON, console.sign_out),
    *audit.ROUTES,
    Route("GET", "/healthz", NOTHING, health),
    Route("GET", "/openapi.json", NOTHING, description),
]
