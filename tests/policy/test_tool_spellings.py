import pytest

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
