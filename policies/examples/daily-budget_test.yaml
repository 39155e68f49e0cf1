version: 1
context: {user: {id: ann}}
tests:
  - name: the budget spans a user's conversations, and comes back after 24 hours
    steps:
      - {tool: refund, args: {amount: 500}, expect: allow}
      - {tool: refund, args: {amount: 1}, session: another, expect: {effect: deny, reason: 500 is spent}}
      - {tool: refund, args: {amount: 1}, context: {user: {id: bob}}, expect: allow}
      - {wait: 25h, tool: refund, args: {amount: 500}, expect: allow}
