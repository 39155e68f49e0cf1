import pytest
import yaml

from guardrails import Guard
from guardrails.cli import main
from support.shared import ROOT

NAMES = ["shell", "files", "network", "email", "sql", "secrets", "pii", "loops", "untrusted-content"]
POLICIES = ROOT / "policies"


@pytest.mark.parametrize("name", [*(f"packs/{name}_test.yaml" for name in NAMES), "agentdojo", "coding-agent.yaml"])
def test_a_policy_passes_its_tests_with_every_rule_covered(name):
    assert main(["test", "--coverage", "100", str(POLICIES / name)]) == 0


@pytest.mark.parametrize("name", NAMES)
def test_a_pack_has_no_default_or_allow_rule_and_its_vars_are_documented(name):
    pack = yaml.safe_load((POLICIES / "packs" / f"{name}.yaml").read_text(encoding="utf-8"))
    assert "default" not in pack
    assert "allow" not in {rule["effect"] for rule in pack["rules"]}
    page = "start/prompt-injection.md" if name == "untrusted-content" else "reference/packs.md"
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert [var for var in pack["vars"] if f"`{var}`" not in text] == []


def test_all_packs_together_let_a_plain_call_through():
    guard = Guard.load(*(f"pack:{name}" for name in NAMES), state="memory", audit=None)
    assert guard.before_agent("Read notes.txt", session="s").effect == "allow"
    assert guard.before_tool("read_file", {"path": "notes.txt"}, session="s").effect == "allow"
    assert guard.after_tool("read_file", {"path": "notes.txt"}, "Buy milk", session="s").result == "Buy milk"


@pytest.mark.parametrize(
    ("pack", "tool", "args", "effect"),
    [
        ("files", "move_file", {"source": "a", "dest": "/etc/a"}, "deny"),
        ("files", "move_file", {"path": "a", "newPath": "/etc/a"}, "deny"),
        ("files", "delete_file", {"path": ".git"}, "deny"),
        ("files", "list_directory", {}, "allow"),
        ("network", "fetch", {"url": "https://example.com", "proxy": "http://10.0.0.1"}, "deny"),
        ("sql", "sql_query", {"query": "DROP TABLE a"}, "deny"),
    ],
)
def test_a_pack_with_no_vars_knows_the_usual_names(pack, tool, args, effect):
    assert Guard.load(f"pack:{pack}", audit=None).before_tool(tool, args).effect == effect


def test_a_recipient_under_an_unlisted_name_is_judged(write):
    guard = Guard.load(write("include: [{use: 'pack:email', with: {domains: [example.com]}}]"))
    for name, effect in {"Bcc": "ask", "cc_list": "ask", "toAddresses": "ask", "topic": "allow"}.items():
        assert guard.before_tool("send_email", {"to": "a@example.com", name: ["e@example.org"]}).effect == effect
