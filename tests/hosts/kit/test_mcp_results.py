"""What rules see as `result`, and what is left of an MCP result after they change it."""

import json

import pytest

from guardrails.host import McpResult

IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


def result(*content, structured=None):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    return {"content": blocks} | ({} if structured is None else {"structuredContent": structured})


@pytest.mark.parametrize(
    ("given", "wrapped", "value"),
    [
        (result(), False, None),
        (result("42"), False, "42"),
        (result("[not JSON"), False, "[not JSON"),
        (result('{"a": 1}', IMAGE), False, {"a": 1}),
        (result('{"a": "hidden", "a": 1}'), False, '{"a": "hidden", "a": 1}'),
        (result("one", "two"), False, ["one", "two"]),
        (result('{\n"a": 1}', structured={"a": 1}), False, {"a": 1}),
        (result("true", structured={"result": True}), True, True),
        (result("1", "2", structured={"result": [1, 2]}), True, [1, 2]),
        (result('{"result": 1}', structured={"result": 1}), False, {"result": 1}),
        (result("more", structured={"a": 1}), False, {"a": 1, "mcp_content": ["more"]}),
        (result("more", structured={"result": 5}), True, {"result": 5, "mcp_content": ["more"]}),
        (result("b", structured={"mcp_content": "a"}), False, {"result": {"mcp_content": "a"}, "mcp_content": ["b"]}),
        (result({"type": "resource_link", "uri": "a://b", "name": "c"}), False, {"uri": "a://b", "name": "c"}),
        (result({"type": "future", "body": "x"}), False, {"type": "future", "body": "x"}),
    ],
)
def test_the_value_is_the_tools_own_and_leaves_no_text_out(given, wrapped, value):
    assert McpResult(given, wrapped).value == value


def test_a_changed_value_is_wrapped_as_the_server_wrapped_it():
    opened = McpResult(result("old", structured={"result": "old"}), wrapped=True)
    assert opened.holding("new") == result("new", structured={"result": "new"})


def test_prose_that_quotes_a_removed_field_is_left_out():
    opened = McpResult(result("The pin is 4921.", "Thank you.", structured={"name": "Ann", "pin": 4921}))
    trimmed = {key: value for key, value in opened.value.items() if key != "pin"}
    assert opened.holding(trimmed) == result('{"name": "Ann"}', "Thank you.", structured={"name": "Ann"})


@pytest.mark.parametrize("given", [result("a", "b", IMAGE), result("a", IMAGE, structured={"b": 1})])
def test_a_value_of_another_shape_replaces_every_text(given):
    assert McpResult(given).holding("gone") == result("gone", IMAGE)


@pytest.mark.parametrize("is_structured", [False, True])
def test_numbers_that_a_rule_leaves_alone_keep_their_digits(is_structured):
    text = '{"name": "Ann", "rate": 1.000000000000000001, "one": 1.0, "rows": [1.10, 1.1, 1e400], "id": 10000000000001}'
    opened = McpResult(result(text, structured=json.loads(text) if is_structured else None))
    assert opened.holding(opened.value | {"name": "*"})["content"][0]["text"] == text.replace("Ann", "*")
    assert '"rate": 2.5,' in opened.holding(opened.value | {"rate": 2.5})["content"][0]["text"]
