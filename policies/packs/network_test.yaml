policy: pack:network
tests:
  - {tool: fetch, args: {url: "https://example.com/a"}, expect: allow}
  - {tool: fetch, args: {address: "https://example.com"}, expect: {effect: deny, rules: no-url}}
  - {tool: fetch, args: {url: {href: "https://example.com"}}, expect: {effect: deny, fails: [not-public, blocked]}}
  - name: only the public web is reached
    steps:
      - {tool: fetch, args: {url: "http://0x7f.1/"}, expect: {effect: deny, rules: not-public}}
      - {tool: fetch, args: {url: "file:///etc/passwd"}, expect: deny}
      - {tool: fetch, args: {urls: [example.com, "10.0.0.1"]}, expect: deny}
  - name: lists of domains
    vars: {domains: [example.com], blocked: [ads.example.com], private: [localhost]}
    steps:
      - {tool: fetch, args: {url: docs.example.com}, expect: allow}
      - {tool: fetch, args: {url: "http://localhost:8000"}, expect: allow}
      - {tool: fetch, args: {url: "https://ads.example.com"}, expect: {effect: deny, rules: blocked}}
      - {tool: fetch, args: {url: "https://example.com@example.org"}, expect: {effect: deny, rules: unlisted}}
