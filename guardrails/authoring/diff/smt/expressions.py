"""A policy's expressions as symbolic values."""

from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cache

from guardrails.authoring.diff.fingerprints import Fingerprints
from guardrails.authoring.diff.smt.functions import FORGOTTEN, Functions
from guardrails.authoring.diff.smt.solver import Term
from guardrails.authoring.diff.smt.values import Predicate, Value
from guardrails.cel.check.types import UNKNOWN
from guardrails.cel.runtime import operations
from guardrails.cel.runtime.values import TYPE_NAMES
from guardrails.cel.syntax import nodes
from guardrails.cel.syntax.nodes import Node, path_of
from guardrails.policy.compile.expressions import Expression
from guardrails.policy.rules import Policy, PolicyTracker

Bound = Mapping[str, Value]


class Translator:
    """Translates expressions for one symbolic event. The trackers in `forgotten` read as empty."""

    def __init__(self, smt: Functions, prints: Fingerprints, event: Bound, forgotten: Collection[int] = ()) -> None:
        self.smt = smt
        self.event = dict(event)
        self._prints = prints
        self._forgotten = forgotten
        self._done: dict[int, Value] = {}

    def value(self, expression: Expression, policy: Policy) -> Value:
        identity = self._prints.expression(expression, policy)
        if identity not in self._done:
            if construct := self._prints.unmodelled.get(identity):
                self._done[identity] = self._unknown(identity, construct, {})
            elif self.smt.is_hidden(identity) and any(type(node) is nodes.Macro for node in expression.tree.walk()):
                self.smt.has_hidden = True
                self._done[identity] = self._unknown(identity, "a loop", {})
            else:
                self._done[identity] = self._node(expression.tree, policy, {})
        return self._done[identity]

    def is_bad_key(self, tracker: PolicyTracker, policy: Policy) -> Term:
        smt, key = self.smt, self.value(tracker.per, policy)
        smt.keys.append(key)
        is_bad_list = smt.any([smt.negate(smt.is_filled(key)), smt.some(key, lambda item: smt.test(item, "null"))])
        return smt.any([
            smt.test(key, "error", "null"),
            smt.equal(key.term, smt.constant("").term),
            smt.all([smt.test(key, "list"), is_bad_list]),
            smt.all([smt.negate(smt.test(key, "string")), smt.maybe("bad key", key.term)]),
        ])  # fmt: skip

    def _tracker(self, tracker: PolicyTracker, policy: Policy) -> Value:
        smt, identity, kind = self.smt, self._prints.tracker(tracker, policy), tracker.stored.type
        key = [] if smt.searching else [self.value(tracker.per, policy).term]
        stored = smt.unknown(("state", identity), "V", *key)
        value = smt.built("int", smt.make("ABS", smt.part("whole", stored)))
        if kind == "sum":
            fraction = smt.built("double", smt.make("ABS", smt.part("real", stored)), smt.part("form", stored))
            value = Value(smt.ite(smt.call("is.int", stored), value.term, fraction.term))
        elif kind == "flag":
            value = smt.built("bool", smt.part("truth", stored))
        elif kind != "count":
            value = smt.built("other", smt.part("other_id", stored), tracker=identity)
        if identity not in self._forgotten:
            smt.state[identity] = value
        elif value.tracker is None:
            value = smt.constant(False if kind == "flag" else 0)
        else:
            value = smt.built("other", 0, tracker=FORGOTTEN)
        return smt.choose(self.is_bad_key(tracker, policy), smt.error, value)

    def _inputs(self, bound: Bound) -> list[Term]:
        return [each.term for each in (*self.event.values(), *bound.values())]

    def _unknown(self, identity: Hashable, construct: str, bound: Bound) -> Value:
        self.smt.unmodelled[construct] = None
        return Value(self.smt.unknown((identity, *self.event, *bound), "V", *self._inputs(bound)))

    def _node(self, node: Node, policy: Policy, bound: Bound) -> Value:
        smt = self.smt
        smt.check_time()

        def children() -> list[Value]:
            return [self._node(child, policy, bound) for child in node.children]

        match node:
            case nodes.Literal():
                return smt.constant(node.value)
            case nodes.Ident() | nodes.Select() if named := self._named(node, policy, bound):
                return named
            case nodes.Select() | nodes.OptionalSelect():
                return smt.select(children()[0], node.name, type(node) is nodes.OptionalSelect)
            case nodes.Has():
                return smt.apply(".hasValue", smt.select(children()[0], node.name, optional=True))
            case nodes.Logic():
                parts, is_or = children(), node.name == "||"
                decided = smt.any(smt.test(part, "true" if is_or else "false") for part in parts)
                neutral = smt.all(smt.test(part, "false" if is_or else "true") for part in parts)
                return smt.boolean(decided, neutral) if is_or else smt.boolean(neutral, decided)
            case nodes.Conditional():
                test = self._node(node.children[0], policy, bound)
                result = smt.error
                for outcome, child in (("false", node.children[2]), ("true", node.children[1])):
                    if (is_taken := smt.test(test, outcome)) is not False:
                        result = smt.choose(is_taken, self._node(child, policy, bound), result)
                return result
            case nodes.Call():
                name, given = policy.scope.library.resolve(node)
                arguments = [self._node(each, policy, bound) for each in given]
                if name == ".orValue":
                    return smt.or_else(arguments[0], arguments[1], unwrap=True)
                if name == ".or":
                    second = smt.choose(smt.test(arguments[1], "optional"), arguments[1], smt.error)
                    return smt.or_else(arguments[0], second, unwrap=False)
                return smt.apply(name, *arguments)
            case nodes.ListOf() | nodes.MapOf() if not any(type(child) is nodes.IfPresent for child in node.children):
                if literal := self._literal(type(node) is nodes.ListOf, children()):
                    return literal
            case nodes.Macro() if len(node.variables) == 1 and (result_of_macro := self._macro(node, policy, bound)):
                return result_of_macro
        construct = f"`{node.name}`" if isinstance(node, nodes.Macro) else "a list or map literal"
        return self._unknown(self._prints.node(node, policy, frozenset(bound)), construct, bound)

    def _named(self, node: Node, policy: Policy, bound: Bound) -> Value | None:
        smt, path = self.smt, path_of(node)
        if path is None or path[0] in bound:
            return bound[path[0]] if path and len(path) == 1 else None
        if path in policy.named:
            is_def = path[0] == "defs"
            return self.value(policy.named[path], policy) if is_def else self._tracker(policy.trackers[path[1]], policy)
        if path[0] == "vars" and len(path) <= 2:
            variables = policy.document.vars
            return smt.constant(variables.get(path[1], smt.error.constant) if path[1:] else variables)
        if path == ("now",):
            return smt.built("other", smt.unknown("now", "Int"))
        if (denoted := TYPE_NAMES.get(".".join(path))) is not None:
            return smt.constant(denoted)
        return None if path[1:] else self.event.get(path[0], smt.error)

    def _literal(self, is_list: bool, parts: list[Value]) -> Value | None:
        smt, terms = self.smt, [part.term for part in parts]
        if all(part.constant is not UNKNOWN for part in parts):
            build = operations.make_list if is_list else operations.make_map
            return smt.constant(build(*[part.constant for part in parts]))
        if is_list:
            return smt.unless_failed(parts, smt.list_of("list", terms, lambda holds: smt.any(map(holds, parts))))
        fields = {
            key.constant: value for key, value in zip(parts[::2], parts[1::2], strict=True) if type(key.constant) is str
        }
        if 2 * len(fields) < len(parts):
            return None
        return smt.unless_failed(parts, smt.built("map", smt.unknown("map", "Int", *terms), fields=fields))

    def _macro(self, node: nodes.Macro, policy: Policy, bound: Bound) -> Value | None:
        smt, (variable,) = self.smt, node.variables
        target = self._node(node.children[0], policy, bound)

        def function(body: Node) -> Callable[[Value], Value]:
            return cache(lambda item: self._node(body, policy, {**bound, variable: item}))

        first, last = function(node.children[1]), function(node.children[-1])
        if node.name == "bind":
            return last(target)

        def fails(item: Value) -> Term:
            return smt.negate(smt.test(first(item), "true", "false"))

        if node.name in ("all", "exists"):
            decisive, neutral = ("true", "false") if node.name == "exists" else ("false", "true")
            decided = smt.some(target, lambda item: smt.test(first(item), decisive))
            undecided = smt.every(target, lambda item: smt.test(first(item), neutral))
            result = smt.boolean(decided, undecided) if node.name == "exists" else smt.boolean(undecided, decided)
        elif node.name in ("filter", "map"):
            is_filtered = node.name == "filter" or len(node.children) == 3

            def some(predicate: Predicate) -> Term:
                def holds(item: Value) -> Term:
                    is_kept = not is_filtered or smt.test(first(item), "true")
                    return is_kept is not False and smt.all(
                        [is_kept, predicate(item if node.name == "filter" else last(item))]
                    )

                return smt.some(target, holds)

            failed = smt.any(
                [
                    is_filtered and smt.some(target, fails),
                    node.name == "map" and some(lambda each: smt.test(each, "error")),
                ]
            )
            name = self._prints.node(node, policy, frozenset(bound)), *bound
            result = smt.choose(failed, smt.error, smt.list_of(name, self._inputs(bound), some))
        else:
            return None
        return smt.choose(smt.test(target, "list", "map"), result, smt.error)
