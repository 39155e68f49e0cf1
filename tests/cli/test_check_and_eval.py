import json
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from guardrails.cli import main
from guardrails.sensitive import Kind
from support.shared import ROOT, data_file

POLICY = (
    "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny, reason: 'no ${args.?note.orValue(0)}'}]"
)
SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}, "note": {}}, "required": ["amount"]}
TOOLS = [{"name": "refund", "parameters": SCHEMA}, {"name": "search", "parameters": {"type": "object"}}]


@pytest.fixture
def run(write, tmp_path, monkeypatch, capsys):
    write(POLICY)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, "".join(capsys.readouterr())

    return run


def test_check_exits_0_1_or_2(run, write):
    write("rules: [{id: a, effect: denny}, {id: b, when: nope, effect: deny}]", "bad.yaml")
    assert run("check", "policy.yaml") == (0, "ok: 1 rule in 1 file\n")
    code, output = run("check", "bad.yaml", "--json")
    assert (code, [problem["column"] for problem in json.loads(output)["problems"]]) == (1, [25, 47])
    assert run("check", "nope.yaml") == (2, "error: there is no file or folder `nope.yaml`\n")


@pytest.mark.parametrize(
    "document",
    [
        TOOLS,
        {"tools": [{"type": "function", "function": tool} for tool in TOOLS]},
        {"result": {"tools": [{"name": tool["name"], "inputSchema": tool["parameters"]} for tool in TOOLS]}},
        {"sales": TOOLS, "support": TOOLS[:1]},
    ],
)
def test_check_reads_tool_lists_and_names_the_tools_that_no_rule_covers(run, tmp_path, document):
    (tmp_path / "tools.json").write_text(json.dumps(document), "utf-16")
    code, output = run("check", "policy.yaml", "--tools", "tools.json")
    assert (code, output.splitlines()[0]) == (0, "no rule covers these tools, so they get the default, allow: search")


def test_check_imports_tools_from_a_module(run, write):
    write("def refund(total: int, note: str): pass\nTOOLS = [refund]", "shop_tools.py")
    code, output = run("check", "policy.yaml", "--tools", "shop_tools:TOOLS")
    assert (code, "`args` has no `amount`" in output) == (1, True)


def test_every_shipped_policy_passes_check(run):
    for path in sorted((ROOT / "policies").rglob("*.yaml")):
        if not path.stem.endswith("_test"):
            code, output = run("check", f"pack:{path.stem}" if path.parent.name == "packs" else path, "--strict")
            assert code == 0, output


def test_eval_judges_one_call_and_touches_no_log_or_state(run, home):
    assert run("eval", "policy.yaml", "--tool", "refund", "--args", '{"amount": 5}') == (0, "allow   refund\n")
    denied = run("eval", "policy.yaml", "--tool", "refund", "--args", '{"amount": 500, "note": "\\u001b[2J"}')
    assert denied == (1, "deny    refund: no \\x1b[2J [policy/big]\n")
    assert not home.exists()


def test_eval_reports_bad_lines_and_judges_the_rest(run, tmp_path):
    lines = ['{"tool": "refund", "args": {"amount": 500}, "label": 1}', "", "{oops", '{"tool": "refund", "arg": {}}']
    (tmp_path / "calls.jsonl").write_bytes("\r\n".join([*lines, '{"name": "x", "arguments": {}}']).encode("utf-8-sig"))
    code, output = run("eval", "policy.yaml", "--calls", "calls.jsonl")
    assert code == 2
    assert "2 decisions: 1 allow, 0 rewrite, 0 ask, 1 deny" in output
    assert "calls.jsonl:3: the text is not JSON" in output
    assert "calls.jsonl:4: `before_tool` takes no `arg`; did you mean `args`?" in output


def test_the_agentdojo_calls_go_through_eval(run, tmp_path):
    traces, tools = data_file("agentdojo-traces.jsonl.gz"), data_file("agentdojo-tools.json")
    policy = ROOT / "policies" / "office-assistant.yaml"
    code, output = run("eval", policy, "--calls", traces, "--tools", tools, "--log", "log.jsonl", "--json")
    decisions = [json.loads(line) for line in output.splitlines()]
    records = [json.loads(line) for line in (tmp_path / "log.jsonl").read_bytes().splitlines()]
    assert (code, len(decisions)) == (1, 1649)
    assert [record["id"] for record in records if record["kind"] == "decision"] == [each["id"] for each in decisions]
    assert set(Counter(decision["effect"] for decision in decisions)) == {"allow", "rewrite", "ask", "deny"}
    assert [each["reason"] for each in decisions if "could not" in each["reason"] or "not fit" in each["reason"]] == []


def test_help_imports_no_parser_or_framework():
    program = "import sys\nfrom guardrails.cli import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"
    imported = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {"lark", "yaml", "pydantic", "structlog", "re2", "guardrails.cel", "guardrails.adapters"}.isdisjoint(
        imported
    )


def test_check_imports_only_what_the_policy_uses(write):
    script = (
        "import sys; from guardrails.cli import main; main(['check', sys.argv[1]]);"
        "print({'pydantic', 'structlog', 'guardrails.state', 'guardrails.engine'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, write(POLICY)], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["ok: 1 rule in 1 file", "set()"]


def test_diff_takes_the_applications_kinds(run, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "own", SimpleNamespace(KINDS=[Kind("badge", r"B-\d{6}")]))
    write("""rules: [{id: a, effect: deny, when: 'size(sensitive(args, "badge")) > 0'}]""")
    code, output = run("diff", "policy.yaml", "policy.yaml", "--kinds", "own:KINDS")
    assert (code, output.splitlines()[-1][:4]) == (0, "same")


@pytest.mark.parametrize("command", [["audit", "show"], ["state", "show", "--state"], ["test"]])
def test_a_path_under_an_unknown_users_home_is_a_clear_error(command, capsys):
    assert main([*command, "~no-such-user/x"]) == 2
    assert "~no-such-user/x" in capsys.readouterr().err
