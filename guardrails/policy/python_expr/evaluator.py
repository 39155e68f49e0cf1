"""Evaluate `when_python` with simpleeval, on plain data and with the same comparison rules as CEL conditions."""

import ast
import operator
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import simpleeval

from guardrails.cel.codegen.compiler import Evaluate, Scope
from guardrails.cel.errors import CelError, Failure
from guardrails.cel.library.formatting import text_of
from guardrails.cel.runtime.comparison import is_present
from guardrails.cel.runtime.dispatch import call_site
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.interop import kind_of, readable
from guardrails.cel.runtime.values import NUMBERS, Opaque, Timestamp
from guardrails.state import StateError

TYPES: dict[str, type] = {each.__name__: each for each in (str, int, float, bool, list, dict)}
_MAX_DIGITS = 400
_STEPS_PER_NODE = 20
_FALSE_WORDS = ("false", "no", "off", "0")
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")

# Operations delegated to the CEL library, which checks kinds strictly and counts work.
_CEL_OPERATORS = {
    ast.Eq: "_==_",
    ast.NotEq: "_!=_",
    ast.Lt: "_<_",
    ast.LtE: "_<=_",
    ast.Gt: "_>_",
    ast.GtE: "_>=_",
    ast.Add: "_+_",
    ast.Sub: "_-_",
    ast.Mult: "_*_",
    ast.USub: "-_",
}
_CEL_FUNCTIONS = {"len": "size", "abs": "math.abs", "min": "math.least", "max": "math.greatest", "sum": ".sum"}
_CEL_FUNCTIONS |= {"sorted": ".sort", "set": ".distinct"}
_NUMBER_OPERATORS = {ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod}
_PLAIN_FUNCTIONS: dict[str, Callable[..., Any]] = {"int": int, "float": float, "round": round}
_STRING_METHODS = "lower upper casefold strip lstrip rstrip split rsplit splitlines startswith endswith count find"
_STRING_METHODS += " isdigit isalpha isalnum isascii islower isupper removeprefix removesuffix partition rpartition"
_METHODS: dict[type, list[str]] = {str: _STRING_METHODS.split(), dict: ["get", "keys", "values", "items"]}

FUNCTIONS = (*_CEL_FUNCTIONS, *_PLAIN_FUNCTIONS, "any", "all", "bool", "list", "str", "isinstance")
METHODS = tuple(f".{name}" for name in (*_METHODS[str], *_METHODS[dict], "weekday"))
SYNTAX = frozenset(
    {
        *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Call, ast.IfExp, ast.Compare),
        *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Not, ast.List, ast.Tuple, ast.Set, ast.Dict),
        *(ast.ListComp, ast.GeneratorExp, *_CEL_OPERATORS, *_NUMBER_OPERATORS),
    }
)

_per_thread = threading.local()


def evaluator_for(tree: ast.expr, scope: Scope) -> Evaluate:
    iterated = {clause.iter for clause in ast.walk(tree) if isinstance(clause, ast.comprehension)}
    tested = {operand for node in ast.walk(tree) for operand in _truth_tests(node)}
    sites: dict[str, Callable[..., Any]] = {}

    def evaluate(event: Mapping[str, Any], frame: Frame) -> Any:
        # An evaluator keeps state while it runs and is slow to make, so each thread reuses its own.
        evaluator = vars(_per_thread).pop("evaluator", None) or _Evaluator()
        evaluator.scope, evaluator.event, evaluator.frame = scope, event, frame
        evaluator.iterated, evaluator.tested, evaluator.sites = iterated, tested, sites
        try:
            result = evaluator.eval("", tree)
        except StateError:
            raise
        except CelError as error:
            return Failure(str(error))
        except Exception as error:
            return Failure(f"the expression raised {type(error).__name__}")
        finally:
            evaluator.event = evaluator.frame = None
            _per_thread.evaluator = evaluator
        # `None` from `args.get("force")` and a falsy `a and b` count as false. Any other result must be a bool.
        return False if result is None or (isinstance(tree, ast.BoolOp) and not result) else result

    return evaluate


