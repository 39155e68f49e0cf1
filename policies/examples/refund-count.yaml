# Three refunds per conversation.
name: refund-count
vars:
  limit: 3
state:
  refunds:
    type: count
    from: {tool: refund}
rules:
  - id: too-many
    tool: refund
    when: state.refunds >= vars.limit
    effect: deny
    reason: a conversation may have at most ${vars.limit} refunds
