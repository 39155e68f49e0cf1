version: 1
name: support
default: deny
state:
  refunded:
    type: sum
    per: context.user.id
    from: {tool: refund, value: args.amount}
  recent:
    type: count
    window: 24h
    from: {tool: refund}
  orders:
    type: set
    from: {tool: lookup, value: args.order}
  browsed:
    type: flag
    from: {hook: after_tool, tool: browse}
  said:
    type: text
    from: {hook: before_agent, value: text}
rules:
  - {id: known, tool: [refund, lookup, browse, mail, search], effect: allow}
  - {id: budget, tool: refund, when: state.refunded + args.amount > 500, effect: deny, reason: over budget}
  - {id: rate, tool: refund, when: state.recent >= 5, effect: deny, reason: too many}
  - {id: looked-up, tool: refund, when: "!(args.order in state.orders)", effect: deny, reason: look it up first}
  - {id: big, tool: refund, when: args.amount > 100, effect: ask, reason: a person must agree}
  - {id: stranger, tool: mail, when: state.browsed && !state.said.mentions(args.to), effect: deny, reason: who is that}
  - {id: cap, tool: search, when: args.limit > context.most, effect: rewrite, set: {args.limit: context.most}}
