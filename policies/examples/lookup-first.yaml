# No refund for an order that was not looked up in this conversation.
name: lookup-first
state:
  orders:
    type: set
    # At `after_tool`, so that a look-up that failed does not count.
    from: {hook: after_tool, tool: lookup_order, value: args.order_id}
rules:
  - id: unknown-order
    tool: refund
    when: "!(args.order_id in state.orders)"
    effect: deny
    reason: look the order up before refunding it
