"""Other engines, each set up at its best, deciding the refund rule."""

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
