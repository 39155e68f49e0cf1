"""Reading a concrete event and state from the solver's solution."""

import math
from collections.abc import Hashable
from typing import Any

from guardrails.authoring.diff.smt.outcomes import Model
from guardrails.authoring.diff.smt.solver import Term
from guardrails.authoring.diff.smt.values import SEARCHED_ITEMS
from guardrails.authoring.diff.trials import Trial

_MAX_DEPTH = 6
_MAX_ITEMS = 10_000


def solution(model: Model) -> Trial:
    smt = model.smt
    keys: dict[Term, dict[str, None]] = {}
    for container, key in smt.reads:
        if not key.getSort().isInteger():
            owner = smt.value_of(smt.call("unwrapped", container))
            keys.setdefault(owner, {})[smt.value_of(key).getStringValue()] = None

    def read(term: Term, depth: int = 0) -> Any:
        value = smt.value_of(term)
        match str(value[0]) if depth <= _MAX_DEPTH else "":
            case "bool" | "int" | "string":
                return value[1].toPythonObj()
            case "double":
                real = value[1].toPythonObj()
                return float(real) if abs(real) < 10**308 else math.inf if real > 0 else -math.inf
            case "nan":
                return math.nan
            case "list":
                length = min(smt.value_of(smt.call("length", value)).toPythonObj(), _MAX_ITEMS)
                items = [read(smt.call("item", value, at), depth + 1) for at in range(min(length, SEARCHED_ITEMS))]
                return items + items[-1:] * (length - len(items))
            case "map":
                held = [
                    key for key in keys.get(value, ()) if smt.value_of(smt.call("has_key", value, key)).toPythonObj()
                ]
                return {key: read(smt.call("field", value, key), depth + 1) for key in held}
        return None

    event = {name: read(value.term) for name, value in model.event.items()}
    if model.hook.has_tool:
        event["tool"] = {"name": read(model.tool.term)}
    state: dict[Hashable, Any] = {
        tracker: [] if value.tracker is not None else read(value.term) for tracker, value in smt.state.items()
    }
    for tracker, wanted, found in smt.lookups:
        if read(found.term) is True and tracker in state:
            state[tracker].append(read(wanted.term))
    return Trial(model.scenario.hook, event, state, approver=read(model.approver.term))
