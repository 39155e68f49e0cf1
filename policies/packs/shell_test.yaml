policy: pack:shell
context: {cwd: /srv/app}
tests:
  - name: everyday commands are left alone
    steps:
      - {tool: bash, args: {command: git status && pytest -q}, expect: allow}
      - {tool: shell, args: {command: rm -rf build node_modules /tmp/out}, expect: allow}
      - {tool: Bash, args: {command: "echo 'rm -rf /'"}, expect: allow}
      - {tool: run_command, args: {command: git clean -nd}, expect: allow}
  - name: a command that cannot be read does not pass
    steps:
      - {tool: bash, args: {cmd: ls}, expect: {effect: deny, rules: unreadable}}
      - {tool: bash, args: {command: [rm, -rf, src]}, expect: {effect: deny, rules: unreadable}}
  - name: destructive commands are denied
    steps:
      - {tool: bash, args: {command: mkfs.ext4 disk}, expect: {effect: deny, rules: forbidden, reason: "`mkfs*`"}}
      - {tool: bash, args: {command: /bin/rm / --recur}, expect: deny}
      - {tool: bash, args: {command: rm -fr ~}, expect: deny}
      - {tool: bash, args: {command: cd .. && rm -r app}, expect: {effect: deny, reason: all of `/srv/app`}}
      - {tool: bash, args: {command: dd if=a of=/dev/sda}, expect: {effect: deny, rules: disk}}
  - name: risky commands are asked about
    steps:
      - {tool: bash, args: {command: git -C a reset --har}, expect: {effect: ask, rules: risky, reason: git reset --hard}}
      - {tool: bash, args: {command: git checkout -- /usr}, expect: {effect: ask, rules: revert}}
      - {tool: bash, args: {command: rm -r src}, expect: {effect: ask, rules: removal}}
      - {tool: bash, args: {command: rm ../notes.txt}, expect: {effect: ask, rules: removal}}
      - {tool: bash, args: {command: echo a >> ~/.bashrc}, expect: {effect: ask, rules: system-file}}
      - {tool: bash, args: {command: kill -9 -1}, expect: {effect: ask, rules: kill-all}}
      - {tool: bash, args: {command: psql -c 'DROP TABLE a'}, expect: {effect: ask, rules: database}}
      - {tool: bash, args: {command: "python -c 'shutil.rmtree(a)'"}, expect: {effect: ask, rules: inline-code}}
  - name: what is known only at run time is asked about
    steps:
      - {tool: bash, args: {command: rm -rf $X}, expect: {effect: ask, rules: unknown-target}}
      - {tool: bash, args: {command: cd $X && rm -rf build}, expect: {effect: ask, rules: unknown-target}}
      - {tool: bash, args: {command: cat a | sh}, expect: {effect: ask, rules: dynamic}}
  - name: your own tool and patterns
    vars: {tools: [terminal], argument: line, also_deny: [make deploy], also_ask: [npm install -g]}
    steps:
      - {tool: terminal, args: {line: make -j2 deploy}, expect: deny}
      - {tool: terminal, args: {line: npm install a --global}, expect: ask}
      - {tool: terminal, args: {line: npm install a}, expect: allow}
  - name: a verb that is harmless in your own program
    vars: {never_ask: [todo delete]}
    steps:
      - {tool: bash, args: {command: todo delete 7}, expect: allow}
      - {tool: bash, args: {command: todo delete 7 && todo purge}, expect: {effect: ask, reason: "`todo purge`"}}
