import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from guardrails import PolicyError


@pytest.fixture
def guard_for(load):
    def guard_for(expression):
        policy = {
            "name": "p",
            "vars": {"limit": 100},
            "defs": {"big": "args.n > 100"},
            "state": {"seen": {"type": "set", "from": {"tool": "look", "value": "args.id"}}},
            "rules": [{"id": "r", "tool": "t", "when_python": expression, "effect": "deny"}],
        }
        return load(
            json.dumps(policy), state="memory", audit=None, clock=lambda: 3600, functions={"twice": lambda n: 2 * n}
        )

    return guard_for


@pytest.mark.parametrize(
    ("expression", "args", "outcome"),
    [
        ("tool.name == 't' and args.get('n', 0) > 100", {"n": 500}, "yes"),
        ("tool.name == 't' and args.get('n', 0) > 100", {}, "no"),
        ("args['n'] > vars.limit and defs.big and vars['limit'] < twice(args.n)", {"n": 500}, "yes"),
        ("args.items == 2 and args.get('get') == 1", {"items": 2, "get": 1}, "yes"),
        ("args.items", {}, "failed"),
        ("args.get('force')", {}, "no"),
        ("args.get('force')", {"force": "false"}, "failed"),
        ("args.get('cc') and len(args['cc']) > 1", {"cc": []}, "no"),
        ("args.get('force') is True", {"force": "true"}, "failed"),
        ("args.get('force') is not None", {"force": 0}, "yes"),
        ("args.env == 'prod'", {"env": ["prod"]}, "failed"),
        ("args.env not in ('a', 'b')", {"env": 1}, "failed"),
        ("args.env in {'a', 'b'}", {"env": "a"}, "yes"),
        ("'rm' in args.c.lower().split()[:2]", {"c": "sudo RM x"}, "yes"),
        ("args.c.startswith(('a', 'b')) and 'c' in args.c", {"c": "bc"}, "yes"),
        ("any(to.endswith('@x') for to in args.to if to)", {"to": ["a@y", "b@x"]}, "yes"),
        ("any(to.endswith('@x') for to in args.to)", {"to": "b@x"}, "failed"),
        ("sum(v for k, v in args.items()) / 2 == 1.5", {"a": 1, "b": 2}, "yes"),
        ("not isinstance(args.n, (int, float)) or 0 < -args.n <= 5", {"n": "5"}, "yes"),
        ("args.id not in state.seen and now.hour == 1", {"id": "a"}, "yes"),
        ("not url(args.u).inDomain('a.com')", {"u": "https://a.com.b.com"}, "yes"),
        ("len(args.s * 1000000000) > 0", {"s": "a"}, "failed"),
        ("len([1 for a in args.l for b in args.l]) > 0", {"l": list(range(5000))}, "failed"),
        ("args.get(\n'n') > 1", {"n": 2}, "yes"),
    ],
)
def test_gives(guard_for, expression, args, outcome):
    decision = guard_for(expression).before_tool("t", args, session="s")
    assert ("failed" if decision.failures else "yes" if decision.rules else "no") == outcome


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("args.pop('n')", "cannot be called"),
        ("args.clear() is None", "cannot be called"),
        ("__import__('os')", "cannot be called"),
        ("args.__class__", "cannot reach"),
        ("(lambda: 1)()", "cannot be called"),
        ("(x := 1) > 0", "does not have"),
        ("f'{args}' == ''", "does not have"),
        ("9 ** 9 ** 9 > 0", "does not have"),
        ("args.n is 5", "write `==`"),
        ("amount > 1", "no variable"),
        ("result.ok", "no variable"),
        ("vars.limt > 1", "did you mean `limit`"),
        ("args.a && args.b", "write `and`"),
        ("args.a; args.b", "not valid Python"),
        ("not " * 200 + "args.a", "nested"),
    ],
)
def test_is_refused_at_load(guard_for, expression, words):
    with pytest.raises(PolicyError, match=words):
        guard_for(expression)


def test_threads_do_not_see_each_others_values(guard_for):
    guard = guard_for("all(n == args.n for n in args.l) and args.n % 2 == 1")
    with ThreadPoolExecutor(8) as pool:
        effects = list(pool.map(lambda n: guard.before_tool("t", {"n": n, "l": [n] * 200}).effect, range(100)))
    assert effects == ["allow", "deny"] * 50
