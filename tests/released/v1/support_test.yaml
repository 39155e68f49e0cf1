version: 1
tests:
  - name: a refund needs a lookup
    steps:
      - {tool: refund, args: {order: A1, amount: 5}, context: {user: {id: ann}}, expect: deny}
      - {tool: lookup, args: {order: A1}, expect: allow}
      - {tool: refund, args: {order: A1, amount: 5}, context: {user: {id: ann}}, expect: allow}
