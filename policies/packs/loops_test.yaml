policy: pack:loops
tests:
  - name: the same call is stopped for a while, in that session alone
    steps:
      - {tool: search, args: {q: a}, repeat: 5, expect: allow}
      - {tool: search, args: {q: a}, expect: {effect: deny, rules: repeat}}
      - {tool: search, args: {q: b}, expect: allow}
      - {tool: search, args: {q: a}, session: other, expect: allow}
      - {wait: 11m, tool: search, args: {q: a}, expect: allow}
  - name: a call whose result changes is making progress, until the result stays the same
    vars: {max_repeats: 2}
    steps:
      - {tool: build, expect: allow}
      - {tool: build, error: 3 errors}
      - {tool: build, expect: allow}
      - {tool: build, error: 2 errors}
      - {tool: build, expect: allow}
      - {tool: build, result: ok}
      - {tool: build, expect: allow}
      - {tool: build, result: ok}
      - {tool: build, expect: {effect: deny, rules: repeat}}
  - name: a check that passes after each new edit is not a loop
    vars: {max_repeats: 2}
    steps:
      - {tool: build, expect: allow}
      - {tool: build, result: ok}
      - {tool: edit, args: {text: a}}
      - {tool: build, expect: allow}
      - {tool: build, result: ok}
      - {tool: edit, args: {text: b}}
      - {tool: build, expect: allow}
      - {tool: build, result: ok}
      - {tool: edit, args: {text: a}}
      - {tool: build, expect: allow}
      - {tool: build, result: ok}
      - {tool: build, expect: {effect: deny, rules: repeat}}
  - {vars: {except_tools: [poll]}, tool: poll, repeat: 20, expect: allow}
  - name: a tool that keeps failing is stopped
    steps:
      - {tool: search, error: down, repeat: 10}
      - {tool: search, expect: {effect: deny, rules: failing}}
      - {tool: fetch, expect: allow}
  - vars: {max_calls: 2}
    steps:
      - {tool: a, repeat: 2}
      - {tool: b, expect: {effect: deny, rules: calls}}
  - vars: {max_model_calls: 2}
    steps:
      - {hook: before_model, messages: [], repeat: 2, expect: allow}
      - {hook: before_model, messages: [], expect: {effect: deny, rules: model-calls}}
