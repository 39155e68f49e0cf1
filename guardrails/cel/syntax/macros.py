"""Macros: calls that bind variables or inspect syntax, and so get their own node types."""

from guardrails.cel.errors import Finding
from guardrails.cel.syntax.nodes import Call, Has, Ident, Macro, Node, Select

# For each macro: {number of arguments: how many of them are variable names}.
_VARIABLES = {
    ".all": {2: 1, 3: 2},
    ".exists": {2: 1, 3: 2},
    ".exists_one": {2: 1, 3: 2},
    ".existsOne": {2: 1, 3: 2},
    ".map": {2: 1, 3: 1},
    ".filter": {2: 1},
    ".sortBy": {2: 1},
    ".transformList": {3: 2, 4: 2},
    ".transformMap": {3: 2, 4: 2},
    ".transformMapEntry": {3: 2, 4: 2},
    ".optMap": {2: 1},
    ".optFlatMap": {2: 1},
}
MACRO_NAMES = ("has", *_VARIABLES)


class MalformedExpressionError(Exception):
    """The tokens match the grammar but do not form a valid expression."""

    def __init__(self, message: str, start: int, end: int, advice: str | None = None) -> None:
        self.finding = Finding(message, start, end, advice)


def expand(call: Call) -> Node:
    """The node for `call` if it is a macro, or else `call` itself."""
    if call.name == "has":
        return _has(call)
    if call.name == ".bind" and isinstance(receiver := call.children[0], Ident) and receiver.name == "cel":
        if len(call.children) != 4:
            raise MalformedExpressionError("`cel.bind` takes a name, its value and an expression", call.start, call.end)
        return Macro(call.start, call.end, "bind", [_variable(call.children[1])], call.children[2:])
    if call.name not in _VARIABLES:
        return call
    name = call.name[1:]
    target, *arguments = call.children
    count = _VARIABLES[call.name].get(len(arguments))
    if count is None:
        counts = " or ".join(map(str, _VARIABLES[call.name]))
        raise MalformedExpressionError(
            f"`{name}` takes {counts} arguments, starting with a variable name", call.start, call.end
        )
    variables = [_variable(argument) for argument in arguments[:count]]
    if len(set(variables)) < count:
        raise MalformedExpressionError("the two variables need different names", arguments[1].start, arguments[1].end)
    return Macro(call.start, call.end, name.replace("_one", "One"), variables, [target, *arguments[count:]])


def _has(call: Call) -> Has:
    if len(call.children) != 1 or not isinstance(field := call.children[0], Select):
        raise MalformedExpressionError("`has` takes one field", call.start, call.end, "as in `has(args.amount)`")
    return Has(call.start, call.end, field.name, field.children)


def _variable(node: Node) -> str:
    if not isinstance(node, Ident):
        raise MalformedExpressionError("expected a variable name", node.start, node.end)
    return node.name
