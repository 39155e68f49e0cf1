"""Verdicts on generated policies and their mutations, checked against a real guard on many events."""

import copy
import json
import math
import os
import random
import re
import time
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from fnmatch import fnmatchcase

import pytest

from guardrails import Guard, cel
from guardrails.authoring.diff.compare import compare
from guardrails.authoring.diff.fingerprints import Fingerprints
from guardrails.authoring.diff.smt import patterns
from guardrails.authoring.diff.smt.outcomes import Model
from guardrails.authoring.diff.smt.values import Values
from guardrails.authoring.diff.versions import Scenario, Version
from guardrails.authoring.sandbox import Sandbox
from guardrails.engine.tools.schemas import schemas_by_name
from guardrails.events import STRENGTH
from guardrails.policy.loader import load_policies
from guardrails.policy.problems import PolicyError

SEEDS = range(int(os.environ.get("DIFF_FIRST_SEED", 0)), int(os.environ.get("DIFF_LAST_SEED", 2)))
NUMBERS = [0, 1, -1, 2, 5, 6, 10, 11, 2.5, 5.0, 5.5, 0.1, 2**53 + 1, 2.0**53, 2**63 - 1, -(2**63), 10**400, 1e308]
NUMBERS += [5e-324, -0.0, math.nan, math.inf, -math.inf, Decimal("5.00000000000000000001")]
STRINGS = ["", "a", "A", "ab", "ba", "b", "abc", "a\n", " a", "5", "a\u0301", "\u212a"]
ODD = [None, True, False, [], {}, {"n": 6}, {"n": None}, ["a"], ["a", "b"], [1, 6], [None], ["a", 6], [["a"]], {"a": 1}]
PROPERTIES = {
    "n": {"type": "integer", "minimum": 0},
    "m": {"type": "number", "default": None},
    "s": {"type": "string", "maxLength": 2},
    "l": {"type": "array", "items": {"enum": ["a", "b", 6]}},
    "o": {},
}
TOOLS = [{"name": name, "parameters": {"properties": PROPERTIES, "required": ["n"]}} for name in ("pay", "put", "get")]
GRAMMAR = {
    "B": [
        *["N CMP N", "N CMP K", "N CMP K", "S EQ T", "S.METHOD(T)", "S.matches(RE)", "S.glob(GLOB)", "A EQ A"],
        *["(B && B)", "(B || B)", "!(B)", "(B ? B : B)", "has(args.FIELD)", "has(args.o.n)", "A in L", "T in args"],
        *["L.LOOP(x, X)", "L.LOOP(x, X)", "size(L) CMP K", "type(A) EQ string", "args.?o.?n.hasValue()", "args.o"],
        *[
            "T in args.o",
            "args.s.upperAscii().METHOD(T)",
            "S in {'a': 1, 'b': 2}",
            "S CMP T",
            "state.calls CMP K",
            "tool.name EQ 'pay'",
        ],
    ],
    "X": ["x EQ T", "x CMP K", "x.METHOD(T)", "x in L", "(x EQ T || B)"],
    "N": [
        "args.n",
        "args.n",
        "args.m",
        "args.?m.orValue(K)",
        "(N OP K)",
        "size(S)",
        "args.o.n",
        "-args.n",
        "int(args.m)",
    ],
    "S": [
        "args.s",
        "args.s",
        "args.?s.orValue(T)",
        "args.s.lowerAscii()",
        "(args.s + T)",
        "args.l[0]",
        "args.s.trim()",
    ],
    "L": [
        "args.l",
        "args.l",
        "[T, T]",
        "[K, K]",
        "args.?l.orValue([])",
        "args.l.filter(x, X)",
        "(args.l + [T])",
        "args.o",
    ],
    "A": ["args.n", "args.s", "args.o", "args.?o.orValue(null)", "dyn(null)", "dyn(T)", "dyn(K)"],
    "K": ["0", "1", "2", "5", "10", "2.5", "5.0"],
    "T": ["'a'", "'b'", "'ab'", "'A'", "''"],
    "RE": ["'a'", "'^a'", "'^a$'", "'(?i)a+b?$'", "'^[^b]*$'", "'^a|b$'", r"r'\\ba'"],
    "GLOB": ["'a*'", "'*'", "['?', 'ab']", "['?']", "'[!a]*'"],
    "CMP": ["<", "<=", ">", ">="],
    "EQ": ["==", "!="],
    "OP": ["+", "-", "*", "/", "%"],
    "METHOD": ["contains", "startsWith", "endsWith"],
    "LOOP": ["all", "exists", "exists", "exists_one"],
    "FIELD": list(PROPERTIES),
    "tool": ["pay", ["pay", "put"], "p*", "*"],
    "effect": ["deny", "deny", "ask", "allow", "rewrite"],
    "mode": ["enforce"] * 5 + ["shadow"],
}
GRAMMAR["L"] += ["args.l.map(x, [x, T]).flatten()", "args.l.flatten()", "args.l.map(x, X, x)", "[A]", "[?args.?s]"]
GRAMMAR["B"] += ["N EQ N", "N in L", "A in args.o", "args.?o.or(args.?s).hasValue()", "args.l[?0].hasValue()", "L EQ L"]
GRAMMAR["B"] += ["cel.bind(x, A, X)", "type(N) EQ int", "A CMP A", "A in {'a': null}", "args.m EQ null", "!has(args.m)"]
GRAMMAR["N"] += ["(N OP N)", "args.s.indexOf(T)", "double(args.n)", "size(args.o)", "(B ? N : N)", "args.l[K]"]
GRAMMAR["S"] += ["args.o[T]", "string(args.n)", "args.o.?a.orValue(T)", "{'a': S}.a", "args[S]"]
GRAMMAR["A"] += ["args.l", "args.m", "args.?o", "args.l[0]"]
GRAMMAR["K"] += ["-1", "0.1", "9007199254740992.0", "9223372036854775807", "1e308"]


