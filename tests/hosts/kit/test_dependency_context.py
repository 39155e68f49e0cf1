import pytest

from guardrails.host import GuardBinding, dependency_context

DEPS = {"user_id": "ann", "plan": "gold", "api_key": "swordfish"}


@pytest.mark.parametrize(
    "policy",
    [
        "rules: [{id: r, when: context.plan == 'gold', effect: deny}]",
        "rules: [{id: r, when: has(context.plan), effect: deny}]",
        """rules: [{id: r, when: "context['plan'] == 'gold'", effect: deny}]""",
        """rules: [{id: r, when_python: "context['plan'] == 'gold'", effect: deny}]""",
        "rules: [{id: r, effect: deny, reason: 'not on ${context.plan}'}]",
        "rules: [{id: r, effect: rewrite, set: {args.plan: context.plan}}]",
        "{name: p, state: {n: {type: count, per: context.plan, from: {tool: a}}},"
        " rules: [{id: r, when: state.n > 1, effect: deny}]}",
    ],
)
def test_only_the_fields_that_a_policy_names_are_taken(load, policy):
    context = dependency_context(GuardBinding(load(policy)), DEPS, agent="support")
    assert context == {"user": {"id": "ann"}, "agent": "support", "plan": "gold"}


@pytest.mark.parametrize("when", ["'plan' in context", "context[args.key] == 'gold'"])
def test_a_rule_that_reads_the_whole_context_gets_every_field(load, when):
    binding = GuardBinding(load(f'rules: [{{id: r, when: "{when}", effect: deny}}]'))
    assert dependency_context(binding, DEPS).items() >= DEPS.items()
