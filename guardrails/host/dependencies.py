"""The context that rules get from a run's dependencies."""

from typing import Any

from guardrails.engine.decide.plans import RuleIndex
from guardrails.host.binding import GuardBinding
from guardrails.host.caller import as_context


def dependency_context(binding: GuardBinding, deps: Any, user: Any = None, agent: str | None = None) -> dict[str, Any]:
    """The user, the agent's name, and those fields of `deps` that rules name.

    Dependencies also hold clients and keys, and the context is written to the log.
    """
    context: dict[str, Any] = {}
    if fields := as_context(deps):
        read = binding.guard._index.derived(_fields_read)
        context = {name: value for name, value in fields.items() if read is None or name in read}
        user = fields.get("user_id") if user is None else user
    if user is not None:
        context.setdefault("user", {"id": user})
    if agent:
        context.setdefault("agent", agent)
    return context


def _fields_read(index: RuleIndex) -> frozenset[Any] | None:
    """`None` if a rule reads the context as a whole."""
    triggers = (*index.policies.rules, *index.policies.sources)
    paths = [path for trigger in triggers for path in trigger.references if path[0] == "context"]
    is_whole = any(len(path) == 1 or not isinstance(path[1], str) for path in paths)
    return None if is_whole else frozenset({"user", *(path[1] for path in paths)})
