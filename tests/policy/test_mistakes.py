"""A mistake in a policy stops the load, with its place and advice."""

import random
import sys

import pytest

from guardrails import Guard, PolicyError
from support.shared import ROOT


def rule(*lines, effect="deny"):
    return "\n".join(["rules:", "  - id: r", *(f"    {line}" for line in (*lines, f"effect: {effect}"))]) + "\n"


def problems(load, text, **options):
    with pytest.raises(PolicyError) as caught:
        load(text, **options)
    return caught.value.problems


def underlined(problem):
    return problem.source_line[problem.column - 1 :][: problem.width]


STATE = "name: p\nstate:\n  n:\n    {}\n"


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        (rule("when: ! args.ok"), "! args.ok", "(! args.ok)"),
        (rule("when: !has(args.x)"), "!has(args.x)", "tag"),
        (rule("when: !!str true"), "!!str true", "tag"),
        (rule("when:"), "when", "empty"),
        (rule("when: ''"), "when", "empty"),
        (rule("tool:"), "tool", "empty"),
        (rule("tool: []"), "[]", "empty"),
        (rule("tool: a, b"), "a, b", "[a, b]"),
        (rule("tool: a|b"), "a|b", "[a, b]"),
        (rule("tool: delete_.*"), "delete_.*", "glob"),
        (rule("tool: \u201crefund\u201d"), "\u201crefund\u201d", "curly"),
        (rule("tool: ${vars.nope}"), "${vars.nope}", "no var"),
        ("vars: {t: []}\n" + rule("tool: ${vars.t}"), "tool", "never apply"),
        (rule("when: >", "  args.a // first", "  && args.b"), "//", "write `|`"),
        (rule("when: args.a // first", "  && args.b"), "//", "write `|`"),
        (rule("when: args.a ? true : false"), ":", "quotes"),
        (rule("when: [args.a]"), "[args.a]", "quotes"),
        (rule("when: args.a", "when: args.b"), "when", "twice"),
        (rule("whn: args.a"), "whn", "`when`?"),
        (rule(effect="Deny"), "Deny", "`deny`?"),
        (rule("hook: before-tool"), "before-tool", "`before_tool`?"),
        (rule("when: amount > 1"), "amount", "no variable"),
        (rule("when: result.ok"), "result", "no variable"),
        (rule("when: tool == 'a'"), "tool == 'a'", "map"),
        (rule("when: tool.nam == 'a'"), "tool.nam", "`name`?"),
        (rule("when: args.a == True"), "True", "`true`?"),
        (rule("when: len(args.a) > 1"), "len(args.a)", "`size`?"),
        (rule("when: args.a.startswith('x')"), "args.a.startswith('x')", "`startsWith`?"),
        (rule("when: size(args)"), "size(args)", "expected bool"),
        (rule("when: args.?a == 1"), "args.?a == 1", "orValue"),
        (rule("when: args.a.matches('(')"), "'('", "RE2"),
        (rule("when: now - now > duration('1d')"), "'1d'", "units"),
        (rule("when: size(sensitive(args, ['cards'])) > 0"), "['cards']", "card"),
        (rule("when: shell(args.c).comands == []"), "shell(args.c).comands", "`commands`?"),
        (rule("when: |", "  args.a &&", "    vars.x"), "vars.x", "has no `x`"),
        (rule('when: "args.a == \\"x\\" && nope"'), "nope", "no variable"),
        (rule("when: state.n > 1"), "state.n", "has no `n`"),
        (rule("when: defs"), "defs", "not a value"),
        (rule("when: args.a", "when_python: args.a"), "when_python", "not both"),
        (rule("reason: over ${args.a"), "${", "not closed"),
        (rule("reason: over ${limit}"), "limit", "no variable"),
        (rule("hook: after_model", "tool: a"), "tool", "has no tool"),
        (rule("hook: after_tool", effect="ask"), "effect", "only at `before_tool`"),
        (rule("hook: after_tool", effect="allow"), "effect", "only at `before_tool`"),
        (rule(effect="rewrite"), "effect", "needs `set`"),
        (rule("set: {args.a: 1}"), "set", "effect: rewrite"),
        (rule("respond: x", effect="ask"), "respond", "effect: deny"),
        (rule("respond:"), "respond", "empty"),
        (rule("respond: x", "set: {args.a: 1}", effect="rewrite"), "respond", "in place of"),
        (rule("set: {result: 1}", effect="rewrite"), "result", "cannot change"),
        (rule("set: {limit: 1}", effect="rewrite"), "limit", "`args.limit`?"),
        (rule("set: {args.mode: safe}", effect="rewrite"), "safe", "values are CEL"),
        (rule("set: {args.a + 1: 1}", effect="rewrite"), "args.a + 1", "not a path"),
        (rule("hook: after_agent", "set: {text: 1}", effect="rewrite"), "1", "is string"),
        (rule("remove: args", effect="rewrite"), "args", "cannot be removed"),
        (rule() + rule().removeprefix("rules:\n"), "r", "also used on line 2"),
        ("defs: {a: defs.b, b: defs.a}\n" + rule("when: defs.a"), "a", "depends on itself"),
        ("defs: {a: result.ok}\n" + rule("when: defs.a"), "result", "no variable"),
        ("defs: {unused: nope}\n" + rule(), "nope", "no variable"),
        ("version: 2\n" + rule(), "2", "`1`"),
        ('version: "1"\n' + rule(), '"1"', "no quotes"),
        ("```yaml\n" + rule() + "```\n", "```", "Markdown"),
        ("name:\u00a0p\n" + rule(), "\u00a0", "no-break"),
        ("default: no\n", "no", "`deny`"),
        ("rules:\n", "rules", "empty"),
        ("name: only\n", "name: only", "no `rules`"),
        ("- id: r\n", "- id: r", "must be a map"),
        ("rules:\n\t- id: r\n", "\t", "tabs"),
        (rule() + "---\n" + rule(), "rules:", "one document"),
        ("vars: {<<: {a: 1}}\n" + rule(), "<<", "merge"),
        ("include: [pack:shel]\n", "pack:shel", "no pack"),
        ("include: [nope.yaml]\n", "nope.yaml", "no file"),
        ("state: {n: {type: count, from: {tool: a}}}\n", "state", "needs a `name`"),
        (STATE.format("{type: sum, from: {tool: a}}"), "{tool: a}", "needs a `value`"),
        (STATE.format("{type: count, from: {value: 2}}"), "value", "type: sum"),
        (STATE.format("{type: count, window: 24, from: {tool: a}}"), "24", "`24h`"),
        (STATE.format("{type: count, window: 1M, from: {tool: a}}"), "1M", "minutes or months"),
        (STATE.format("{type: count, per: state.n, from: {tool: a}}"), "per", "depends on itself"),
        (STATE.format("{type: count, from: {tol: a}}"), "tol", "`tool`?"),
    ],
)
def test_a_mistake_is_reported_with_its_location(load, text, marked, words):
    (problem,) = problems(load, text)
    assert words in f"{problem.message} {problem.help}"
    assert underlined(problem) == marked


