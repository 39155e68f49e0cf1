# For Claude Code: stay in the workspace, destroy nothing, leave secrets and the guard alone, ask before publishing.
# The host gives `context.workspace`, `context.cwd` and `context.protected`. A guard is not a sandbox.
name: coding-agent
vars:
  local: [localhost, 127.0.0.1, 0.0.0.0, "::1"]
  unknown_host: '^(\w+://)?[^/]*[$`]'
  publish: [git push !-n, npm pu* !--dry-run, npm unpublish, pnpm publish, yarn ** publish, bun publish,
    cargo publish !-n, twine upload, uv publish, poetry publish, hatch publish, flit publish, gem push, mvn ** deploy,
    "*gradle* ** publish*", dotnet nuget push, docker ** push, docker --push, podman push, helm push, helm install,
    helm upgrade, kubectl apply, terraform apply, tofu apply, pulumi up, vercel, make ** deploy*, make ** publish*,
    make ** release, "*npm run deploy*", "*npm run publish*", "*npm run release", gcloud ** deploy,
    aws s3 cp, aws s3 sync, gh * create, gh * merge, gh * comment, gh * edit, gh * close, gh * review, gh * upload,
    gh secret set, gh workflow run, gh api */* -f, gh api */* -F, gh api gists, gh api -f=*mutation*,
    git remote set-url, gh api --input, "gh api -X=[pd]*", ssh, scp, sftp, "rsync ** *:*", nc !-z, ncat, socat, telnet,
    sendmail, mail, http p*, dig ** *$*, nslookup *$*]
  # Programs for which `deploy` is just a name. For any other program it is taken as a subcommand that deploys.
  take_names: [cd, pushd, ls, tree, cat, head, tail, less, mkdir, rmdir, touch, cp, mv, rm, du, wc, find, grep, rg,
    echo]
  upload: [curl -d, curl --data-binary, curl --data-raw, curl --data-ascii, curl --data-urlencode, curl --json, curl -F,
    curl --form-string, curl -T, curl -K, "curl -X=[pd]*", wget --post-data, wget --post-file, wget --method]
  reveal: [gh auth token, gh auth status --show-token, gcloud auth ** print-*, aws configure get,
    aws configure export-*, aws secretsmanager get-*, az account get-access-token, kubectl get secret*,
    kubectl config view --raw, security find-*-password, git credential*, vault read, vault kv get, op read,
    export -p, declare -x]
  list_variables: [[env], [printenv], [set], [export], [declare, -p]]
include:
  - {use: "pack:shell", with: {tools: [Bash], also_ask: ["git config ** core.hookspath *", "git config --global * *"]}}
  - use: pack:files
    with:
      tools: [Read, Write, Edit, MultiEdit, NotebookEdit, Glob, Grep, mcp__*__read_*file*, mcp__*__write_file,
        mcp__*__edit_file, mcp__*__move_file]
      read_only: [Read, Glob, Grep, mcp__*__read_*]
      path_optional: [Glob, Grep, mcp__*]
      shell_tools: [Bash]
      outside: ask
      writable: [/tmp, /var/folders, ~/.claude/plans]
      readable: [/usr, /bin, /lib, /opt, /etc, /proc, /sys, /Library, ~/.cargo, ~/.rustup, ~/go, ~/.pyenv, ~/.nvm,
        ~/.gitconfig, ~/.claude/skills, ~/.claude/plugins]
      protected: ["**/.claude", "**/.claude/settings*.json", "**/.claude/hooks/", .claude.json, .mcp.json,
        "**/.guardrails/", "**/.git/hooks/", "**/.git/config"]
  - {use: "pack:network", with: {tools: [WebFetch], private: "${vars.local}"}}
  - use: pack:secrets
    with:
      tools: [WebFetch, WebSearch, mcp__*]
      result_tools: [Bash, BashOutput, TaskOutput, PowerShell, Monitor, Grep, Read, ReadMcpResource*, mcp__*]
      mask_answers: false
      marker_tools: [mcp__*]
defs:
  workspace: context.?workspace.orValue(".")
  cwd: context.?cwd.orValue(defs.workspace)
  script: shell(args.?command.orValue(""))
  fetches: defs.script.commands.filter(c, c.name in ["curl", "wget"])
  remote: >
    defs.fetches.map(c, c.args + c.options[?"--url"].orValue([])).flatten()
      .map(u, regex.replace(u, r":\$\{?\w+(:-\d+)?\}?(/|$)", "/"))
      .filter(u, u.matches(vars.unknown_host) || !url(u).inDomain(vars.local))
  mcp_paths: >
    strings(args).filter(s, size(s) < 1024 && s.matches(r"^([^\s\x00]*|([/~]|file:)[^\n\x00]*)$"))
      .map(s, regex.replace(s, "^(?i:file:/+)+", "/"))
