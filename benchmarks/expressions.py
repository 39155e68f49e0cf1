"""`guardrails.cel` against Google's C++ runtime and cel-python, each with its expression compiled beforehand."""

from statistics import geometric_mean

import celpy
from cel_expr_python import cel as google
from cel_expr_python.ext import ext_bindings, ext_math, ext_optional, ext_strings

from benchmarks.harness import duration, race, table
from guardrails import cel

VARIABLES = {
    "args": {
        "amount": 250,
        "price": 19.99,
        "path": "/srv/app/config.yaml",
        "region": "eu-west-1",
        "to": ["ann@example.com", "bob@example.com", "eve@example.org"],
        "items": [{"sku": f"A{n}", "quantity": n} for n in range(10)],
        "due": "2030-01-31T09:00:00Z",
    },
    "user": {"id": "u1", "role": "support", "groups": ["staff", "eu"], "limits": {"support": 500}},
}
EXPRESSIONS = [
    "args.amount > 100",
    "args.amount > 100 && user.role != 'admin'",
    "args.amount * 2 + 10 <= 1000 || user.role == 'admin'",
    "args.price * 1.2 > 20.0",
    "args.region in ['us-east-1', 'eu-west-1', 'eu-north-1']",
    "'staff' in user.groups",
    "has(args.note) ? args.note : 'none'",
    "args.?note.orValue('') == ''",
    "args.amount > user.limits[user.role]",
    "size(args.to) > 2",
    "args.path.startsWith('/srv/') && !args.path.contains('..')",
    "args.path.matches('^/srv/[a-z]+/.*[.]ya?ml$')",
    "args.region.upperAscii() + '/' + user.id",
    "args.path.split('/')[2] == 'app'",
    "args.to.exists(a, !a.endsWith('@example.com'))",
    "args.items.all(i, i.quantity < 100)",
    "args.items.filter(i, i.quantity > 5).map(i, i.sku)",
    "args.to.exists_one(a, a.startsWith('e'))",
    "int(args.price) + args.amount",
    "string(args.amount)",
    "timestamp(args.due) > timestamp('2029-01-01T00:00:00Z') + duration('24h')",
    "math.greatest(args.amount, 300)",
    "cel.bind(n, args.amount / 10, n > 5 && n < 50)",
    "{'id': user.id, 'amount': args.amount}",
]


def contenders(source):
    program = cel.compile(source)
    extensions = [ext_bindings.ExtBindings(), ext_math.ExtMath(), ext_optional.ExtOptional(), ext_strings.ExtStrings()]
    used = {name: value for name, value in VARIABLES.items() if name in source}
    compiled = google.NewEnv(variables=dict.fromkeys(used, google.Type.DYN), extensions=extensions).compile(source)
    found = {"ours": lambda: program.evaluate(used), "google": lambda: compiled.eval(data=used).plain_value()}
    assert found["ours"]() == found["google"](), source
    converted = {name: celpy.json_to_cel(value) for name, value in used.items()}
    for runner in (celpy.InterpretedRunner, celpy.CompiledRunner):
        try:
            celpy.CELParser.CEL_PARSER = None  # the parser is shared, and each runner needs its own kind of tree
            environment = celpy.Environment(runner_class=runner)
            evaluate = environment.program(environment.compile(source)).evaluate
            evaluate(converted)
        except Exception:  # cel-python lacks the extensions
            continue
        found[runner] = lambda evaluate=evaluate: evaluate(converted)
    return found


def main():
    rows, ratios = [], []
    for source in EXPRESSIONS:
        times = race(contenders(source), rounds=15, round_seconds=0.005)
        ours, theirs = times.pop("ours"), times.pop("google")
        ratios.append(theirs / ours)
        python = duration(min(times.values())) if times else "cannot run it"
        rows.append(
            [f"`{source.replace('|', chr(92) + '|')}`", duration(ours), duration(theirs), f"{ratios[-1]:.1f}x", python]
        )
    rows.append(
        [
            "Geometric mean (target 4x), and the least (target 1x)",
            "",
            "",
            f"{geometric_mean(ratios):.1f}x, {min(ratios):.1f}x",
            "",
        ]
    )
    table("CEL expressions", ["Expression", "Ours", "cel-expr-python", "Faster by", "cel-python"], rows)


if __name__ == "__main__":
    main()
