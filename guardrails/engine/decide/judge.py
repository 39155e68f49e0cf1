"""The one function that reaches a decision. It reads only its arguments, and writes only to the transaction."""

from collections.abc import Collection
from typing import Any

from guardrails.cel.errors import Failure
from guardrails.engine.decide.plans import Plan
from guardrails.engine.decide.rewrites import changed_keys, rewrite
from guardrails.engine.decide.state_updates import update_trackers
from guardrails.engine.decide.verdict import ALLOW, Matches, add_matches, conclude, refuse
from guardrails.engine.tools.conversion import converted, converted_again
from guardrails.engine.tools.schemas import ArgumentError, ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.events import Cause, Decision, Event
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.rules import Rule
from guardrails.state import StateError


def new_decision(hook: str, event: Event) -> Decision:
    """Every decision starts as an allow."""
    decision = Decision()
    decision.hook = hook
    decision.event = decision.outcome = event
    decision.rules = []
    return decision


def judge(
    plan: Plan,
    event: Event,
    evaluation: EvalContext,
    schema: ToolSchema | None = None,
    approved: Collection[str] = (),
    is_revealed: bool = False,
) -> Decision:
    """Decide `event`, and add it to the trackers. Raises `StateError` if state is needed and cannot be had.

    `schema` is the tool's, if it is known. `approved` is the `asking` of an earlier decision that a person agreed to.
    """
    if plan.placeholders is not None and not is_revealed:
        return _with_placeholders(plan, event, evaluation, schema, approved)
    decision = new_decision(plan.hook, event)
    try:
        if schema is not None or ("args" in event and type(event["args"]) is not dict):
            if schema is not None:
                evaluation.null_defaults = decision.null_defaults = schema.null_defaults
            event = decision.outcome = converted(plan.hook, event, schema)
        hits = plan.blocking_rules(event, evaluation)
        if hits or not plan.only_blocking_rules:
            _apply_rules(plan, decision, hits, evaluation, schema, approved)
            if plan.shadow is not None:
                _apply_shadow_rules(plan.shadow, decision, event, evaluation.again(), schema, approved)
    except ArgumentError as error:
        if plan.is_shadow_only and type(event["args"]) is dict:
            decision.shadow = new_decision(plan.hook, event)
        refuse(decision.shadow or decision, Cause.INVALID_ARGUMENTS, f"the arguments do not fit the tool: {error}")
    if plan.sources:
        update_trackers(plan, decision, evaluation, first_time=not approved)
    return decision


def _with_placeholders(
    plan: Plan, event: Event, evaluation: EvalContext, schema: ToolSchema | None, approved: Collection[str]
) -> Decision:
    from guardrails.engine.placeholders import decisions, table  # the detectors are slow to import

    assert plan.placeholders
    assert evaluation.transaction
    return decisions.judge_with_placeholders(
        new_decision(plan.hook, event),
        table.Table(plan.placeholders, evaluation.transaction, event),
        plan.has_triggers,
        lambda revealed: judge(plan, revealed, evaluation, schema, approved, is_revealed=True),
    )


def _apply_rules(
    plan: Plan,
    decision: Decision,
    hits: list[tuple[Rule, Any]],
    evaluation: EvalContext,
    schema: ToolSchema | None,
    approved: Collection[str],
) -> None:
    if plan.refusal:
        refuse(decision, Cause.RULE_MISSPELT, plan.refusal)
        return
    matches: Matches = {}
    add_matches(matches, hits, decision.outcome)
    if not plan.only_blocking_rules:
        if plan.rewrites:
            _rewrite(plan, decision, matches, evaluation, schema)
        add_matches(matches, plan.allows(decision.outcome, evaluation), decision.outcome)
    if matches or plan.default is not ALLOW:
        conclude(decision, matches, plan.default, approved, evaluation)


def _rewrite(
    plan: Plan, decision: Decision, matches: Matches, evaluation: EvalContext, schema: ToolSchema | None
) -> None:
    event = decision.outcome
    rewritten, decision.response = rewrite(plan.rewrites, event, evaluation, matches)
    if rewritten is event:
        return
    if schema is not None and plan.hook == "before_tool" and rewritten["args"] is not event["args"]:
        try:
            args = converted_again(decision.event["args"], event["args"], rewritten["args"], schema)
            rewritten = rewritten | {"args": args}
        except ArgumentError as error:
            last = next(rule for rule in reversed(matches) if rule.edits)
            matches[last] = Failure(f"the rewritten arguments do not fit the tool: {error}")
            return
    if changed := changed_keys(event, rewritten, evaluation):
        decision.changed, decision.before_rewrites, decision.outcome = changed, event, rewritten
        add_matches(matches, plan.blocking_rules(rewritten, evaluation), rewritten)


def _apply_shadow_rules(
    plan: Plan,
    enforced: Decision,
    event: Event,
    evaluation: EvalContext,
    schema: ToolSchema | None,
    approved: Collection[str],
) -> None:
    """Nothing that goes wrong here may touch the enforced decision."""
    shadow = new_decision(plan.hook, enforced.event)
    shadow.outcome = event
    try:
        _apply_rules(plan, shadow, plan.blocking_rules(event, evaluation), evaluation, schema, approved)
    except Exception as error:
        refuse_for_error(shadow, error)
    if (shadow.effect, shadow.rules) != (enforced.effect, enforced.rules):
        enforced.shadow = shadow


def error_reason(error: BaseException) -> str:
    """The reason for a denial that an exception caused. Only our own messages are known to quote no value."""
    if isinstance(error, GuardrailsError):
        return str(error)
    return f"the guard could not judge this ({type(error).__name__})"


def refuse_for_error(decision: Decision, error: BaseException) -> Decision:
    cause = Cause.STORE_FAULT if isinstance(error, StateError) else Cause.INTERNAL_ERROR
    return refuse(decision, cause, error_reason(error))
