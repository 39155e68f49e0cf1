version: 1
tests:
  - name: a refund at the limit is paid
    tool: refund
    args: {amount: 100}
    expect: {effect: allow, rules: []}

  - name: a refund over the limit is refused
    tool: refund
    args: {amount: 100.01}
    expect:
      effect: deny
      rules: big-refund
      response: {status: refused, reason: refunds over 100 need a person}

  - name: the limit is a var
    vars: {limit: 10}
    tool: refund
    args: {amount: 11}
    expect: {effect: deny, reason: over 10}

  - name: an amount that cannot be judged is refused
    steps:
      - {tool: refund, args: {amount: "500"}, expect: {effect: deny, fails: big-refund}}
      - {tool: refund, args: {amount: .nan}, expect: {effect: deny, fails: big-refund}}
      - {tool: refund, args: {}, expect: {effect: deny, fails: big-refund}}

  - name: a small search is untouched
    tool: search_orders
    args: {limit: 20}
    expect: {effect: allow, args: {limit: 20}}

  - name: a large search is cut down, and keeps its other arguments
    tool: search_orders
    args: {query: late, limit: 1000}
    expect: {effect: rewrite, rules: small-searches, args: {query: late, limit: 20}}

  - name: other tools are left alone
    tool: lookup_order
    args: {order: A17}
    expect: {effect: allow, rules: []}
