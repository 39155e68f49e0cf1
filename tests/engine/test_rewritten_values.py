"""A rewrite changes what it names and nothing else."""

from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, Json

from guardrails import PolicyError


class Customer(BaseModel):
    tax_number: str = Field(alias="taxNumber")
    note: str = "write to ann@example.com"
    internal: str = Field("never shown", exclude=True)


@pytest.mark.parametrize("name", ["tax_number", "taxNumber"])
def test_a_removed_field_does_not_stay_under_its_other_name(load, name):
    guard = load(f"rules: [{{id: r, hook: after_tool, effect: rewrite, remove: result.{name}}}]")
    assert "98765" not in repr(guard.after_tool("find", {}, Customer(taxNumber="98765")).result)


def test_a_rewrite_does_not_bring_out_a_field_that_the_model_excludes(load):
    guard = load("rules: [{id: r, hook: after_tool, effect: rewrite, set: {result: redact(result)}}]")
    decision = guard.after_tool("find", {}, Customer(taxNumber="1"))
    assert decision.effect == "rewrite"
    assert "never shown" not in repr(decision.result)


def test_a_substitute_does_not_escape_a_later_redaction(load):
    guard = load("""
        rules:
          - {id: wrap, hook: after_tool, effect: rewrite, respond: {data: "${result}"}}
          - {id: hide, hook: after_tool, effect: rewrite, set: {result: redact(result)}}
    """)
    assert "ann@example.com" not in repr(guard.after_tool("find", {}, "ann@example.com").result)


def test_a_rewrite_does_not_convert_the_other_arguments_twice(load):
    def pay(cents: Annotated[int, AfterValidator(lambda whole: whole * 100)], note: str = ""): ...

    guard = load("""rules: [{id: r, effect: rewrite, set: {args.note: '"checked"'}}]""", tools=[pay])
    assert guard.before_tool("pay", {"cents": 5}).args == {"cents": 500, "note": "checked"}


@pytest.mark.parametrize("text", ["2025-01-01", "555-0100", "01234"])
def test_a_date_or_a_phone_number_is_not_set_as_arithmetic(load, text):
    with pytest.raises(PolicyError):
        load(f"rules: [{{id: r, effect: rewrite, set: {{args.value: {text}}}}}]")


@pytest.mark.parametrize(("function", "text"), [("path", "/srv/data"), ("url", "https://example.com/a?page=2")])
def test_a_parsed_value_is_set_as_its_whole_text_or_refused(load, function, text):
    try:
        guard = load(f"""rules: [{{id: r, effect: rewrite, set: {{args.to: '{function}("{text}")'}}}}]""")
    except PolicyError:
        return
    assert guard.before_tool("open", {}).args == {"to": text}


Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


def test_setting_a_field_leaves_its_neighbours_as_they_were(load):
    class Payment(BaseModel):
        cents: Cents
        tries: int = 0
        account: str = Field("main", exclude=True)

    def pay(payment: Payment): ...

    guard = load("rules: [{id: r, effect: rewrite, set: {args.payment.tries: 1}}]", tools=[pay])
    payment = guard.before_tool("pay", {"payment": {"cents": 5, "account": "spare"}}).args["payment"]
    assert (payment.cents, payment.tries, payment.account) == (500, 1, "spare")


def test_an_untouched_argument_need_not_bear_a_second_conversion(load):
    def find(ids: Json[list[int]], limit: int = 0): ...

    guard = load("rules: [{id: r, effect: rewrite, set: {args.limit: 1}}]", tools=[find])
    assert guard.before_tool("find", {"ids": "[7]"}).args == {"ids": [7], "limit": 1}


def test_rules_after_the_tool_see_the_arguments_that_it_ran_with(load):
    def pay(cents: Cents): ...

    guard = load("rules: [{id: r, hook: after_tool, when: args.cents != 500, effect: deny}]", tools=[pay])
    assert guard.after_tool("pay", guard.before_tool("pay", {"cents": 5}).args, "paid").effect == "allow"


def test_removing_two_items_removes_those_two(load):
    guard = load("rules: [{id: r, hook: after_tool, effect: rewrite, remove: ['result[0]', 'result[1]']}]")
    assert guard.after_tool("find", {}, ["a", "b", "c"]).result == ["c"]


@pytest.mark.parametrize("key", ["respond", "reason"])
def test_a_refusal_that_quotes_the_result_quotes_it_redacted(load, key):
    guard = load(f"""
        rules:
          - {{id: a, hook: after_tool, effect: rewrite, set: {{result: redact(result)}}}}
          - {{id: b, hook: after_tool, effect: deny, {key}: "too long: ${{result}}"}}
    """)
    assert "ann@example.com" not in str(guard.after_tool("find", {}, "ann@example.com").result)
