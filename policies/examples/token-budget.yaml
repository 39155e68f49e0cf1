# No more model calls once a conversation has used its tokens. The call that crosses the limit is let finish.
name: token-budget
vars:
  limit: 200000
state:
  tokens:
    type: sum
    # A reply that is withheld has been paid for all the same.
    from: {hook: after_model, value: usage.total_tokens, outcome: any}
rules:
  - id: spent
    hook: before_model
    when: state.tokens >= vars.limit
    effect: deny
    reason: this conversation has used its ${vars.limit} tokens
