import json

import pytest

from guardrails import Guard
from support.shared import data_file


def needing(name, schema):
    return {"name": name, "parameters": {"type": "object", "properties": {"x": schema}, "required": ["x"]}}


@pytest.fixture
def started(cli, write):
    """Run `init`, see that its files pass, and load their folder."""

    def started(tools):
        given = [] if tools is None else ["--tools", write(json.dumps(tools), "tools.json")]
        commands = (["init"], ["check", "--strict", "policies"], ["test", "--coverage", "100"])
        for command in (*([*each, *given] for each in commands), *commands[1:]):
            code, output = cli(*command)
            assert code == 0, output
        return Guard.load("policies", audit=None, state="memory")

    return started


def test_the_example_passes_and_loads(started):
    assert started(None).before_tool("refund", {"amount": 101}).effect == "deny"


@pytest.mark.parametrize("suite", ["workspace", "banking", "slack"])
def test_it_fits_real_tools(started, suite):
    tools = json.loads(data_file("agentdojo-tools.json").read_bytes())[suite]
    guard = started(tools)
    sending = [each["name"] for each in tools if each["name"].startswith("send_")]
    assert {guard.before_tool(name, {}).effect for name in sending} == {"ask"}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "pattern": "^ord_[0-9]+$"},
        {"type": "string", "minLength": 20},
        {"type": "string", "maxLength": 2},
        {"type": "integer", "exclusiveMaximum": 0},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "array", "items": {"type": "integer"}, "minItems": 3},
        {"type": "array", "prefixItems": [{"type": "integer"}, {"type": "string"}], "minItems": 2},
        {"type": "string", "examples": [5]},
        {"type": "string", "examples": {"a": "b"}},
        {"enum": ["${x}", "no"]},
        {"type": "object", "required": ["y"]},
        {"$ref": "#"},
        True,
    ],
    ids=json.dumps,
)
def test_it_fits_any_schema(started, schema):
    guard = started([needing("get_order", schema), needing("refund", schema)])
    assert [guard.before_tool(name, {}).effect for name in ("get_order", "refund")] == ["allow", "ask"]


@pytest.mark.parametrize(
    "name", ["search_and_replace", "findAndDelete", "get_or_create", "getaway", "get_*", "a, ${b}"]
)
def test_a_tool_that_may_act_needs_approval(started, name):
    assert started([{"name": name}]).before_tool(name, {}).effect == "ask"


def test_it_writes_to_a_folder_and_names_the_next_steps(cli, tmp_path):
    code, output = cli("init", "my rules")
    assert (code, "guardrails test 'my rules/policy.yaml'" in output, "Guard.load(" in output) == (0, True, True)
    assert cli("test", "my rules")[0] == 0


@pytest.mark.parametrize("name", ["policy.yaml", "policy_test.yaml"])
def test_it_never_overwrites(cli, write, name):
    mine = write("mine", f"policies/{name}")
    assert cli("init")[0] == 2
    assert (mine.read_text(), list(mine.parent.iterdir())) == ("mine", [mine])
