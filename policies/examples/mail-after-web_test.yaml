version: 1
tests:
  - name: after the web, mail stays inside
    steps:
      - {tool: send_email, args: {to: eve@example.org}, expect: allow}
      - {tool: web_search, args: {query: prices}}
      - {tool: send_email, args: {to: ann@example.com}, expect: allow}
      - {tool: send_email, args: {to: ann@example.com, bcc: [eve@example.org]}, expect: deny}
      - {tool: send_email, args: {to: eve@example.org}, session: another, expect: allow}
