# The policy that an adapter's self-test runs under. No rule lets the word "hidden" through.
name: self-test
rules:
  - {id: deny, tool: pay, when: args.amount > 100, effect: deny}
  - {id: ask, tool: pay, when: args.amount == 50, effect: ask}
  - {id: text, hook: [before_agent, after_agent], effect: rewrite, set: {text: "text.replace('hidden', '')"}}
  - {id: system, hook: before_model, effect: rewrite, set: {system: "system.replace('hidden', '')"}}
  - {id: result, hook: after_tool, effect: rewrite, set: {result: "'masked'"}}
