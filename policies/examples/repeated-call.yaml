# Stop an agent that makes the same call again and again.
name: repeated-call
vars:
  limit: 5
state:
  repeats:
    type: count
    per: "[session, tool.name, args]"
    window: 10m
    from: {hook: before_tool}
rules:
  - id: loop
    when: state.repeats >= vars.limit
    effect: deny
    reason: this exact call has been made ${vars.limit} times; try something else, or tell the user what is wrong
