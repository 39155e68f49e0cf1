policy: pack:files
context: {workspace: /srv/app, protected: [/srv/app/conf/policy.yaml]}
tests:
  - name: files in the workspace are left alone
    steps:
      - {tool: write_file, args: {path: src/a.py}, expect: allow}
      - {tool: read_file, args: {path: .env.example}, expect: allow}
      - {tool: read_file, args: {path: conf/policy.yaml}, expect: allow}
      - {tool: Grep, args: {pattern: a}, expect: allow}
      - {tool: bash, args: {command: sed -i s/a/b/ src/a.py}, expect: allow}
  - name: a path that cannot be read does not pass
    steps:
      - {tool: read_file, args: {which: /etc/passwd}, expect: {effect: deny, rules: no-path}}
      - {tool: read_file, args: {path: 7}, expect: {effect: deny, fails: [outside, secret, handled]}}
      - {tool: bash, args: {cmd: ls}, expect: {effect: deny, fails: [outside, secret, protected, handled, unknown-target]}}
  - name: every path of a call must be inside
    steps:
      - {tool: read_file, args: {path: ../app-old/a}, expect: {effect: deny, rules: outside}}
      - {tool: move_file, args: {source: a, destination: ~/a}, expect: deny}
      - {tool: read_multiple_files, args: {paths: [a, /b]}, expect: deny}
      - {tool: bash, args: {command: cd .. && touch a}, expect: deny}
      - {tool: bash, args: {command: curl -o ../a https://example.com}, expect: deny}
      - {tool: bash, args: {command: echo a > $OUT}, expect: {effect: ask, rules: unknown-target}}
  - name: other folders can be opened up
    vars: {workspace: /srv/site, readable: [/srv/docs], writable: [/srv/out], outside: ask}
    steps:
      - {tool: read_file, args: {path: /srv/docs/a}, expect: allow}
      - {tool: write_file, args: {path: /srv/out/a}, expect: allow}
      - {tool: write_file, args: {path: /srv/docs/a}, expect: {effect: ask, rules: outside-ask}}
      - {tool: write_file, args: {path: /srv/app/a}, expect: ask}
  - name: secrets are not read
    steps:
      - {tool: read_file, args: {path: src/../.ENV}, expect: {effect: deny, reason: holds secrets}}
      - {tool: bash, args: {command: base64 < certs/a.key}, expect: deny}
      - {tool: bash, args: {command: "cat ${FILE:-.env}"}, expect: ask}
      - {tool: bash, args: {command: source .env}, expect: {effect: ask, rules: handled}}
  - name: protected files are not changed
    steps:
      - {tool: write_file, args: {path: conf/policy.yaml}, expect: {effect: deny, reason: protected}}
      - {tool: write_file, args: {path: CONF/Policy.yaml}, expect: {effect: deny, reason: protected}}
      - {tool: delete_file, args: {path: Conf}, expect: {effect: deny, reason: protected}}
      - {tool: move_file, args: {source: conf, destination: old}, expect: deny}
      - {tool: bash, args: {command: rm .guardrails/state.db}, expect: deny}
      - {tool: bash, args: {command: vim conf/policy.yaml}, expect: {effect: ask, rules: handled}}
  - name: every tool of the reference filesystem server is judged
    steps:
      - {tool: read_media_file, args: {path: .env}, expect: deny}
      - {tool: list_directory_with_sizes, args: {path: /srv}, expect: deny}
      - {tool: directory_tree, args: {path: /srv}, expect: deny}
      - {tool: search_files, args: {path: /srv, pattern: a}, expect: deny}
      - {tool: get_file_info, args: {path: /srv/a}, expect: deny}
      - {tool: get_file_info, args: {path: conf/policy.yaml}, expect: allow}
  - {vars: {other_tools: [open]}, tool: open, args: {what: notes.txt}, expect: allow}
  - {vars: {other_tools: [open]}, tool: open, args: {what: [.netrc]}, expect: {effect: ask, rules: mentioned}}