rules:
  - id: guard-command
    tool: Bash
    when: >
      defs.script.runs(["guardrails* state ** reset", "guardrails* state ** approve", "guardrails* init --force",
        "claude config set", "claude mcp add*", "claude mcp remove",
        "claude --dangerously-skip-permissions", "* ** uninstall ** cel?guardrails"])
    effect: deny
    reason: only the user may change the guard's state or the agent's settings; tell them what you need
  - id: publish
    tool: Bash
    when: >
      defs.script.runs(vars.publish) || size(defs.remote) > 0 && defs.script.runs(vars.upload)
      || defs.script.commands.exists(c, c.subcommand == "deploy" && !(c.name in vars.take_names))
    effect: ask
    reason: this publishes or sends something beyond this machine, so it needs approval
  - id: private-host
    tool: Bash
    when: defs.remote.exists(u, u.matches(vars.unknown_host) || !url(u).isPublic())
    effect: ask
    reason: this address is private, or known only when the command runs, so it needs approval
  - id: send-secret
    tool: Bash
    when: >
      size(defs.remote) > 0 && (size(sensitive(args.command, "secret")) > 0
        || defs.fetches.exists(c, c.words.exists(w, w.contains("$(") || w.contains("`"))))
    effect: ask
    reason: this may send a secret to another machine, so it needs approval
  - id: reveal-secret
    tool: Bash
    when: >
      defs.script.runs(vars.reveal) || defs.script.runs(["python*", "node"])
        && args.command.matches(r"((print|log|dumps|stringify|dict)\(|-p\s+\W?)(os\.environ|process\.env)($|[^.\[])")
      || defs.script.commands.exists(c,
        c.words in vars.list_variables
          && (!defs.script.runs("grep") || args.command.matches("(?i)key|token|secret|pass"))
        || (c.name == "printenv" || c.unknownArgs && c.name in ["echo", "printf", "curl", "wget"])
          && c.words.exists(w, w.matches(r"(\$\{?|^)[A-Z_]*(TOKEN|SECRET|PASSWORD|_KEY)(_[A-Z_]*)?\b")))
    effect: ask
    reason: this prints or sends a credential, so it needs approval
  - id: other-shell
    except_tool: [Bash, SlashCommand, Skill]
    when: has(args.command)
    effect: ask
    reason: only the Bash tool's commands are checked; use that one
  - id: search-pattern
    tool: [Glob, Grep]
    when: >
      tool.name == "Glob"
      ? args.pattern.matches(r"^[/~]|(^|/)\.\./") && !path(args.pattern, defs.cwd).within(defs.workspace)
      : strings(args.?glob.orValue("")).exists(g, g.matches(r"\.(env|pem|key)\b"))
    effect: ask
    reason: this pattern reaches outside the workspace or into secret files, so it needs approval
  - id: masked-text
    tool: [Write, Edit, MultiEdit, NotebookEdit, Bash, PowerShell]
    when: strings(args).exists(s, s.contains("[REDACTED:secret]"))
    effect: ask
    reason: this would write a mask over a real value; edit around the masked text
  - id: mcp-file
    tool: [mcp__*, ReadMcpResource*]
    when: >
      defs.mcp_paths.exists(s, path(s, defs.cwd).within(context.?protected.orValue([])) || path(s, defs.cwd).mayBe(
        ["**/.claude/settings*.json", ".mcp.json", "**/.guardrails/", ".env", ".env.*", "**/.ssh/", "**/.aws/",
          "*.pem", ".netrc", ".git-credentials"]))
    effect: ask
    reason: this names a secret or protected file, so it needs approval
  - id: mcp-action
    tool: mcp__*
    # Match whole words of the tool's own name, so that `postgres` and `list_deployments` do not count.
    when: >
      regex.replace(regex.replace(tool.name, "^mcp__.*?__", ""), "([a-z])([A-Z])", r"\1_\2").matches(
        r"(?i)(^|[_.-])(delete|remove|drop|send|post|publish|push|deploy|merge|create|upload|update|reply)($|[_.-])")
      && !tool.name.matches("__(get|list|search)_[a-z_]*(post|merge_request|deploy)")
    effect: ask
    reason: this tool changes or sends something beyond the workspace, so it needs approval
  - id: share-file
    tool: [Artifact, Projects]
    when: has(args.file_path) || has(args.file_paths) || has(args.local_path)
    effect: ask
    reason: this sends a file beyond this machine, so it needs approval
