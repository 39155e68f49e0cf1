"""Other engines deciding the refund rule, each in its fastest configuration."""

import warnings

import cedarpy

REFUND_RULE = 'forbid(principal, action == Action::"refund", resource) when { context.amount > 100 };'


def cedar(rules=REFUND_RULE, amount=50):
    """A function that makes one cedarpy decision over policies and entities parsed beforehand."""
    policies = cedarpy.PolicySet.from_str("permit(principal, action, resource);\n" + rules)
    entities = cedarpy.Entities.from_json_str("[]")
    request = {
        "principal": 'User::"u1"',
        "action": 'Action::"refund"',
        "resource": 'Tool::"refund"',
        "context": {"amount": amount},
    }
    return lambda: cedarpy.is_authorized(request, policies, entities)


def toolkit_engines(amount=50):
    """By name, a function for each engine in agent-governance-toolkit-core that can compare an argument."""
    with warnings.catch_warnings(action="ignore"):
        from agent_os.policies import evaluator, schema, shared
        from agentmesh.governance.policy import PolicyEngine

        condition = {"field": "amount", "operator": "gt", "value": 100}
        rule = {"name": "big", "condition": condition, "action": "deny"}
        document = schema.PolicyDocument(name="p", rules=[rule], defaults={"action": "allow"})
        documents = evaluator.PolicyEvaluator([document])
        rules = [shared.SharedPolicyRule("big", "deny", [shared.Condition(**condition)])]
        sharing = shared.SharedPolicyEvaluator()
        mesh = PolicyEngine()
        mesh.load_yaml(
            "{apiVersion: governance.toolkit/v1, name: p, default_action: allow, agents: ['*'],"
            " rules: [{name: big, condition: amount > 100, action: deny}]}"
        )
    context = {"tool_name": "refund", "amount": amount}
    engines = {
        "toolkit PolicyEvaluator": lambda: documents.evaluate(context),
        "toolkit SharedPolicyEvaluator": lambda: sharing.evaluate(context, rules),
        "toolkit PolicyEngine": lambda: mesh.evaluate("agent", context),
    }
    assert all(decide().allowed == (amount <= 100) for decide in engines.values())
    return engines
