version: 1
tests:
  - name: a conversation gets three refunds
    steps:
      - {tool: refund, repeat: 3, expect: allow}
      - {tool: refund, expect: {effect: deny, rules: too-many}}
      - {tool: refund, session: another, expect: allow}
