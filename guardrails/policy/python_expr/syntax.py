"""Parse `when_python`: check that it uses only the allowed syntax, and find the variables that it reads."""

import ast
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from guardrails.cel.codegen.compiler import Evaluate
from guardrails.cel.errors import CelSyntaxError, Finding, suggest
from guardrails.cel.syntax import nodes
from guardrails.cel.syntax.parser import MAX_DEPTH, MAX_LENGTH
from guardrails.policy.compile.expressions import Expression
from guardrails.policy.python_expr.evaluator import FUNCTIONS, METHODS, SYNTAX, TYPES, evaluator_for


class PythonExpression(Expression):
    """A `when_python` condition. Its `tree` is a CEL list of the fields that it reads, for the CEL checker to check."""

    def _parse(self) -> nodes.Node:
        if len(self.text) > MAX_LENGTH:
            raise self._error(f"the expression is longer than {MAX_LENGTH:,} characters", 0, 1)
        # Wrap it in brackets, so that it may start with spaces and span lines.
        self._lines = f"(\n{self.text}\n)".split("\n")
        self._line_starts = list(accumulate((len(line) + 1 for line in self._lines[1:]), initial=0))
        try:
            self._python = ast.parse("\n".join(self._lines), mode="eval").body
        except SyntaxError as error:
            at = min(self._line_start(error.lineno or 2) + (error.offset or 1) - 1, len(self.text.rstrip()) - 1)
            advice = "this is `when_python`: write `and`, `or` and `not`" if self.text[at] in "&|!" else None
            raise self._error(f"not valid Python: {error.msg.split(' (detected')[0]}", at, at + 1, advice) from None
        except (RecursionError, MemoryError, ValueError):
            raise self._error("Python cannot read this expression; it may be nested too deeply", 0, 1) from None
        if isinstance(self._python, ast.Tuple):
            raise self._error("expected one expression that gives a bool", 0, len(self.text))
        read = nodes.ListOf(0, len(self.text), list(self._reads(self._python, frozenset(), 0)))
        return nodes.Call(0, len(self.text), "dyn", [read])

    @cached_property
    def evaluate(self) -> Evaluate:
        return evaluator_for(self._python, self.scope)

    @property
    def as_condition(self) -> Evaluate:
        return self.evaluate

    def _error(self, message: str, start: int, end: int, advice: str | None = None) -> CelSyntaxError:
        return CelSyntaxError(Finding(message, max(start, 0), end, advice), self.text)

    def _line_start(self, number: int) -> int:
        return self._line_starts[min(max(number, 2), len(self._lines)) - 2]

    def _span(self, node: ast.expr) -> tuple[int, int]:
        def offset(line: int, column: int) -> int:
            return self._line_start(line) + len(self._lines[line - 1].encode()[:column].decode())

        return offset(node.lineno, node.col_offset), offset(node.end_lineno or 2, node.end_col_offset or 0)

    def _reads(self, node: ast.expr, bound: frozenset[str], depth: int) -> Iterator[nodes.Node]:
        self._check(node, depth)
        if isinstance(node, ast.ListComp | ast.GeneratorExp):
            for clause in node.generators:
                yield from self._reads(clause.iter, bound, depth + 1)
                bound |= {name.id for name in ast.walk(clause.target) if isinstance(name, ast.Name)}
                for test in clause.ifs:
                    yield from self._reads(test, bound, depth + 1)
            children = [node.elt]
        elif field := self._field(node, bound):
            yield field
            children = node.args[1:] if isinstance(node, ast.Call) else []
        elif isinstance(node, ast.Call):
            children = [*([node.func.value] if isinstance(node.func, ast.Attribute) else []), *node.args]
            children = children[:1] if getattr(node.func, "id", None) == "isinstance" else children
        else:
            children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        for child in children:
            yield from self._reads(child, bound, depth + 1)

    def _field(self, node: ast.expr, bound: frozenset[str], depth: int = 0) -> nodes.Node | None:
        """Translate `a.b`, `a["b"]`, `a.get("b")` or `"b" in a` to CEL. `a` is a variable or such a field."""
        self._check(node, depth)
        select: type[nodes.NamedNode] = nodes.Select
        match node:
            case ast.Name(id=name):
                return None if name in bound else nodes.Ident(*self._span(node), name)
            case ast.Compare(left=ast.Attribute(value=ast.Name(id="tool")) as owner, comparators=[names]) if (
                comparison := self._name_comparison(node, self._field(owner, bound, depth + 1), names)
            ):
                return comparison
            case ast.Attribute(value=ast.Name(id="now")):
                return None
            case ast.Attribute(value=owner, attr=name):
                pass
            case ast.Subscript(value=owner, slice=ast.Constant(value=str(name))):
                pass
            case ast.Call(func=ast.Attribute(value=owner, attr="get"), args=[ast.Constant(value=str(name)), *_]):
                if isinstance(owner, ast.Call):
                    return None
                select = nodes.OptionalSelect
            case ast.Compare(
                left=ast.Constant(value=str(name)),
                ops=[ast.In() | ast.NotIn()],
                comparators=[ast.Name(id="args") as owner],
            ):
                select = nodes.Has
            case _:
                return None
        target = None if isinstance(owner, ast.Call) else self._field(owner, bound, depth + 1)
        return target and select(*self._span(node), name, [target])

    def _name_comparison(self, node: ast.Compare, name: nodes.Node | None, names: ast.expr) -> nodes.Node | None:
        """Translate `tool.name == "a"` or `tool.name in ("a", "b")` to CEL, so that the tool names are checked."""
        is_equality = isinstance(node.ops[0], ast.Eq | ast.NotEq)
        written = [names] if is_equality else getattr(names, "elts", [])
        if name is None or not written or not all(isinstance(each, ast.Constant) for each in written):
            return None
        listed = [nodes.Literal(*self._span(each), getattr(each, "value", None)) for each in written]
        return nodes.Call(*self._span(node), "_in_", [name, nodes.ListOf(*self._span(names), listed)])

    def _check(self, node: ast.expr, depth: int) -> None:
        if depth > MAX_DEPTH // 2:
            raise self._error(f"the expression is nested more than {MAX_DEPTH // 2} levels deep", *self._span(node))
        parts = [
            node,
            *(child for child in ast.iter_child_nodes(node) if isinstance(child, ast.operator | ast.unaryop)),
        ]
        if any(type(part) not in SYNTAX for part in parts) or (isinstance(node, ast.Dict) and None in node.keys):
            raise self._error("`when_python` does not have this Python feature", *self._span(node))
        if isinstance(node, ast.Attribute) and node.attr.startswith("__"):
            raise self._error("an expression cannot reach Python's attributes", *self._span(node))
        if isinstance(node, ast.Compare):
            for operator, right in zip(node.ops, node.comparators, strict=True):
                if isinstance(operator, ast.Is | ast.IsNot) and getattr(right, "value", 0).__class__ not in _SINGLETONS:
                    raise self._error("`is` is for `None`, `True` and `False`", *self._span(node), "write `==`")
        if any(map(_is_set, _ordered_operands(node))):
            advice = "write `all(x in b for x in a)`, or compare `sorted(...)` lists"
            raise self._error("a set can only be searched, measured or looped over here", *self._span(node), advice)
        if isinstance(node, ast.Call):
            self._check_call(node)

    def _check_call(self, call: ast.Call) -> None:
        name = f".{call.func.attr}" if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")
        known = [*FUNCTIONS, *METHODS, *self.scope.library.overloads]
        if name not in known or name in (".or", ".orValue"):
            advice = suggest(name, known)
            raise self._error(f"`{name or 'this'}` cannot be called here", *self._span(call.func), advice)
        if call.keywords:
            raise self._error("arguments are given by position here", *self._span(call))
        if name == "isinstance":
            classes = call.args[1:] if len(call.args) == 2 else [call]
            if any(getattr(each, "id", None) not in TYPES for each in getattr(classes[0], "elts", classes)):
                raise self._error(f"`isinstance` takes a value and some of {', '.join(TYPES)}", *self._span(call))


_SINGLETONS = (bool, type(None))


def _is_set(node: ast.expr) -> bool:
    return isinstance(node, ast.Set) or (isinstance(node, ast.Call) and getattr(node.func, "id", None) == "set")


def _ordered_operands(node: ast.expr) -> list[ast.expr]:
    """The operands of an operator that would give a wrong result on sets, which are stored as lists here."""
    if isinstance(node, ast.Compare) and not all(isinstance(each, ast.In | ast.NotIn) for each in node.ops):
        return [node.left, *node.comparators]
    return [node.left, node.right] if isinstance(node, ast.BinOp) else []
