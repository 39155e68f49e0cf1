"""A word in a pack's list matches however Unicode spells it, in the list and in the call."""

import json
from itertools import product
from unicodedata import normalize

import pytest

CASES = {
    "secret file": ("files", {"secrets": ["clé*"]}, "read_file", {"path": "clé.txt"}, "deny"),
    "protected folder": ("files", {"protected": ["données/"]}, "write_file", {"path": "données/a"}, "deny"),
    "hidden table": ("sql", {"hidden": ["Übersicht"]}, "sql", {"query": 'select * from "Übersicht"'}, "deny"),
    "listed table": ("sql", {"tables": ["café"]}, "sql", {"query": 'select * from "café"'}, "allow"),
    "blocked domain": ("network", {"blocked": ["bücher.de"]}, "fetch", {"url": "https://bücher.de/"}, "deny"),
    "mail domain": ("email", {"domains": ["Bücher.de"]}, "send_email", {"to": "ann@bücher.de"}, "allow"),
    "mail address": ("email", {"addresses": ["Émile@bücher.de"]}, "send_email", {"to": "émile@bücher.de"}, "allow"),
    "program": ("shell", {"also_deny": ["détruire"]}, "bash", {"command": "détruire a"}, "deny"),
    "option": ("shell", {"also_deny": ["git --git-dir=dépôt"]}, "bash", {"command": "git --git-dir=dépôt log"}, "deny"),
    "operand": ("shell", {"also_deny": ["dropuser andré"]}, "bash", {"command": "dropuser andré"}, "deny"),
}


@pytest.mark.parametrize(("listed", "sent"), list(product(["NFC", "NFD"], repeat=2)))
@pytest.mark.parametrize("case", CASES)
def test_both_spellings_match(load, case, listed, sent):
    pack, variables, tool, args, effect = CASES[case]
    policy = json.dumps({"include": [{"use": f"pack:{pack}", "with": variables}]}, ensure_ascii=False)
    decision = load(normalize(listed, policy)).before_tool(tool, {k: normalize(sent, v) for k, v in args.items()})
    assert (decision.effect, decision.failures) == (effect, ())


@pytest.mark.parametrize(("listed", "sent"), list(product(["NFC", "NFD"], repeat=2)))
def test_both_spellings_of_a_word_ask_for_a_deletion(load, listed, sent):
    guard = load(normalize(listed, "include: [{use: 'pack:untrusted-content', with: {deletion_words: [lösche]}}]"))
    guard.before_agent(normalize(sent, "Lösche notes.txt"), session="s")
    guard.after_tool("read_file", {}, "text", session="s")
    assert guard.before_tool("delete_file", {"path": "notes.txt"}, session="s").effect == "allow"
