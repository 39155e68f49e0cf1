# A support agent: large refunds are refused, and searches are kept small.
name: support
vars:
  limit: 100
  max_results: 20
rules:
  - id: big-refund
    tool: refund
    when: args.amount > vars.limit
    effect: deny
    reason: refunds over ${vars.limit} need a person

  - id: small-searches
    tool: search_orders
    when: args.limit > vars.max_results
    effect: rewrite
    set:
      args.limit: vars.max_results
    reason: a search returns at most ${vars.max_results} orders
