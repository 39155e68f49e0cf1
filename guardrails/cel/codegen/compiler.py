"""Compile a syntax tree to a Python function `(variables, frame)` that returns a value or a `Failure`."""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from guardrails.cel.check.types import UNKNOWN
from guardrails.cel.codegen.comprehensions import PREDICATE_ONLY, loop_template
from guardrails.cel.codegen.fast_paths import fast_path
from guardrails.cel.codegen.module import Code, Local, Module
from guardrails.cel.codegen.templates import LOCATION, call, expression, load, statements
from guardrails.cel.errors import Failure
from guardrails.cel.overloads import Library, Prepared, display_name
from guardrails.cel.runtime import operations
from guardrails.cel.runtime.dispatch import call_site
from guardrails.cel.runtime.frame import MAX_WORK, Frame, StrictFrame
from guardrails.cel.runtime.values import TYPE_NAMES
from guardrails.cel.syntax import nodes
from guardrails.cel.syntax.nodes import Node, label_of, path_of

Evaluate: TypeAlias = Callable[[Mapping[str, Any], Any], Any]
_VARIABLES = Local("variables", 0)
_PLAIN_ENTRY = "type(A1) is dict and NAME not in frame.null_defaults"
_FOLDING_WORK, _FOLDING_WORK_PER_ITEM = 100_000, 1000
_CONDITIONS_PER_FUNCTION = 100
"""Python runs a function with many thousands of names more slowly than several small ones."""


class Scope(NamedTuple):
    """What the names in an expression mean. Any other name is looked up in `variables`."""

    library: Library
    strict: bool = False
    constants: Mapping[str, Any] = {}
    computed: Mapping[tuple[str, ...], Evaluate] = {}
    """Names and fields, such as `("defs", "x")`, that are evaluated lazily."""


def compile_value(tree: Node, scope: Scope, folds_loops: bool = True) -> Evaluate:
    module = Module()
    code = _Compiler(module, scope, {}, folds_loops).emit(tree)
    compiled: Evaluate = module.finish(statements("return VALUE", VALUE=code.tree))
    return compiled


def compile_conditions(conditions: Sequence[tuple[Any, Node | Evaluate, Scope]]) -> Evaluate:
    """Compile many conditions into one function, which returns `(tag, result)` for each result that is not false.

    Each field is then read once for all the conditions, and there is no function call per condition.
    """
    size = _CONDITIONS_PER_FUNCTION
    if len(conditions) > size:
        parts = [compile_conditions(conditions[start : start + size]) for start in range(0, len(conditions), size)]
        return lambda variables, frame: [hit for part in parts for hit in part(variables, frame)]
    module = Module()
    hoisted: dict[tuple[str, ...], Local] = {}
    body = statements("hits = []")
    for tag, condition, scope in conditions:
        compiler = _Compiler(module, scope, hoisted)
        code = compiler.emit(condition) if isinstance(condition, Node) else compiler.computed(condition)
        template = "if (r := CONDITION) is not False: hits.append((TAG, r))"
        body += statements(template, CONDITION=code.tree, TAG=module.constant(tag).tree)
    compiled: Evaluate = module.finish(body + statements("return hits"))
    return compiled


