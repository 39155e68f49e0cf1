"""Resources, prompts and `_meta` under the rules for results."""

import base64

import pytest
from mcp.shared.exceptions import MCPError

from guardrails.audit.reading import decisions
from support.mcp_proxy import FAULTY, MODES, connected, over_stdio

CARD = "4111 1111 1111 1111"
FOR_TOOLS = """
name: shop
include: [pack:pii]
state: {results: {type: count, from: {hook: after_tool}}}
rules:
  - {id: field, hook: after_tool, when: result.total > 100, effect: deny}
  - {id: trim, hook: after_tool, effect: rewrite, remove: [result.pin]}
  - {id: listed, hook: after_tool, except_tool: receipt, effect: deny}
  - {id: counted, tool: receipt, when: state.results > 0, effect: deny}
"""
FOR_TEXT = "rules: [{id: word, hook: after_tool, when: \"result.contains('1111')\", effect: deny, reason: private}]"


@pytest.mark.parametrize("mode", MODES.values())
def test_masks_apply_and_rules_written_for_tools_do_not(write, home, mode):
    with connected(over_stdio("--policy", write(FOR_TOOLS), "--", *FAULTY), mode=mode) as client:
        assert client.read_resource("note://hello").contents[0].text == "hello"
        assert client.read_resource("note://card").contents[0].text == "card [REDACTED:card]"
        assert base64.b64decode(client.read_resource("note://blob").contents[0].blob) == b"card [REDACTED:card]"
        assert client.get_prompt("greet", {"name": CARD}).messages[0].content.text == "Greet [REDACTED:card]"
        for is_error in (True, False):
            result = client.call_tool("receipt", {"is_error": is_error})
            assert (result.content[0].text, result.meta["page"]) == ('{"total": 5}', 1)
            assert result.meta["card"] == result.content[0].meta["card"] == "[REDACTED:card]"
    records = list(decisions(home / "decisions.jsonl"))
    assert (records[1]["tool"], records[1]["rules"]) == ("resources/read", ["pii/in-result"])
    assert CARD not in repr(records)


def test_a_denial_fails_a_read_and_only_drops_meta(write):
    with connected(
        over_stdio("--policy", write(FOR_TEXT.replace("id: word", "id: word, except_tool: receipt")), "--", *FAULTY)
    ) as client:
        assert client.read_resource("note://hello").contents[0].text == "hello"
        with pytest.raises(MCPError, match="a policy withheld this content: private"):
            client.read_resource("note://card")
    with connected(over_stdio("--policy", write(FOR_TEXT), "--", *FAULTY)) as client:
        result = client.call_tool("receipt", {"is_error": True})
        assert result.content[0].text == '{"total": 5}'
        assert CARD not in result.model_dump_json()