def grow(chance, symbol, depth=0):
    """A derivation: the symbol, followed by text and further derivations."""
    choices = [each for each in GRAMMAR[symbol] if depth < 3 or not re.search(r"\b[BNXL]\b", each)]
    parts = re.split(r"(?<!')\b([A-Z]+)\b(?!')", chance.choice(choices))
    return [symbol, *(grow(chance, part, depth + 1) if at % 2 else part for at, part in enumerate(parts))]


def text_of(tree):
    return "".join(part if isinstance(part, str) else text_of(part) for part in tree[1:])


def subtrees(tree):
    return [tree, *(each for part in tree[1:] if isinstance(part, list) for each in subtrees(part))]


def new_rule(chance):
    return {key: chance.choice(GRAMMAR[key]) for key in ("tool", "effect", "mode")} | {"when": grow(chance, "B", 1)}


def mutated(chance, policy):
    policy = copy.deepcopy(policy)
    rule, kind = chance.choice(policy["rules"]), chance.random()
    if kind < 0.6:
        part = chance.choice(subtrees(rule["when"]))
        part[:] = grow(chance, part[0], 2)
    elif kind < 0.75:
        key = chance.choice(["tool", "effect", "mode"])
        rule[key] = chance.choice(GRAMMAR[key])
    elif kind < 0.95:
        policy["rules"].insert(chance.randrange(3), new_rule(chance))
    else:
        policy["default"] = chance.choice(["allow", "ask", "deny"])
    return policy


def written(policy):
    rules = [rule | {"id": f"r{at}", "when": text_of(rule["when"])} for at, rule in enumerate(policy["rules"])]
    rules = [rule | ({"set": {"args.n": "5"}} if rule["effect"] == "rewrite" else {}) for rule in rules]
    state = {"calls": {"type": "count", "from": {"hook": "before_agent"}}}
    return json.dumps(policy | {"name": "p", "state": state, "rules": rules})


def random_args(chance):
    usual = {"n": NUMBERS, "m": NUMBERS, "s": STRINGS, "l": [each for each in ODD if isinstance(each, list)], "o": ODD}
    pools = {name: pool if chance.random() < 0.85 else NUMBERS + STRINGS + ODD for name, pool in usual.items()}
    return {name: chance.choice(pool) for name, pool in pools.items() if chance.random() < 0.85}


