policy: pack:email
vars: {domains: [Example.com], addresses: [pat@example.net], max_recipients: 3}
tests:
  - {tool: send_email, args: {to: "Ann <ann@example.com>", cc: [Pat@example.net], bcc: null}, expect: allow}
  - {tool: send_email, args: {dest: eve@example.org}, expect: {effect: deny, rules: no-recipient}}
  - {tool: send_email, args: {to: 7}, expect: {effect: deny, fails: [no-recipient, too-many, outside-ask]}}
  - name: a stranger in any field is asked about
    tool: send_email
    args: {to: ann@example.com, bcc: "bob@example.com; eve@example.org"}
    expect: {effect: ask, rules: outside-ask, reason: eve@example.org}
  - {vars: {outside: deny}, tool: send_email, args: {to: a@badexample.com}, expect: {effect: deny, rules: outside}}
  - {vars: {domains: []}, tool: send_email, args: {to: ann@example.com}, expect: ask}
  - tool: send_email
    args: {to: [a@example.com, b@example.com], cc: [c@example.com, d@example.com]}
    expect: {effect: deny, rules: too-many}
  - tool: send_email
    args: {to: ann@example.com, subject: "Hi\nBcc: eve@example.org"}
    expect: {effect: deny, rules: header}
