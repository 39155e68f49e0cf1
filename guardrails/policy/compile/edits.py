"""The edits that a rewrite makes: a path in the event, and its new value."""

from collections.abc import Sequence
from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.runtime.interop import for_copying, kind_of, model_aliases, plain
from guardrails.cel.syntax.nodes import Call, Ident, Literal, Node, Select
from guardrails.policy.compile.expressions import Expression
from guardrails.policy.problems import PolicyError

REMOVE: Any = object()
_ABSENT: Any = object()


class Edit:
    """Sets `target` to `value`, or removes it if there is no value."""

    def __init__(self, target: Expression, value: Expression | None) -> None:
        self.target = target
        self.value = value
        self.path = _steps(target.tree)
        if not self.path:
            advice = 'write one such as `args.limit`, `args["a b"]` or `result.rows[0]`'
            raise PolicyError([target.place.problem(f"`{target.text}` is not a path", advice)])
        if value is None and len(self.path) == 1:
            raise PolicyError(
                [target.place.problem(f"`{target.text}` cannot be removed", "`set` it to an empty value")]
            )

    def current(self, event: dict[str, Any]) -> Any:
        """Return the current value at the path, or a sentinel object if there is none."""
        found: Any = event
        for step in self.path:
            found = plain(found)
            found = found.get(step, _ABSENT) if type(found) is dict else _ABSENT
        return found

    def apply(self, event: dict[str, Any], value: Any) -> Any:
        """Return an edited copy of `event`. Only the containers along the path are copied. Raises `CelError`."""
        try:
            return _replace(event, self.path, value)
        except LookupError:
            raise CelError(f"`{self.target.text}` does not fit the shape of the value") from None


def _steps(node: Node) -> tuple[str | int, ...]:
    if type(node) is Ident:
        return (node.name,)
    if type(node) is Select:
        step: Any = node.name
    elif type(node) is Call and node.name == "_[_]" and type(index := node.children[1]) is Literal:
        step = index.value
        if type(step) is not int or step < 0:
            return ()
    else:
        return ()
    above = _steps(node.children[0])
    return (*above, step) if above else ()


def _replace(container: Any, path: Sequence[Any], value: Any) -> Any:
    step, rest = path[0], path[1:]
    if container is _ABSENT or container is None:
        if value is REMOVE:
            return container
        container = {}
    copy, step = for_copying(container), model_aliases(container).get(step, step)
    if kind_of(copy) != ("list" if type(step) is int else "map"):
        raise LookupError
    present = step < len(copy) if isinstance(step, int) else step in copy
    if value is REMOVE and not present:
        return container
    copy = copy.copy()
    if rest:
        copy[step] = _replace(copy[step] if present else _ABSENT, rest, value)
    elif value is REMOVE:
        del copy[step]
    else:
        copy[step] = value
    return copy