class _Compiler:
    def __init__(
        self, module: Module, scope: Scope, hoisted: dict[tuple[str, ...], Local], folds_loops: bool = True
    ) -> None:
        self._folds_loops = folds_loops
        self._module = module
        self._scope = scope
        self._hoisted = hoisted
        self._bound: dict[str, Local] = {}
        self._over_constants: set[Local] = set()
        """The variables that are bound to parts of a constant."""
        self._folding_work = _FOLDING_WORK

    def emit(self, node: Node) -> Code:
        match node:
            case nodes.Literal():
                return self._module.constant(node.value)
            case nodes.Ident() | nodes.Select():
                return self._name_or_field(node)
            case nodes.Call():
                return self._call(node)
            case nodes.Logic():
                return self._logic(node)
            case nodes.Has():
                return self._field(node, f"NAME in A if {_PLAIN_ENTRY} else has(frame, A, NAME, LABEL)")
            case nodes.OptionalSelect():
                return self._field(node, "select_optional(frame, A1, NAME, LABEL)")
            case nodes.Macro():
                return self._binding(node) if node.name in ("bind", "optMap", "optFlatMap") else self._loop(node)
            case nodes.Conditional():
                test, then, otherwise = map(self.emit, node.children)
                template = "X if A1 is True or A is not False and (R := as_bool(A, LABEL)) is True"
                template += " else Y if A is False or R is False else R"
                return self._fill(template, [test], X=then.tree, Y=otherwise.tree, LABEL=self._label(node.children[0]))
            case nodes.IfPresent():
                return Code(call(load("OptionalEntry"), self.emit(node.children[0]).tree))
            case _:
                build = operations.make_list if type(node) is nodes.ListOf else operations.make_map
                parts = [self.emit(child) for child in node.children]
                if all(part.value is not UNKNOWN for part in parts):
                    return self._module.constant(build(*[part.value for part in parts]))
                return Code(call(load(build.__name__), *[part.tree for part in parts]))

    def computed(self, evaluate: Evaluate) -> Code:
        return Code(call(self._constant(evaluate), self._module.read(_VARIABLES), load("frame")))

    def _constant(self, value: Any) -> ast.expr:
        return self._module.constant(value).tree

    def _label(self, node: Node) -> ast.expr:
        return self._constant(label_of(node))

    def _fill(self, template: str, operands: Sequence[Code], **holes: ast.expr) -> Code:
        for letter, operand in zip("AB", operands, strict=False):
            holes[letter + "1"], holes[letter] = self._module.once(operand.tree)
        return Code(expression(template, R=load(self._module.new_local().name), **holes))

    def _name_or_field(self, node: nodes.NamedNode) -> Code:
        path = path_of(node)
        if path is None or path[0] in self._bound:
            return Code(self._module.read(self._bound[node.name])) if type(node) is nodes.Ident else self._select(node)
        scope = self._scope
        if path in scope.computed:
            return self.computed(scope.computed[path])
        if path[0] in scope.constants or path[:1] in scope.computed or path[:2] in scope.computed:
            return self._module.constant(scope.constants[node.name]) if len(path) == 1 else self._select(node)
        if (denoted := TYPE_NAMES.get(".".join(path))) is not None:
            return self._module.constant(denoted)
        if path not in self._hoisted:
            # Reading a field cannot raise and has no effect, so it is safe to do early, and only once.
            self._hoisted[path] = self._module.hoist(
                self._variable(node) if len(path) == 1 else self._select(node).tree
            )
        return Code(self._module.read(self._hoisted[path]))

    def _variable(self, node: nodes.NamedNode) -> ast.expr:
        missing = self._constant(Failure(f"there is no variable `{node.name}`"))
        return expression("variables.get(NAME, MISSING)", NAME=self._constant(node.name), MISSING=missing)

    def _select(self, node: nodes.NamedNode) -> Code:
        missing = Failure(f"{label_of(node) or f'the key `{node.name}`'} is missing")
        target = self.emit(node.children[0])
        if target.value is not UNKNOWN:
            label = label_of(node.children[0])
            return self._module.constant(
                self._fold(lambda frame: operations.select(frame, target.value, node.name, missing, label))
            )
        template = "A.get(NAME, MISSING) if type(A1) is dict else select(frame, A, NAME, MISSING, LABEL)"
        return self._field(node, template, target, MISSING=self._constant(missing))

    def _field(self, node: nodes.NamedNode, template: str, target: Code | None = None, **holes: ast.expr) -> Code:
        (child,) = node.children
        operands = [target or self.emit(child)]
        return self._fill(template, operands, NAME=self._constant(node.name), LABEL=self._label(child), **holes)

    def _call(self, node: nodes.Call) -> Code:
        name, arguments = self._scope.library.resolve(node)
        if name in (".orValue", ".or") and len(arguments) == 2:
            return self._alternative(name == ".orValue", *arguments)
        overloads = self._scope.library.overloads.get(name)
        if overloads is None:
            return self._module.constant(Failure(f"there is no function `{display_name(name)}`"))
        operands = [self.emit(argument) for argument in arguments]
        constants = [operand.value for operand in operands]
        if len(arguments) > 1 and (constants[1] is not UNKNOWN or self._is_part_of_constant(arguments[1])):
            overloads = [
                each._replace(run=each.run.for_constants()) if isinstance(each.run, Prepared) else each
                for each in overloads
            ]
        site = call_site(name, overloads, [label_of(argument) for argument in arguments], self._module.level > 0)
        if all(value is not UNKNOWN for value in constants) and all(overload.pure for overload in overloads):
            if type(folded := self._fold(lambda frame: site(frame, *constants), *constants)) is not Failure:
                return self._module.constant(folded)
        elif (fast := fast_path(name, constants)) is not None:
            template = fast[0].replace("SLOW", "SITE(frame, A, B)" if len(operands) == 2 else "SITE(frame, A)")
            return self._fill(template, operands, SITE=self._constant(site), C=self._constant(fast[1]))
        return Code(call(self._constant(site), load("frame"), *[operand.tree for operand in operands]))

    def _is_part_of_constant(self, node: Node) -> bool:
        return (path := path_of(node)) is not None and self._bound.get(path[0]) in self._over_constants

    def _fold(self, compute: Callable[[Frame], Any], *constants: Any) -> Any:
        """Compute a constant now. Results stay in memory, so the work is limited for the expression as a whole."""
        frame = StrictFrame() if self._scope.strict else Frame()
        items = sum(len(each) for each in constants if type(each) in (list, dict))
        frame.work_left = min(self._folding_work + _FOLDING_WORK_PER_ITEM * items, MAX_WORK)
        value = compute(frame)
        self._folding_work = max(min(self._folding_work, frame.work_left), 0)
        return value

    def _alternative(self, unwrap: bool, optional: Node, otherwise: Node) -> Code:
        fallback = self.emit(otherwise)
        if unwrap and isinstance(optional, nodes.OptionalSelect) and fallback.value is not UNKNOWN:
            template = f"A.get(NAME, X) if {_PLAIN_ENTRY}"
            template += (
                " else X if (R := select_optional(frame, A, NAME, LABEL)) is nothing else or_else(R, None, True)"
            )
            return self._field(optional, template, X=fallback.tree)
        template = f"{'X' if unwrap else 'as_optional(X)'} if A1 is nothing else or_else(A, LABEL, {unwrap})"
        return self._fill(template, [self.emit(optional)], X=fallback.tree, LABEL=self._label(optional))

    def _logic(self, node: nodes.Logic) -> Code:
        decisive = node.name == "||"
        operands = [self._module.new_local().name for _ in node.children]
        decided = [
            expression(f"(R := X) is {decisive}", R=load(name), X=self.emit(child).tree)
            for name, child in zip(operands, node.children, strict=True)
        ]
        neutral = [expression(f"R is {not decisive}", R=load(name)) for name in operands]
        labels = self._constant(tuple(map(label_of, node.children)))
        return Code(
            expression(
                f"{decisive} if DECIDED else {not decisive} if NEUTRAL else SLOW",
                DECIDED=ast.BoolOp(ast.Or(), decided, **LOCATION),
                NEUTRAL=ast.BoolOp(ast.And(), neutral, **LOCATION),
                SLOW=call(load("logic_result"), self._constant(decisive), labels, *map(load, operands)),
            )
        )

    def _bind_variables(self, node: nodes.Macro, source: Code) -> tuple[list[ast.expr], list[ast.expr]]:
        """Bind a macro's variables. Return their Python names and the compiled children that have them in scope."""
        outer = self._bound
        inner = {name: self._module.new_local() for name in node.variables}
        self._bound = outer | inner
        if source.value is not UNKNOWN or self._is_part_of_constant(node.children[0]):
            self._over_constants.update(inner.values())
        bodies = [self.emit(child).tree for child in node.children[1:]]
        self._bound = outer
        return [load(local.name) for local in inner.values()], bodies

    def _binding(self, node: nodes.Macro) -> Code:
        source = self.emit(node.children[0])
        (variable,), (body,) = self._bind_variables(node, source)
        if node.name == "bind":
            return Code(expression("((X := SOURCE), BODY)[1]", X=variable, SOURCE=source.tree, BODY=body))
        result = "wrap(BODY)" if node.name == "optMap" else "as_optional(BODY)"
        template = f"nothing if A1 is nothing else X if type(X := or_else(A, LABEL, True)) is Failure else {result}"
        return self._fill(template, [source], X=variable, BODY=body, LABEL=self._label(node.children[0]))

    def _reads_only_constants(self, loop: nodes.Macro) -> bool:
        """Whether `loop` reads the scope's constants and nothing else, and calls only pure functions."""
        library, parts = self._scope.library, list(loop.walk())
        calls = [(each, library.resolve(each)[0]) for each in parts if isinstance(each, nodes.Call)]
        prefixes = {id(each.children[0]) for each, name in calls if name != each.name}  # as `math` in `math.abs(x)`
        names = {each.name for each in parts if isinstance(each, nodes.Ident) and id(each) not in prefixes}
        own = {name for each in parts if isinstance(each, nodes.Macro) for name in each.variables}
        return (
            not names.isdisjoint(self._scope.constants)
            and names.isdisjoint([*self._bound, *(path[0] for path in self._scope.computed)])
            and all(name in own or name in self._scope.constants or name in TYPE_NAMES for name in names)
            and all(overload.pure for _, name in calls for overload in library.overloads.get(name, ()))
        )

    def _loop(self, node: nodes.Macro) -> Code:
        target, *inside = node.children
        source = self.emit(target)
        if source.value is not UNKNOWN and self._folds_loops and self._reads_only_constants(node):
            # A loop such as `vars.domains.map(d, d.lower())` is run once, now.
            evaluate = compile_value(node, self._scope, folds_loops=False)
            if type(folded := self._fold(partial(evaluate, {}), source.value)) is not Failure:
                return self._module.constant(folded)
        steps = 1 + sum(1 for child in inside for _ in child.walk())
        paired = self._constant(len(node.variables) == 2)
        items = call(load("iterate"), load("frame"), source.tree, self._constant(steps), paired, self._label(target))
        with self._module.loop() as captured:
            variables, bodies = self._bind_variables(node, source)
        filtered = node.name in PREDICATE_ONLY or len(bodies) == 2
        template = loop_template(node.name, len(variables), filtered)
        body = statements(template, X=variables[0], Y=variables[-1], P=bodies[0], V=bodies[-1])
        loop = self._module.define(["frame", "items", *captured], body)
        return Code(call(loop, load("frame"), items, *map(load, captured)))