def decide(guard, tool, args, calls):
    if guard.state.value("p/calls", f"s{calls}") < calls:
        for _ in range(calls):
            guard.before_agent("", session=f"s{calls}")
    return guard.before_tool(tool, args, session=f"s{calls}")


def is_weaker(old, new):
    lost_rewrite = old.effect == new.effect != "deny" and old.changed and old.args["n"] != new.args.get("n")
    return STRENGTH[new.effect] < STRENGTH[old.effect] or bool(lost_rewrite)


@pytest.mark.filterwarnings("ignore::guardrails.policy.problems.PolicyWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_agree_with_the_engine(seed, write):
    chance, verdicts = random.Random(seed), Counter()
    while verdicts.total() < 25:
        old = {
            "default": chance.choice(["allow"] * 3 + ["ask", "deny"]),
            "rules": [new_rule(chance) for _ in range(chance.randint(1, 3))],
        }
        texts = [written(old), written(mutated(chance, old))][:: chance.choice([1, -1])]
        files = [write(text, f"{at}.yaml") for at, text in enumerate(texts)]
        tools = TOOLS if chance.random() < 0.25 else None
        try:
            guards = [Guard.load(file, tools=tools, state="memory", audit=None) for file in files]
        except PolicyError:
            continue
        comparison = compare(*(load_policies([file]) for file in files), tools and schemas_by_name(tools), timeout=3)
        verdicts[verdict := comparison.verdict] += 1
        for finding in comparison.of("looser"):
            trial = finding.example.trial
            if trial.hook == "before_agent":  # the tracker's source, which fails without a session
                assert is_weaker(*(guard.before_agent("", session=trial.event["session"]) for guard in guards)), texts
                continue
            event = trial.tool, trial.event["args"], sum(trial.state.values())
            assert is_weaker(*(decide(guard, *event) for guard in guards)), (texts, event)
        for _ in range(400 if verdict in ("same", "stricter") else 0):
            event = chance.choice(["pay", "put", "get"]), random_args(chance), chance.choice([0, 1, 2, 5, 11])
            before, after = (decide(guard, *event) for guard in guards)
            assert not is_weaker(before, after), (texts, event)
            assert verdict == "stricter" or not is_weaker(after, before), (texts, event)
    assert verdicts["unknown"] <= 6, verdicts


@pytest.mark.filterwarnings("ignore::guardrails.policy.problems.PolicyWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_conditions_that_differ_on_few_events_are_never_proved_alike(seed, write):
    """Those pairs are where a mistake in the translation would show, and random pairs are rarely among them."""
    chance, denied = random.Random(seed), {}
    tools = TOOLS if seed % 2 else None
    events = [random_args(chance) for _ in range(300)]
    while len(denied) < 120:
        tree = grow(chance, "B", 2)
        for _ in range(4):
            rule = {"id": "r", "tool": "pay", "when": text_of(tree), "effect": "deny"}
            with suppress(PolicyError):
                policies = load_policies([write(json.dumps({"name": "p", "rules": [rule]}))])
                version = Version(policies, tools and schemas_by_name(tools), Fingerprints())
                guard = Sandbox(version.index, 0)
                denied[rule["when"]] = version, {at for at, a in enumerate(events) if guard.before_tool("pay", a).rules}
            part = chance.choice(subtrees(tree))
            part[:] = grow(chance, part[0], 2)
    lost = {(old, new): denied[old][1] - denied[new][1] for old in denied for new in denied}
    pairs = sorted(filter(lost.get, lost), key=lambda pair: (len(denied[pair[0]][1] ^ denied[pair[1]][1]), pair))
    for old, new in pairs[:60]:
        prints = Fingerprints()
        versions = [Version(denied[when][0].policies, denied[when][0].schemas, prints) for when in (old, new)]
        scenario = Scenario(*versions, "before_tool", "pay")
        model = Model(scenario, set(map(scenario.key, scenario.changed)), False, time.monotonic() + 60)
        is_looser = model.is_weaker(model.outcome(0), model.outcome(1))
        assert model.smt.is_possible(is_looser, model.assumptions()) is not False, (
            old,
            new,
            events[min(lost[old, new])],
        )


def pinned(smt, term, value):
    """Formulas that say that the term is this value."""
    if not isinstance(value, list | dict):
        known = smt.constant(float(value) if isinstance(value, Decimal) else value)
        return [smt.call("is.nan", term) if value != value else smt.equal(term, known.term)]
    facts = [smt.call(f"is.{'list' if isinstance(value, list) else 'map'}", term)]
    facts += [smt.equal(smt.call("length", term), len(value)), smt.negate(smt.call("has_other_keys", term))]
    facts += [fact for at, item in enumerate(value) for fact in pinned(smt, smt.call("item", term, at), item)]
    for key in [*PROPERTIES, "a", "b", "ab", "A", ""] if isinstance(value, dict) else ():
        facts.append(smt.equal(smt.call("has_key", term, key), key in value))
        facts += pinned(smt, smt.call("field", term, key), value[key]) if key in value else []
    return facts


@pytest.mark.parametrize("seed", SEEDS)
def test_a_proof_never_rules_out_what_a_condition_really_gives(seed, write):
    chance, checked = random.Random(seed), 0
    while checked < 120:
        when = text_of(grow(chance, "B", 1))
        try:
            guard = Guard.load(
                file := write(json.dumps({"rules": [{"id": "r", "when": when, "effect": "deny"}]})), audit=None
            )
        except PolicyError:
            continue
        version = Version(load_policies([file]), None, Fingerprints())
        model = Model(Scenario(version, version, "before_tool", "pay"), (), False, time.monotonic() + 5)
        condition = model.condition(version.triggers[0], model.translator())
        for _ in range(4):
            args = {name: value for name, value in random_args(chance).items() if not isinstance(value, Decimal)}
            decision, smt = guard.before_tool("pay", args), model.smt
            gives = (
                model.failures[0] if decision.failures else smt.test(condition, str(decision.effect == "deny").lower())
            )
            assert smt.is_possible(gives, *pinned(smt, model.event["args"].term, args)) is not False, (when, args)
            checked += 1


TEXTS = [
    "",
    "a",
    "ab",
    "abab",
    "b",
    "K",
    "\u212a",
    "a\n",
    "\n",
    "\x0b",
    "1",
    "\u0663",
    "é",
    "?",
    "\ud800",
    "]",
    "!",
    "a.b",
]
REGEXES = [
    "",
    "a",
    "^a$",
    "^(ab)+$",
    "(^|b)a",
    "^a|b$",
    "(?i)k",
    "(?i)[^k]",
    r"\s",
    r"^\S$",
    r"\d",
    r"[\W]",
    "^.$",
    "(?s)^.$",
]
REGEXES += [r"\?", "^[^?]$", "^a{1,2}b{2,}", "^(a|ab)($|\n)", "(?i:A)b", "^$", r"\Aa", "^(^a|b)b", r"(?i)\W", "a*?b"]


@pytest.mark.parametrize("pattern", REGEXES)
def test_regular_expressions_match_as_in_re2(pattern):
    smt = Values(True, time.monotonic() + 10)
    language = patterns.regex(smt, pattern)
    for text in TEXTS if language is not None else ():
        expected = cel.compile("text.matches(pattern)").evaluate({"text": text, "pattern": pattern})
        assert smt.is_possible(smt.make("STRING_IN_REGEXP", text, language)) is expected, text
    assert (language is None) == (pattern == "^(^a|b)b")


@pytest.mark.parametrize("pattern", [r"\ba", "[[:alpha:]]", r"\pL", "a{,2}", "(?m)^a", "(?i)é", "a{1000}", "a^b"])
def test_other_regular_expressions_are_left_unknown(pattern):
    assert patterns.regex(Values(True, time.monotonic() + 10), pattern) is None


@pytest.mark.parametrize(
    "pattern", ["", "*", "a*", "?", "*b", "[ab]", "[!a]*", "[]]", "[!]", "[", "a.b", "[b-a]", "[a-c]?"]
)
def test_globs_match_as_in_the_engine(pattern):
    smt = Values(True, time.monotonic() + 10)
    for text in [*TEXTS, "[", "[!]"]:
        found = smt.is_possible(smt.make("STRING_IN_REGEXP", text, patterns.glob(smt, pattern)))
        assert found is fnmatchcase(text, pattern), text
