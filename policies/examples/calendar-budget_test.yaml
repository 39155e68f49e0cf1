version: 1
context: {user: {id: ann}}
tests:
  - name: the budget comes back at midnight in London, in summer time too
    at: 2026-07-01T22:30:00Z
    steps:
      - {tool: refund, args: {amount: 500}, expect: allow}
      - {wait: 29m, tool: refund, args: {amount: 1}, expect: {effect: deny, rules: over-budget}}
      - {wait: 2m, tool: refund, args: {amount: 500}, expect: allow}
