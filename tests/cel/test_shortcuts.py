"""What is worked out once for a constant gives the same answer as working it out each time."""

import json
import random
from fnmatch import fnmatchcase

import pytest

from guardrails import cel
from guardrails.functions.glob import Globs


def outcome(source, variables):
    try:
        return cel.compile(source).evaluate(variables)
    except cel.CelError:
        return "error"


def test_a_constant_pattern_matches_as_a_variable_one_does():
    rng = random.Random(1)
    pieces = ["a", "b", "ab", "?", "*", "+", "{0}", "|", "(?i)", "(", ")", "(?:b)", "[ab]", "$", "\\Q\\E", "."]
    for _ in range(1500):
        variables = {
            "p": "^a" + "".join(rng.choices(pieces, k=3)),
            "t": "".join(rng.choices("abB", k=rng.randrange(4))),
        }
        constant = outcome(f"t.matches({json.dumps(variables['p'])})", variables)
        assert constant == outcome("t.matches(p)", variables), variables


def test_indexed_globs_match_as_fnmatch_does():
    rng = random.Random(1)
    for _ in range(3000):
        text, *patterns = ("".join(rng.choices(letters, k=rng.randrange(4))) for letters in ("ab", "ab*", "ab*?"))
        assert Globs(patterns).match(text) == any(fnmatchcase(text, each) for each in patterns), (text, patterns)


@pytest.mark.parametrize(
    "condition",
    [
        "vars.names.exists(n, n == args.name)",
        "args.name in vars.names.map(n, n.lowerAscii())",
        "vars.names.map(args, args).exists(n, n == args.name)",
        "[args.name].exists(list, vars.names.exists(n, n == list))",
        "vars.names.exists(n, n == defs.name)",
        "vars.names.exists(n, n == current())",
    ],
)
def test_a_loop_over_vars_still_sees_each_event(load, condition):
    rules = [{"id": "r", "when": condition, "effect": "deny"}]
    policy, seen = {"vars": {"names": ["a", "b"]}, "defs": {"name": "args.name"}, "rules": rules}, []
    guard = load(json.dumps(policy), functions={"current": lambda: seen[-1]})
    for name, effect in [("a", "deny"), ("c", "allow"), ("b", "deny")]:
        seen.append(name)
        decision = guard.before_tool("t", {"name": name})
        assert (decision.effect, decision.failures) == (effect, ())


def test_every_one_of_many_rules_is_evaluated_in_order(load):
    rules = [{"id": f"r{n}", "when": f"{n} % args.n == 0", "effect": "deny"} for n in range(250)]
    found = load(json.dumps({"rules": rules})).before_tool("t", {"n": 3}).rules
    assert found == [f"policy/r{n}" for n in range(0, 250, 3)]


def test_tools_that_no_rule_names_keep_their_own_globs(load):
    guard = load("rules: [{id: a, tool: 'get_*', except_tool: get_b, effect: deny}, {id: b, tool: put, effect: deny}]")
    names = ["x", "get_a", "get_b", "y", "get_c", "put"]
    assert [name for name in names if guard.before_tool(name).effect == "deny"] == ["get_a", "get_c", "put"]


def test_distinct_keeps_values_whose_hashes_collide():
    values = [[-1], [-2], [-1], 1, True, 1.0, "1", [-2], {"a": 1}, {"a": 1.0}]
    assert json.dumps(outcome("v.distinct()", {"v": values})) == '[[-1], [-2], 1, true, "1", {"a": 1}]'
