version: 1
tests:
  - name: the sixth identical call in ten minutes is refused
    steps:
      - {tool: search, args: {query: a}, repeat: 5, expect: allow}
      - {tool: search, args: {query: a}, expect: {effect: deny, rules: loop}}
      - {tool: search, args: {query: b}, expect: allow}
      - {wait: 11m, tool: search, args: {query: a}, expect: allow}
