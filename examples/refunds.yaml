name: refunds
rules:
  - id: huge
    tool: refund
    when: args.amount > 1000
    effect: deny
    reason: refunds over 1000 go through billing
  - id: big
    tool: refund
    when: args.amount > 100
    effect: ask
    reason: refunds over 100 need a person
  - id: no-emails
    hook: after_tool
    effect: rewrite
    set: {result: "redact(result, ['email'])"}
