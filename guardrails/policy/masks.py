"""Which rules on the model's output only mask, and so give the same text on pieces of an answer as on the whole."""

from contextlib import suppress
from typing import Any

from guardrails.cel.codegen.compiler import compile_value
from guardrails.cel.errors import CelError
from guardrails.cel.syntax.nodes import Call, Ident, Literal, Logic, Node, path_of
from guardrails.events import Effect
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.rules import Rule

OUTPUT_HOOKS = ("after_model", "after_agent")
_CONSTANT = frozenset({"vars"})
_FIXED_DURING_ANSWER = _CONSTANT | {"context", "session"}


def masked_kinds(rule: Rule, own_kinds: bool) -> frozenset[str] | None:
    """The kinds that `rule` masks, or `None` if it may do anything else and so needs the whole text.

    `own_kinds` says that the application has kinds of its own. Their matches may have any length.
    """
    from guardrails.sensitive.kinds import BUILT_IN_KINDS, KINDS

    def kinds_in(node: Node, function: str) -> frozenset[str] | None:
        if not (type(node) is Call and node.name == function and path_of(node.children[0]) == ("text",)):
            return None
        if len(node.children) == 1:
            return None if own_kinds else frozenset(KINDS)
        given = _constant(node.children[1], rule)
        names = given if type(given) is list else [given]
        return frozenset(names) if all(name in BUILT_IN_KINDS for name in names) else None

    if rule.effect is not Effect.REWRITE or rule.respond or len(rule.edits) != 1:
        return None
    (edit,), terms = rule.edits, _terms(rule.condition.tree) if rule.condition else []
    if any(_constant(term, rule) is False for term in terms):
        return frozenset()
    kinds = kinds_in(edit.value.tree, "redact") if edit.value and edit.path == ("text",) else None
    # The condition may test for exactly the kinds that are masked: where it is false, masking would change nothing.
    varying = [_tested_list(term) for term in terms if not _reads_only(term, _FIXED_DURING_ANSWER)]
    return kinds if all(each and kinds_in(each, "sensitive") == kinds for each in varying) else None


def _terms(node: Node) -> list[Node]:
    is_conjunction = type(node) is Logic and "&&" in node.name
    return [term for child in node.children for term in _terms(child)] if is_conjunction else [node]


def _reads_only(node: Node, variables: frozenset[str]) -> bool:
    """Operators and methods are built in. A function may be the application's, and give another value each time."""
    return all(
        each.name in variables if type(each) is Ident else not (type(each) is Call and _is_function(each.name))
        for each in node.walk()
    )


def _is_function(name: str) -> bool:
    return name.isidentifier() and name not in ("_in_", "size")


def _constant(node: Node, rule: Rule) -> Any:
    with suppress(CelError):
        return compile_value(node, rule.policy.scope)({}, EvalContext()) if _reads_only(node, _CONSTANT) else None


def _tested_list(node: Node) -> Node | None:
    """`x` in `size(x) > 0` or `x.size() != 0`."""
    if not (type(node) is Call and node.name in ("_>_", "_!=_")):
        return None
    size, zero = node.children
    is_size = type(size) is Call and size.name in ("size", ".size")
    return size.children[0] if is_size and type(zero) is Literal and zero.value == 0 else None
