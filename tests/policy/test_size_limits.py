"""Small files that expand to a great deal, and large ones with many mistakes."""

import pytest

from guardrails import PolicyError, cel
from guardrails.cel.library import regex
from guardrails.policy.source import includes, yaml_reader

RULES = "rules: [{id: r, when: args.a > 1, effect: deny}]\n"


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(yaml_reader, "MAX_VALUES", 5000)
    monkeypatch.setattr(includes, "MAX_INCLUDED_SIZE", 100_000)


@pytest.mark.parametrize("text", ["vars: {x: " + ("[" + "1," * 3000) * 2, "---\n" * 6000], ids=["open", "documents"])
def test_values_are_counted_across_open_lists_and_documents(load, text):
    with pytest.raises(PolicyError, match="more than 5,000 values"):
        load(RULES + text)


@pytest.mark.parametrize(
    ("default", "passed", "message"),
    [
        ("[a]", "['${vars.x}', '${vars.x}']", "add up to more than"),
        ("a", "'${vars.x}${vars.x}'", "add up to more than"),
        ("{}", "{a: '${vars.x}', b: '${vars.x}'}", "add up to more than"),
        ("{}", "{a: [[[[[[[['${vars.x}']]]]]]]]}", "nested more than 64 levels"),
    ],
)
def test_a_var_that_grows_with_each_include_is_refused(load, write, default, passed, message):
    for n in range(20):
        write(f"vars: {{x: {default}}}\ninclude: [{{use: f{n + 1}.yaml, with: {{x: {passed}}}}}]", f"f{n}.yaml")
    write(f"vars: {{x: {default}}}\n{RULES}", "f20.yaml")
    with pytest.raises(PolicyError, match=message):
        load("include: [f0.yaml]")


def test_a_file_counts_again_under_each_name(load, write):
    write(f"vars: {{x: {'a' * 30_000}}}\n{RULES}", "big.yaml")
    names = [f"{{use: big.yaml, as: n{n}}}" for n in range(4)]
    assert len(load(f"include: [{', '.join(names[:3])}]").before_tool("t", {"a": 2}).rules) == 3
    with pytest.raises(PolicyError, match="add up to more than"):
        load(f"include: [{', '.join(names)}]")


def test_mistakes_on_one_long_line_share_it(load):
    with pytest.raises(PolicyError) as raised:
        load("vars: {" + "a: 1, " * 100 + "}")
    assert len({id(problem.source_line) for problem in raised.value.problems}) == 1


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("placeholders: {kinds: email, reveal: [a]}", "`reveal` maps tools to their arguments"),
        ("vars: {x: [1]}\nplaceholders: {kinds: email, ttl: '${vars.x}'}", "is not a length of time"),
        ("name: p\nstate: {c: {type: count, window: 999999999999w, from: {tool: t}}}", "a window must be"),
    ],
)
def test_an_impossible_setting_is_one_clear_mistake(load, policy, message):
    with pytest.raises(PolicyError, match=message) as raised:
        load(policy)
    assert len(raised.value.problems) == 1


def test_constants_that_are_computed_at_load_share_one_budget():
    program = cel.compile("[" + "lists.range(20000), " * 20 + "x]")
    assert len([each for each in program._evaluate.__globals__.values() if type(each) is list]) == 1
    assert len(program.evaluate({"x": 0})) == 21


def test_a_pattern_too_large_for_a_set_still_matches():
    assert cel.compile(r"x.matches(r'\pL{300}')").evaluate({"x": "a" * 300}) is True


@pytest.mark.parametrize(
    "when",
    [
        "vars.patterns.exists(p, args.s.matches(p))",
        "vars.named.exists(each, args.s.find(each.pattern) != '')",
        "regex.replace(args.s, 'b+', '') == ''",
    ],
)
def test_a_policys_own_patterns_do_not_depend_on_the_cache(load, when):
    variables = "vars: {patterns: [a+, b+], named: [{pattern: a+}, {pattern: b+}]}"
    guard = load(f'{variables}\nrules: [{{id: r, effect: deny, when: "{when}"}}]')
    assert guard.before_tool("t", {"s": "c"}).effect == "allow"
    regex._compiled.cache_clear()
    regex._matchers.cache_clear()
    decision = guard.before_tool("t", {"s": "b"})
    assert (decision.effect, decision.failures, regex._compiled.cache_info().misses) == ("deny", (), 0)


def test_aliases_of_a_long_expression_count_by_its_length(load):
    when = " || ".join(f"args.a == {n}" for n in range(600))
    copies = "".join(f"- {{id: r{n}, effect: deny, when: *w}}\n" for n in range(12))
    with pytest.raises(PolicyError, match="more than 5,000 values"):
        load(f"rules:\n- {{id: r, effect: deny, when: &w '{when}'}}\n{copies}")
