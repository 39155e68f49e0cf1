version: 1
tests:
  - name: the model is not called once the tokens are spent
    steps:
      - {hook: after_model, usage: {input_tokens: 190000, output_tokens: 9999}}
      - {hook: before_model, expect: allow}
      - {hook: after_model, usage: {total_tokens: 1}}
      - {hook: before_model, expect: {effect: deny, rules: spent}}
