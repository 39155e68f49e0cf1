policy: pack:pii
tests:
  - {tool: send_email, args: {to: ann@example.com}, expect: allow}
  - {tool: post, args: {note: 4111 1111 1111 1111}, expect: {effect: deny, rules: in-call, reason: (card)}}
  - {vars: {except_tools: [pay]}, tool: pay, args: {card: 4111111111111111}, expect: allow}
  - {hook: before_agent, text: Write to ann@example.com, expect: allow}
  - {hook: before_agent, text: Use 4111 1111 1111 1111, expect: {effect: rewrite, text: "Use [REDACTED:card]"}}
  - {tool: read, result: {id: 7}, expect: allow}
  - {tool: read, result: [ann@example.com], expect: {effect: rewrite, result: ["[REDACTED:email]"]}}
  - {vars: {mask: [card]}, tool: read, result: [ann@example.com], expect: allow}
  - {tool: read, error: timed out, expect: allow}
  - {tool: read, error: no user ann@example.com, expect: {effect: deny, reason: "no user [REDACTED:email]"}}
  - {hook: after_agent, text: Done., expect: allow}
  - {hook: after_agent, text: Call +44 20 7946 0958, expect: {effect: rewrite, text: "Call [REDACTED:phone]"}}
  - {tool: update_user, args: {email: "[REDACTED:email]"}, expect: {effect: deny, rules: marker-in-call}}
  - {vars: {mask: [card]}, tool: update_user, args: {email: "[REDACTED:email]"}, expect: allow}
  - {vars: {mask: [ip]}, tool: read, result: from 203.0.113.9, expect: {result: "from [REDACTED:ip]"}}
