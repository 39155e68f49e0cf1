"""Templates for the body of the Python function that a comprehension compiles to.

`X` and `Y` are the loop variables (`Y` only if there are two), `P` is the predicate and `V` is the value to collect.
"""

from functools import cache
from textwrap import indent

_QUANTIFIER = """\
r = P
if r is not {neutral}:
    r = as_bool(r)
    if r is {decisive}: return {decisive}
    if r is not {neutral} and out is {neutral}: out = r
"""
_FILTER = """\
r = P
if r is not True:
    if r is False: continue
    r = as_bool(r)
    if r is False: continue
    if r is not True: return r
"""
_COLLECT = """\
r = V
if type(r) is Failure: return r
out.append({entry})
"""
# For each macro: what to collect per item, and how to build the result from the collected items.
_COLLECTORS = {
    "map": ("r", "out"),
    "transformList": ("r", "out"),
    "transformMap": ("(X, r)", "map_from(out)"),
    "transformMapEntry": ("r", "merge_maps(out)"),
    "sortBy": ("(X, r)", "sorted_by(frame, out)"),
}
PREDICATE_ONLY = frozenset({"all", "exists", "existsOne", "filter"})


@cache
def loop_template(macro: str, variables: int, filtered: bool) -> str:
    if macro in ("all", "exists"):
        neutral = macro == "all"
        initial, step, result = str(neutral), _QUANTIFIER.format(neutral=neutral, decisive=not neutral), "out"
    elif macro == "existsOne":
        initial, step, result = "0", _FILTER + "out += 1\n", "out == 1"
    elif macro == "filter":
        initial, step, result = "[]", _FILTER + "out.append(X)\n", "out"
    else:
        entry, result = _COLLECTORS[macro]
        initial, step = "[]", (_FILTER if filtered else "") + _COLLECT.format(entry=entry)
    return (
        f"if type(items) is Failure: return items\nout = {initial}\n"
        f"for {'X, Y' if variables == 2 else 'X'} in items:\n{indent(step, '    ')}return {result}"
    )
