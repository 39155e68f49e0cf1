"""Generated expressions give the same value here and in Google's C++ runtime, or an error in both."""

import random
import sys

import pytest

from guardrails import cel
from support.cel_values import typed

if sys.version_info >= (3, 15):
    pytest.skip("cel-expr-python has no build for this version of Python", allow_module_level=True)

from cel_expr_python import cel as google
from cel_expr_python.ext import ext_bindings, ext_math, ext_optional, ext_strings

VARIABLES = {
    "i": 7,
    "big": 2**63 - 1,
    "d": 2.5,
    "s": "banana",
    "b": True,
    "l": [3, 1, 2],
    "m": {"a": 1, "b": 2, "z": 0},
}
LEAVES = {
    "int": ["0", "1", "-1", "3", "i", "big", "m.a", "m.nope", "(-9223372036854775807 - 1)"],
    "uint": ["0u", "2u", "18446744073709551615u"],
    "double": ["0.0", "1.5", "-2.0", "d", "1e300", "double('NaN')"],
    "string": ["''", "'a'", "'an'", "s", "'12'", "'B '"],
    "bool": ["true", "false", "b", "has(m.a)", "has(m.nope)"],
    "list": ["[]", "l", "[0, 1]"],
}
FORMS = {
    "int": [
        *(f"({{int}} {operator} {{int}})" for operator in "+-*/%"),
        *("(-({int}))", "size({string})", "size({list})", "{list}[{int}]", "m[{string}]", "int({double})"),
        *(
            "int({string})",
            "int({uint})",
            "math.abs({int})",
            "math.greatest({int}, {int})",
            "m[?{string}].orValue({int})",
        ),
        *("cel.bind(v, {int}, v * v)", "m.?nope.orValue({int})", "math.bitXor({int}, {int})"),
    ],
    "uint": [*(f"({{uint}} {operator} {{uint}})" for operator in "+-*/%"), "uint({int})"],
    "double": [
        *(f"({{double}} {operator} {{double}})" for operator in "+-*/"),
        "double({int})",
        "math.floor({double})",
    ],
    "string": [
        "({string} + {string})",
        "string({int})",
        "{string}.upperAscii()",
        "{string}.lowerAscii()",
        "{string}.trim()",
    ],
    "bool": [
        *(
            f"({{{kind}}} {operator} {{{kind}}})"
            for operator in ("<", "<=", ">", ">=", "==", "!=")
            for kind in ("int", "double", "string", "uint")
        ),
        *["({bool} && {bool})", "({bool} || {bool})", "!({bool})"] * 4,
        *("({int} in {list})", "({string} in m)", "({list} == {list})", "({any} == {any})", "(dyn({int}) < {double})"),
        *("{string}.contains({string})", "{string}.startsWith({string})", "{string}.matches('^b.*a$')"),
        *("{list}.all(x, 6 / x > {int})", "{list}.exists(x, x == {int} && {bool})", "{list}.exists_one(x, x > {int})"),
    ],
    "list": ["[{int}, {int}]", "({list} + {list})", "{list}.map(x, x * {int})", "{list}.filter(x, x > {int})"],
}


def generate(rng, kind, depth):
    if kind == "any" or rng.random() < 0.03:
        return f"dyn({generate(rng, rng.choice(list(LEAVES)), depth - 1)})"
    if depth <= 0 or rng.random() < 0.15:
        return rng.choice(LEAVES[kind])
    form = rng.choice([*FORMS[kind], f"({{bool}} ? {{{kind}}} : {{{kind}}})"])

    class Holes(dict):
        def __missing__(self, wanted):
            return generate(rng, wanted, depth - 1)

    return form.format_map(Holes())


def ours(source):
    try:
        value = cel.compile(source).evaluate(VARIABLES)
    except cel.CelError:
        return "error"
    return typed(without_uints(value))


def without_uints(value):
    """Google's binding gives a uint as a plain int."""
    if isinstance(value, list):
        return [without_uints(item) for item in value]
    return int(value) if isinstance(value, cel.UInt) else value


@pytest.fixture(scope="module")
def theirs():
    extensions = [ext_bindings.ExtBindings(), ext_math.ExtMath(), ext_optional.ExtOptional(), ext_strings.ExtStrings()]
    environment = google.NewEnv(variables=dict.fromkeys(VARIABLES, google.Type.DYN), extensions=extensions)

    def evaluate(source):
        result = environment.compile(source, disable_check=True).eval(data=VARIABLES)
        return "error" if result.type() == google.Type.ERROR else typed(result.plain_value())

    return evaluate


@pytest.mark.parametrize("seed", range(4))
def test_generated_expressions_agree(seed, theirs):
    rng = random.Random(seed)
    sources = [generate(rng, rng.choice(list(FORMS)), 3) for _ in range(400)]
    results = {source: (ours(source), theirs(source)) for source in sources}
    assert {source: pair for source, pair in results.items() if pair[0] != pair[1]} == {}
    assert 0.1 < sum(pair[0] == "error" for pair in results.values()) / len(results) < 0.7
