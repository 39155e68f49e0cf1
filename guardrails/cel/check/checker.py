"""The type checker. It only reports problems; compiled code never relies on its results."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from guardrails.cel.check.types import BOOL, DYN, INT, UNKNOWN, Type, join
from guardrails.cel.codegen.comprehensions import PREDICATE_ONLY
from guardrails.cel.errors import CelError, Finding, suggest
from guardrails.cel.overloads import Library, Overload, describe_mismatch, display_name
from guardrails.cel.runtime.comparison import family
from guardrails.cel.runtime.values import KINDS, TYPE_NAMES
from guardrails.cel.syntax import nodes
from guardrails.cel.syntax.macros import MACRO_NAMES
from guardrails.cel.syntax.nodes import Node, label_of, path_of

NAMESPACE = "namespace"
"""The kind of a variable that has fields but no value of its own."""
PLACEHOLDER = re.compile(r"\$\{\s*((?:vars|args|defs|state|context|tool)\.[\w.]+|session|now)\s*\}")
_OPTIONAL = "optional_type"
_OTHER_LANGUAGES = {
    "True": "true",
    "False": "false",
    "None": "null",
    "len": "size",
    "str": "string",
    "float": "double",
    ".lower": "lowerAscii",
    ".upper": "upperAscii",
    ".strip": "trim",
    ".includes": "contains",
    ".any": "exists",
    ".get": "args.?name.orValue(default)",
}


class Checker:
    """Collects `findings` about the expressions given to `check`."""

    def __init__(self, library: Library, variables: Mapping[str, Type], strict: bool = False) -> None:
        self.findings: list[Finding] = []
        self._library = library
        self._variables = variables
        self._strict = strict
        self._tested: set[tuple[str, ...] | None] = set()

    def check(self, node: Node) -> Type:
        match node:
            case nodes.Literal():
                if self._strict and type(node.value) is str and (unfilled := PLACEHOLDER.search(node.value)):
                    advice = f"write `{unfilled[1]}` outside the quotes"
                    self._report(node, "`${...}` is not filled in inside an expression", advice)
                return Type(KINDS.get(type(node.value), "dyn"), value=node.value)
            case nodes.Ident():
                return self._ident(node)
            case nodes.Select() | nodes.OptionalSelect() | nodes.Has():
                return self._field(node)
            case nodes.Call():
                return self._call(node)
            case nodes.Logic():
                values = [self.expect(child, "bool").value for child in node.children]
                decisive = node.name == "||"
                if any(value is decisive for value in values):
                    return BOOL._replace(value=decisive)
                return BOOL if any(value is UNKNOWN for value in values) else BOOL._replace(value=not decisive)
            case nodes.Conditional():
                self.expect(node.children[0], "bool")
                return join([self.check(child) for child in node.children[1:]])
            case nodes.Macro():
                return self._macro(node)
            case nodes.IfPresent():
                return self.expect(node.children[0], _OPTIONAL).parameter(0)
        parts = [self.check(child) for child in node.children]
        if type(node) is nodes.MapOf:
            return Type("map", (join(parts[::2]), join(parts[1::2])))
        constant = all(part.value is not UNKNOWN for part in parts)
        return Type("list", (join(parts),), value=[part.value for part in parts] if constant else UNKNOWN)

    def expect(self, node: Node, *kinds: str) -> Type:
        found = self.check(node)
        if found.kind == "dyn" or found.kind in kinds:
            return found
        wanted, got = " or ".join(kinds).removesuffix("_type"), found.kind.removesuffix("_type")
        advice = "add `.orValue(false)` or `.hasValue()`" if found.kind == _OPTIONAL and "bool" in kinds else None
        return self._report(node, f"expected {wanted}, found {got}", advice)

    def _report(self, node: Node, message: str, advice: str | None = None, is_error: bool = True) -> Type:
        self.findings.append(Finding(message, node.start, node.end, advice, is_error))
        return DYN

    def _ident(self, node: nodes.Ident) -> Type:
        found = self._variables.get(node.name)
        if found is not None and found.kind == NAMESPACE:
            return self._report(node, f"`{node.name}` is not a value", f"name one of its entries: `{node.name}.x`")
        if found is not None or node.name in TYPE_NAMES:
            return found or Type("type")
        known = f"the variables here are {', '.join(f'`{name}`' for name in self._variables)}"
        as_fields = (
            f"{name}.{node.name}" for name, each in self._variables.items() if node.name in (each.fields or ())
        )
        meant = _OTHER_LANGUAGES.get(node.name) or next(as_fields, None)
        advice = f"did you mean `{meant}`?" if meant else suggest(node.name, self._variables) or known
        return self._report(node, f"there is no variable `{node.name}` here", advice)

    def _field(self, node: nodes.NamedNode) -> Type:
        (child,) = node.children
        is_plain = type(node) is nodes.Select
        if is_plain and ".".join(path_of(node) or ()) in TYPE_NAMES:
            return Type("type")
        target = self._variables.get(child.name) if is_plain and isinstance(child, nodes.Ident) else None
        if target is None or target.kind != NAMESPACE:
            target = self.expect(child, "map", _OPTIONAL)
        chained = target.kind == _OPTIONAL
        found = self._member(node, child, target.parameter(0) if chained else target, is_plain and not chained)
        if not is_plain:
            self._tested.add((*(path_of(child) or ()), node.name))
        if type(node) is nodes.Has:
            return BOOL
        return found if is_plain and not chained else Type(_OPTIONAL, (found,))

    def _member(self, node: nodes.NamedNode, child: Node, target: Type, must_exist: bool) -> Type:
        fields, owner = target.fields or {}, label_of(child)
        if node.name not in fields:
            is_fixed = target.value is not UNKNOWN and must_exist and path_of(node) not in self._tested
            if not (self._strict and (target.closed or is_fixed)):
                return target.parameter(1) if target.kind == "map" else DYN
            listed = f"it has {', '.join(f'`{name}`' for name in list(fields)[:12])}" if fields else "it is empty"
            return self._report(
                node, f"{owner or 'this map'} has no `{node.name}`", suggest(node.name, fields) or listed
            )
        if must_exist and owner and node.name in target.optional and path_of(node) not in self._tested:
            safe = f"`{owner.strip('`')}.?{node.name}.orValue(...)`"
            self._report(node, f"{label_of(node)} may be absent, and the rule then fails", f"write {safe}", False)
        return fields[node.name]

    def _macro(self, node: nodes.Macro) -> Type:
        source, *inside = node.children
        if node.name == "bind":
            target = self.check(source)
            bound = [target]
        elif node.name.startswith("opt"):
            target = self.expect(source, _OPTIONAL)
            bound = [target.parameter(0)]
        else:
            target = self.expect(source, "list", "map")
            indexed = target.kind == "list" and len(node.variables) == 2
            bound = [INT, target.parameter(0)] if indexed else [target.parameter(i) for i in range(len(node.variables))]
        outer = self._variables
        self._variables = {**outer, **dict(zip(node.variables, bound, strict=True))}
        predicate = inside.pop(0) if node.name in PREDICATE_ONLY or len(inside) == 2 else None
        if predicate is not None:
            self.expect(predicate, "bool")
        value = self.check(inside[0])._replace(value=UNKNOWN) if inside else DYN
        self._variables = outer
        results = {
            "bind": value,
            "optMap": Type(_OPTIONAL, (value,)),
            "optFlatMap": Type(_OPTIONAL, (value.parameter(0),)),
            "transformMap": Type("map", (bound[0], value)),
            "transformMapEntry": Type("map"),
            **dict.fromkeys(("map", "transformList"), Type("list", (value,))),
            **dict.fromkeys(("filter", "sortBy"), Type("list", (bound[0],))),
        }
        return results.get(node.name, BOOL)

    def _call(self, node: nodes.Call) -> Type:
        name, arguments = self._library.resolve(node)
        overloads = self._library.overloads.get(name)
        if overloads is None:
            return self._unknown_function(node)
        if name in ("_==_", "_!=_") and any(type(each) is nodes.Literal and each.value is None for each in arguments):
            self._tested.update(map(path_of, arguments))
        types = [self.check(argument) for argument in arguments]
        kinds = tuple([each.kind for each in types])
        matching = self._library.matching(name, kinds, False) or self._library.matching(name, kinds, self._strict)
        if not matching:
            return self._report(
                node, describe_mismatch(name, kinds, list(map(label_of, arguments))), _usage(name, overloads)
            )
        if self._strict:
            self._strict_call(node, name, arguments, types, matching[0])
        results = [_result(each, types) for each in matching]
        result = results[0] if results.count(results[0]) == len(results) else join(results)
        if name == ".orValue" and (choices := types[0].parameter(0).choices) and type(types[1].value) is str:
            return result._replace(choices=choices | {types[1].value})
        if self._strict and result.kind == "bool" and types and matching[0].pure and _all_constant(types):
            return result._replace(value=_SOME_CONSTANT)
        return result

    def _unknown_function(self, node: nodes.Call) -> Type:
        name, known = node.name, [*self._library.overloads, *MACRO_NAMES]
        first = node.children[0] if name[0] == "." else None
        if isinstance(first, nodes.Ident) and any(each.startswith(f"{first.name}.") for each in known):
            name = first.name + name
        shown = display_name(name)
        if name in _OTHER_LANGUAGES:
            advice: str | None = f"did you mean `{_OTHER_LANGUAGES[name]}`?"
        elif shown in known or f".{shown}" in known:
            advice = f"write it as `{shown}(x)`" if shown in known else f"write it as `x.{shown}(...)`"
        else:
            advice = suggest(shown, map(display_name, known))
        return self._report(node, f"there is no {'method' if name[0] == '.' else 'function'} `{shown}`", advice)

    def _strict_call(
        self, node: Node, name: str, arguments: Sequence[Node], types: list[Type], chosen: Overload
    ) -> None:
        for position, validate in chosen.validators.items():
            if position < len(types) and types[position].value is not UNKNOWN:
                try:
                    validate(types[position].value)
                except CelError as error:
                    self._report(arguments[position], str(error))
        if name in ("_==_", "_!=_"):
            self._comparable(node, name, arguments, types)
        elif name == "_in_" and types[1].kind == "list":
            items = types[1].parameter(0)._replace(value=types[1].value)
            self._comparable(node, name, arguments, [types[0], items])
        elif name == "_in_" and type(key := types[0].value) is str and types[1].kind == "map":
            self._field(nodes.Has(node.start, node.end, key, arguments[1:]))
        elif name == "_/_" and types[0].kind in ("dyn", "double") and type(divisor := types[1].value) is int:
            self._warn_integer_division(node, arguments[0], divisor)

    def _warn_integer_division(self, node: Node, dividend: Node, divisor: int) -> None:
        """Warn about integer division on JSON data, where `150` and `150.0` would give different answers."""
        if (path_of(dividend) or ("",))[0] in ("args", "result", "state"):
            advice = f"write `{divisor}.0` to keep the fraction, or `int(...)` on the left to drop it"
            self._report(node, "this drops the fraction only when the left side is a whole number", advice, False)

    def _comparable(self, node: Node, name: str, arguments: Sequence[Node], types: list[Type]) -> None:
        kinds = [each.kind for each in types]
        if len({family(kind) for kind in kinds} - {"dyn", "null_type"}) > 1:
            advice = "add `.orValue(...)`" if _OPTIONAL in kinds else None
            shown = [kinds[0], f"a list of {kinds[1]}" if name == "_in_" else kinds[1]]
            self._report(node, describe_mismatch(name, shown, list(map(label_of, arguments))), advice)
        for side, (limited, other) in enumerate((types, types[::-1])):
            if limited.choices is not None and (name != "_in_" or (side == 0 and type(arguments[1]) is nodes.ListOf)):
                for value in other.value if type(other.value) is list else [other.value]:
                    if type(value) is str and value not in limited.choices:
                        message = f"{label_of(arguments[side]) or 'the other side'} is never `{value}`"
                        self._report(arguments[1 - side], message, suggest(value, limited.choices))


_SOME_CONSTANT: Any = object()


def _all_constant(types: Sequence[Type]) -> bool:
    return all(each.value is not UNKNOWN for each in types)


def _result(overload: Overload, arguments: Sequence[Type]) -> Type:
    bindings: dict[str, list[Type]] = {}

    def bind(parameter: Type, argument: Type) -> None:
        if parameter.kind.isupper():
            bindings.setdefault(parameter.kind, []).append(argument)
        for index, inner in enumerate(parameter.parameters):
            bind(inner, argument.parameter(index))

    def fill(result: Type) -> Type:
        if result.kind.isupper():
            return join(bindings.get(result.kind, ()))
        return result._replace(parameters=tuple(map(fill, result.parameters)))

    if not overload.result.parameters and not overload.result.kind.isupper():
        return overload.result
    for parameter, argument in zip(overload.parameters, arguments, strict=False):
        bind(parameter, argument)
    return fill(overload.result)


def _usage(name: str, overloads: Sequence[Overload]) -> str | None:
    if not name.lstrip(".")[0].isalpha():
        return None
    forms = dict.fromkeys(f"({', '.join(each.kind for each in overload.parameters)})" for overload in overloads)
    return f"`{display_name(name)}` takes {' or '.join(forms)}" + (", counting its receiver" if name[0] == "." else "")
