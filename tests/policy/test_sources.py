"""Files, folders, includes and encodings."""

import pytest

from guardrails import Guard, PolicyError
from guardrails.durations import to_seconds

LIMIT = """
    vars: {limit: 100, tools: [refund]}
    rules:
      - {id: big, tool: "${vars.tools}", when: args.amount > vars.limit, effect: deny, reason: "plafond dépassé"}
    """
DENY = "rules: [{id: r, effect: deny}]"


def names(guard):
    return [rule.name for rule in guard._index.policies.rules]


def refund(guard, amount, tool="refund"):
    return guard.before_tool(tool, {"amount": amount})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_unicode_encoding_and_line_ending_loads_the_same(write, encoding, newline):
    path = write(LIMIT)
    digest = Guard.load(path)._index.policies.digest
    path.write_bytes(("---\n" + path.read_text("utf-8") + "\n---\n").replace("\n", newline).encode(encoding))
    guard = Guard.load(path)
    assert (refund(guard, 500).reason, guard._index.policies.digest) == ("plafond dépassé", digest)


def test_scalars_are_those_of_yaml_1_2(load):
    guard = load("""
        vars: {all: [NO, on, 010, 0x10, 1e3, 1_000, 12:30, 2025-01-01, ~, True]}
        rules: [{id: r, effect: deny, respond: "${vars.all}"}]
        """)
    assert guard.before_tool("t").response == ["NO", "on", 10, 16, 1e3, "1_000", "12:30", "2025-01-01", None, True]


@pytest.mark.parametrize("text", ["90m", "1h30m", "1.5h", "1 hour 30 minutes", "5400s", "90 MIN", " 1H, 30m "])
def test_durations_as_people_write_them(text):
    assert to_seconds(text) == 5400


def test_a_folder_gives_its_policies_by_path(write, tmp_path):
    for name in ("p/b.yml", "p/a/z.yaml", "p/C.YAML", "p/b_test.yaml", "p/.hidden.yaml", "p/.git/x.yaml", "p/x.txt"):
        write(DENY, name)
    assert names(Guard.load(tmp_path / "p")) == ["C/r", "z/r", "b/r"]


def test_no_policy_found_is_an_error(tmp_path):
    for sources in ([], [tmp_path], [tmp_path / "nope.yaml"]):
        with pytest.raises(PolicyError):
            Guard.load(*sources)


def test_a_file_that_another_includes_is_loaded_only_as_included(write, tmp_path):
    write(LIMIT, "p/lib/limit.yaml")
    write("include: [{use: lib/limit.yaml, with: {limit: 900}}]", "p/main.yaml")
    guard = Guard.load(tmp_path / "p")
    assert [refund(guard, amount).effect for amount in (500, 901)] == ["allow", "deny"]


def test_one_file_can_be_included_under_several_names(write, load):
    write(LIMIT, "limit.yaml")
    guard = load("""
        vars: {paying: [pay, wire]}
        include:
          - limit.yaml
          - ./limit.yaml
          - {use: limit.yaml, as: payments, with: {limit: 5, tools: [tip, "${vars.paying}"]}}
        """)
    assert names(guard) == ["limit/big", "payments/big"]
    assert [refund(guard, 50, tool).rules for tool in ("refund", "wire")] == [[], ["payments/big"]]


@pytest.mark.parametrize(
    ("include", "words"),
    [
        ("[{use: limit.yaml, with: {limt: 5}}]", "did you mean `limit`"),
        ("[{use: limit.yaml, with: {limit: '5'}}]", "must be a number"),
        ("[limit.yaml, {use: limit.yaml, with: {limit: 5}}]", "other vars"),
        ("[limit.yaml, other/limit.yaml]", "also the name of"),
        ("[policy.yaml]", "cycle: policy.yaml -> policy.yaml"),
        ("[other]", "is a folder"),
    ],
)
def test_bad_includes(write, load, include, words):
    write(LIMIT, "limit.yaml")
    write(LIMIT, "other/limit.yaml")
    with pytest.raises(PolicyError, match=words):
        load(f"include: {include}")


def test_files_in_a_folder_that_only_include_each_other_are_a_cycle(write, tmp_path):
    write("include: [b.yaml]", "p/a.yaml")
    write("include: [a.yaml]", "p/b.yaml")
    write(DENY, "p/c.yaml")
    with pytest.raises(PolicyError, match="cycle"):
        Guard.load(tmp_path / "p")


def test_vars_and_defs_are_private(write, load):
    write(LIMIT, "limit.yaml")
    with pytest.raises(PolicyError, match="has no `limit`"):
        load("{include: [limit.yaml], rules: [{id: r, when: args.a > vars.limit, effect: deny}]}")


@pytest.mark.parametrize("order", [1, -1])
def test_shadow_reaches_an_include_only_where_nothing_else_enforces_it(write, order):
    write(LIMIT, "limit.yaml")
    write("include: [limit.yaml]", "middle.yaml")
    trial = write("{mode: shadow, include: [middle.yaml]}", "trial.yaml")
    live = write("include: [middle.yaml]", "live.yaml")
    assert refund(Guard.load(trial), 500).effect == "allow"
    assert refund(Guard.load(*[trial, live][::order]), 500).effect == "deny"


def test_the_digest_depends_only_on_content(load):
    digests = [load(text)._index.policies.digest for text in (LIMIT, LIMIT + "# note", LIMIT.replace("100", "101"))]
    assert digests[0] == digests[1] != digests[2]


def test_the_coding_agent_policy_loads_by_name():
    decision = Guard.load("pack:coding-agent").before_tool("Bash", {"command": "git push"})
    assert decision.rules == ["coding-agent/publish"]
