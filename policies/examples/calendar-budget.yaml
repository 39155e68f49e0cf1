# 500 per user per calendar day. The date is part of the key, so each midnight starts a new budget.
name: calendar-budget
vars:
  limit: 500
  zone: Europe/London
state:
  refunded:
    type: sum
    per: "[context.user.id, now.getFullYear(vars.zone), now.getDayOfYear(vars.zone)]"
    window: 48h # outlasts any day, so a day's total is kept however soon idle state is pruned
    from: {tool: refund, value: args.amount}
rules:
  - id: over-budget
    tool: refund
    when: state.refunded + args.amount > vars.limit
    effect: deny
    reason: refunds are limited to ${vars.limit} a day, and ${state.refunded} is spent today