def test_every_problem_is_reported_as_a_compiler_would(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = """
        vars: {limit: 1}
        rules:
          - {id: a, effect: denny}
          - id: b
            when: args.amount > vars.limt
            effect: deny
        """
    assert "\n\n".join(map(str, problems(load, text))) == (
        "policy.yaml:3:21: error: `effect` cannot be `denny`\n"
        "  3 |   - {id: a, effect: denny}\n"
        "    |                     ^^^^^\n"
        "    = help: did you mean `deny`?\n\n"
        "policy.yaml:5:25: error: `vars` has no `limt`\n"
        "  5 |     when: args.amount > vars.limt\n"
        "    |                         ^^^^^^^^^\n"
        "    = help: did you mean `limit`?"
    )


def test_a_message_contains_no_terminal_escapes(load):
    (problem,) = problems(load, rule('"\\e[2Jkey": 1'))
    assert "\x1b" not in str(problem)


def test_a_failed_load_leaves_no_files(load, home):
    problems(load, rule("when: nope"))
    assert not home.exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("vars:\n  a0: &a0 [x, x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "values"),
        ("vars:\n  a0: &a0 [x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)), "nested"),
        ("vars: {a: " + "[" * 5000 + "]" * 5000 + "}", "nest"),
        ("vars: {a: &a [*a]}", "no anchor"),
        (
            "defs:\n  d0: 'true'\n"
            + "".join(f"  d{n + 1}: defs.d{n}\n" for n in range(2000))
            + rule("when: defs.d2000"),
            "deep",
        ),
        ("#" * (17 << 20), "larger than"),
        ("# nothing\n", "empty"),
    ],
    ids=range(7),
)
def test_limits(load, text, words):
    assert words in problems(load, text)[0].message


def test_a_file_that_is_not_unicode_says_so(tmp_path):
    (tmp_path / "p.yaml").write_bytes(rule("reason: café").encode("cp1252"))
    with pytest.raises(PolicyError, match="line 3 is not valid UTF-8"):
        Guard.load(tmp_path / "p.yaml")


def test_a_damaged_policy_loads_or_gives_a_policy_error(tmp_path):
    rng, outcomes = random.Random(2), set()
    samples = [path.read_text("utf-8") for path in sorted((ROOT / "policies" / "examples").glob("*.yaml"))]
    samples = [text for text in samples if "rules:" in text] + [(ROOT / "policies" / "support.yaml").read_text("utf-8")]
    pieces = [*":-[]{},!&*|>'\"#?\n\t ", "null", "${", "1", "\ufeff", "\x85", "set", "from", "[]", "{}", "\n  "]
    for _ in range(400):
        text = rng.choice(samples)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 1, 8]) :]
        (tmp_path / "p.yaml").write_text(text, "utf-8")
        try:
            Guard.load(tmp_path / "p.yaml", audit=None, state="memory")
            outcomes.add("loaded")
        except PolicyError as error:
            outcomes.add("refused" if str(error) else "silent")
    assert outcomes == {"loaded", "refused"}


@pytest.mark.parametrize("key", ["when", "when_python"])
def test_a_function_whose_extra_is_missing_stops_the_load(load, monkeypatch, key):
    monkeypatch.delitem(sys.modules, "guardrails.functions.sql", raising=False)
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    assert 'pip install ".[sql]"' in problems(load, rule(f"{key}: sql(args.q).readOnly"))[0].message
