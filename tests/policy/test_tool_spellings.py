import pytest

from guardrails import PolicyWarning
from guardrails.cli import main


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        ("refund", "REFUND", 1),
        ("send_mail", "sendMail", 1),
        ("caf\u00e9", "cafe\u0301", 1),
        ("[bash, Bash]", "Bash", 0),
        ("get_order", "get_orders", 0),
    ],
)
def test_two_spellings_of_one_tool_fail_a_strict_check(write, capsys, first, second, code):
    write(f"rules: [{{id: r, tool: {first}, effect: deny}}]", "p/a.yaml")
    path = write(f"rules: [{{id: r, tool: {second}, effect: deny}}]", "p/b.yaml")
    assert main(["check", "--strict", str(path.parent)]) == code
    assert ("in another rule" in "".join(capsys.readouterr())) == bool(code)


def test_a_misspelt_tool_among_those_given_to_a_pack_is_reported(load):
    tools = [{"name": "fetch"}, {"name": "get_page"}]
    with pytest.warns(PolicyWarning, match="did you mean `get_page`") as caught:
        load("include: [{use: 'pack:network', with: {tools: [fetch, getPage, browse]}}]", tools=tools)
    assert len(caught) == 1
