version: 1
tests:
  - name: only an order that was looked up can be refunded
    steps:
      - {tool: refund, args: {order_id: A1}, expect: {effect: deny, rules: unknown-order}}
      - {tool: lookup_order, args: {order_id: A1}, result: {total: 20}}
      - {tool: refund, args: {order_id: A1}, expect: allow}
      - {tool: refund, args: {order_id: B2}, expect: deny}
