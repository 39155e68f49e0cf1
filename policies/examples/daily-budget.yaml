# 500 per user in any 24 hours, across all of that user's conversations.
name: daily-budget
vars:
  limit: 500
state:
  refunded:
    type: sum
    per: context.user.id
    window: 24h
    from: {tool: refund, value: args.amount}
rules:
  - id: over-budget
    tool: refund
    when: state.refunded + args.amount > vars.limit
    effect: deny
    reason: refunds are limited to ${vars.limit} in 24 hours, and ${state.refunded} is spent
