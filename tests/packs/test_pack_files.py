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
def test_a_pack_opens_nothing_and_its_vars_are_documented(name):
    pack = yaml.safe_load((POLICIES / "packs" / f"{name}.yaml").read_text(encoding="utf-8"))
    assert "default" not in pack
    assert "allow" not in {rule["effect"] for rule in pack["rules"]}
    page = "prompt-injection.md" if name == "untrusted-content" else "packs.md"
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert [var for var in pack["vars"] if f"`{var}`" not in text] == []


def test_all_packs_together_let_a_plain_call_through():
    guard = Guard.load(*(f"pack:{name}" for name in NAMES), state="memory", audit=None)
    assert guard.before_agent("Read notes.txt", session="s").effect == "allow"
    assert guard.before_tool("read_file", {"path": "notes.txt"}, session="s").effect == "allow"
    assert guard.after_tool("read_file", {"path": "notes.txt"}, "Buy milk", session="s").result == "Buy milk"