def _truth_tests(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.UnaryOp(op=ast.Not(), operand=operand) | ast.IfExp(test=operand):
            return [operand]
        case ast.BoolOp(op=ast.And(), values=operands) | ast.comprehension(ifs=operands):
            return operands
    return []


class _Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    scope: Scope
    event: Any
    frame: Any
    iterated: set[ast.expr]
    tested: set[ast.expr]
    sites: dict[str, Callable[..., Any]]

    def __init__(self) -> None:
        operators: dict[Any, Any] = {kind: partial(self._cel, name) for kind, name in _CEL_OPERATORS.items()}
        operators |= {kind: partial(_on_numbers, operate) for kind, operate in _NUMBER_OPERATORS.items()}
        operators |= {ast.Not: operator.not_, ast.Is: _is, ast.IsNot: lambda left, right: not _is(left, right)}
        operators |= {ast.In: self._in, ast.NotIn: lambda value, items: not self._in(value, items)}
        super().__init__(operators, functions={}, names={})
        self.nodes[ast.Set] = self._eval_list

    def _eval(self, node: ast.expr) -> Any:
        self.frame.spend(_STEPS_PER_NODE)
        value = self.nodes[type(node)](node)
        if type(value) is slice:
            return value
        value = readable(value)
        if node in self.tested:
            _truth(value)
        return _items(value) if node in self.iterated else value

    def _cel(self, name: str, *arguments: Any) -> Any:
        if name not in self.sites:
            self.sites[name] = call_site(name, self.scope.library.overloads[name], (), in_loop=True)
        return readable(self.sites[name](self.frame, *arguments))

    def _in(self, value: Any, items: Any) -> Any:
        return self._cel(".contains", items, value) if type(items) is str else self._cel("_in_", value, items)

    def _eval_name(self, node: ast.Name) -> Any:
        if computed := self.scope.computed.get((node.id,)):
            return computed(self.event, self.frame)
        return self.scope.constants[node.id] if node.id in self.scope.constants else self.event[node.id]

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        return self._member(node.value, node.attr)

    def _eval_subscript(self, node: ast.Subscript) -> Any:
        key = self._eval(node.slice)
        if type(key) is str:
            return self._member(node.value, key, shown=isinstance(node.slice, ast.Constant))
        container = self._eval(node.value)
        if type(key) is slice:
            self.frame.spend(len(container) // 8)
        return container[key]

    def _member(self, owner: ast.expr, name: str, shown: bool = True) -> Any:
        if isinstance(owner, ast.Name) and (computed := self.scope.computed.get((owner.id, name))):
            return computed(self.event, self.frame)
        value = self._eval(owner)
        if type(value) is Timestamp and name in _CALENDAR:
            return getattr(value.export(), name)
        if type(value) is not dict:
            raise CelError(f"`{ast.unparse(owner)}` is {kind_of(value)}, where a map is needed")
        if name not in value:
            raise CelError(f"`{ast.unparse(owner)}.{name}` is missing" if shown else "a key is missing")
        return value[name]

    def _eval_call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute):
            return self._call_method(node.func.attr, self._eval(node.func.value), *map(self._eval, node.args))
        assert isinstance(node.func, ast.Name)
        name = node.func.id
        if name == "isinstance":
            classes = [TYPES[each.id] for each in ast.walk(node.args[1]) if isinstance(each, ast.Name)]
            return isinstance(self._eval(node.args[0]), tuple(classes))
        arguments = [self._eval(argument) for argument in node.args]
        if name in ("any", "all", "list"):
            items = _items(*arguments)
            self.frame.spend(len(items))
            return items if name == "list" else (any if name == "any" else all)(map(_truth, items))
        if name == "bool":
            return _truth(*arguments)
        if name == "round" and len(arguments) > 1 and abs(arguments[1]) > _MAX_DIGITS:
            raise CelError("`round` was given too many digits")
        if name == "str":
            return (
                str(*arguments) if type(arguments[0]) in (bool, float, type(None)) else text_of(self.frame, *arguments)
            )
        if name in _PLAIN_FUNCTIONS:
            return _PLAIN_FUNCTIONS[name](*arguments)
        return self._cel(_CEL_FUNCTIONS.get(name, name), *arguments)

    def _call_method(self, name: str, receiver: Any, *arguments: Any) -> Any:
        if type(receiver) is Timestamp and name == "weekday":
            return receiver.export().weekday()
        if name in _METHODS.get(type(receiver), ()):
            self.frame.spend(0 if name == "get" else len(receiver) // 8)
            if type(receiver) is str:
                return getattr(receiver, name)(*[tuple(each) if type(each) is list else each for each in arguments])
            if name == "get" and not is_present(self.frame, arguments[0], receiver.get(arguments[0])):
                receiver = {}
            return receiver.get(*arguments) if name == "get" else list(getattr(receiver, name)(*arguments))
        if name == "join" and type(receiver) is str:
            return self._cel(".join", *arguments, receiver)
        if f".{name}" not in self.scope.library.overloads:
            raise CelError(f"cannot apply `{name}` to {kind_of(receiver)}")
        return self._cel(f".{name}", receiver, *arguments)


def _truth(value: Any) -> bool:
    value = readable(value)
    if type(value) is str and value.strip().lower() in _FALSE_WORDS:
        raise CelError("a string such as `false` would count as true in Python")
    if isinstance(value, Opaque):
        raise CelError(f"a {value.kind} is neither true nor false")
    return bool(value)


def _items(value: Any) -> list[Any]:
    """Return the items to loop over. A string is an error: Python would loop over its characters and match nothing."""
    if type(value) not in (list, dict):
        raise CelError(f"got {kind_of(value)} where a list or a map is needed")
    return list(value)


def _on_numbers(operate: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if not {kind_of(left), kind_of(right)} <= NUMBERS:
        raise CelError(f"cannot divide {kind_of(left)} by {kind_of(right)}")
    return operate(left, right)


def _is(left: Any, right: Any) -> bool:
    if right is not None and left is not None and type(left) is not bool:
        raise CelError(f"cannot compare {kind_of(left)} with bool")
    return left is right
