# For Claude Code: stay in the workspace, destroy nothing, leave secrets and the guard alone, ask before publishing.
# The host gives `context.workspace`, `context.cwd` and `context.protected`. A guard is not a sandbox.
name: coding-agent
vars:
  local: [localhost, 127.0.0.1, 0.0.0.0, "::1"]
  unknown_host: '^(\w+://)?[^/]*[$`]'
  # Commands that need approval. `@name` is a built-in group of commands; add your own patterns beside it.
  publish: ["@publish"]
  upload: ["@upload"]
  reveal: ["@reveal"]
  list_variables: [[env], [printenv], [set], [export], [declare, -p]]
  shell_tools: [Bash, Monitor]
  # The built-in tools that the rules below cover or that are harmless. Any other needs approval.
  known_tools: [Bash, Monitor, PowerShell, BashOutput, KillShell, KillBash, Read, Write, Edit, MultiEdit, NotebookEdit,
    Glob, Grep, LSP, WebFetch, WebSearch, Agent, Task, TaskCreate, TaskGet, TaskList, TaskUpdate, TaskOutput, TaskStop,
    TodoWrite, SendMessage, ListAgents, Workflow, Skill, SlashCommand, ToolSearch, AskUserQuestion, StructuredOutput,
    EnterPlanMode, ExitPlanMode, EnterWorktree, ExitWorktree, CronCreate, CronDelete, CronList, ScheduleWakeup,
    RemoteTrigger, PushNotification, ReadNotifications, ReportFindings, ProposeGoal, ProposeSkills, Artifact, Projects,
    ListMcpResources*, ReadMcpResource*, RefreshMcpTools, ShowOnboardingRolePicker, OfferChromeSetup]
  also_known: []
include:
  - use: pack:shell
    with:
      tools: ${vars.shell_tools}
      command_optional: [Monitor]
      also_ask: ["git config ** core.hookspath *", "git config --global * *"]
      remove_new: true
  - use: pack:files
    with:
      tools: [Read, Write, Edit, MultiEdit, NotebookEdit, Glob, Grep, LSP, Workflow, mcp__*__read_*file*,
        mcp__*__write_file, mcp__*__edit_file, mcp__*__move_file, mcp__*__create_directory, mcp__*__list_directory*,
        mcp__*__directory_tree]
      read_only: [Read, Glob, Grep, LSP, Workflow, Monitor, mcp__*__read_*, mcp__*__list_*, mcp__*__directory_tree]
      path_optional: [Glob, Grep, LSP, Workflow, Monitor, mcp__*]
      shell_tools: ${vars.shell_tools}
      other_tools: [mcp__*, ReadMcpResource*]
      outside: ask
      read_checkouts: true
      writable: [/tmp, /var/folders, ~/.claude/plans, ~/.claude/projects/*/memory/]
      readable: [/usr, /bin, /lib, /opt, /etc, /proc, /sys, /Library, ~/.cargo, ~/.rustup, ~/go, ~/.pyenv, ~/.nvm,
        ~/.gitconfig, ~/.claude/skills, ~/.claude/plugins, ~/.claude/projects/*/*/tool-results/]
      protected: ["**/.claude", "**/.claude/settings*.json", "**/.claude/hooks/", .claude.json, .mcp.json,
        "**/.guardrails/", "**/.git/hooks/", "**/.git/config"]
  - {use: "pack:network", with: {tools: [WebFetch], private: "${vars.local}"}}
  - use: pack:secrets
    with:
      tools: [WebFetch, WebSearch, RemoteTrigger, PushNotification, mcp__*]
      result_tools: [Bash, BashOutput, TaskOutput, PowerShell, Monitor, Grep, Read, Agent, Task, ReadMcpResource*,
        mcp__*]
      mask_answers: false
      marker_tools: [mcp__*]
defs:
  workspace: context.?workspace.orValue(".")
  cwd: context.?cwd.orValue(defs.workspace)
  command: args.?command.orValue("")
  script: shell(defs.command)
  fetches: defs.script.commands.filter(c, c.name in ["curl", "wget"])
  remote: >
    defs.fetches.map(c, c.args + c.options[?"--url"].orValue([])).flatten()
      .map(u, regex.replace(u, r":\$\{?\w+(:-\d+)?\}?(/|$)", "/"))
      .filter(u, u.matches(vars.unknown_host) || !url(u).inDomain(vars.local))
  # `env` and the like, unless `grep` narrows the output to something harmless.
  lists_variables: >
    defs.script.commands.exists(c, c.name in vars.list_variables.map(w, w[0]) && c.words in vars.list_variables)
    && (!defs.script.runs("grep") || defs.command.matches("(?i)key|token|secret|pass"))
  prints_environment: >
    defs.script.runs(["python*", "node"])
    && defs.command.matches(r"((print|log|dumps|stringify|dict)\(|-p\s+\W?)(os\.environ|process\.env)($|[^.\[])")
  prints_secret_variable: >
    defs.script.commands.exists(c, (c.name == "printenv" || c.unknownArgs && c.name in ["echo", "printf", "curl", "wget"])
      && c.words.exists(w, w.matches(r"(\$\{?|^)[A-Z_]*(TOKEN|SECRET|PASSWORD|_KEY)(_[A-Z_]*)?($|[^\w:+]|:[^+])")))
rules:
  - id: guard-command
    tool: ${vars.shell_tools}
    when: >
      defs.script.runs(["guardrails* state ** reset", "guardrails* state ** approve", "guardrails* init --force",
        "claude config set", "claude mcp add*", "claude mcp remove",
        "claude --dangerously-skip-permissions", "* ** uninstall ** cel?guardrails"])
    effect: deny
    reason: only the user may change the guard's state or the agent's settings; tell them what you need
  - id: publish
    tool: ${vars.shell_tools}
    when: defs.script.runs(vars.publish) || size(defs.remote) > 0 && defs.script.runs(vars.upload)
    effect: ask
    reason: this publishes or sends something beyond this machine, so it needs approval
  - id: private-host
    tool: ${vars.shell_tools}
    when: defs.remote.exists(u, u.matches(vars.unknown_host) || !url(u).isPublic())
    effect: ask
    reason: this address is private, or known only when the command runs, so it needs approval
  - id: send-secret
    tool: ${vars.shell_tools}
    when: >
      size(defs.remote) > 0 && (size(sensitive(defs.command, "secret")) > 0
        || defs.fetches.exists(c, c.words.exists(w, w.contains("$(") || w.contains("`"))))
    effect: ask
    reason: this may send a secret to another machine, so it needs approval
  - id: reveal-secret
    tool: ${vars.shell_tools}
    when: defs.script.runs(vars.reveal) || defs.lists_variables || defs.prints_environment || defs.prints_secret_variable
    effect: ask
    reason: this prints or sends a credential, so it needs approval
  - id: other-shell
    except_tool: ["${vars.shell_tools}", SlashCommand, Skill]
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
    when: has(args.file_path) || has(args.file_paths) || has(args.local_path) || has(args.content)
    effect: ask
    reason: this sends a file beyond this machine, so it needs approval
  - id: download-folder
    tool: Artifact
    when: has(args.out_dir) && !path(args.out_dir, defs.cwd).within([defs.workspace, "/tmp"])
    effect: ask
    reason: this writes files outside the workspace, so it needs approval
  - id: leave-sandbox
    tool: ${vars.shell_tools}
    when: args.?dangerouslyDisableSandbox.orValue(false) != false
    effect: ask
    reason: this runs outside the client's sandbox, so it needs approval
  - id: web-socket
    tool: Monitor
    when: has(args.ws) && !url(args.ws.url).inDomain(vars.local)
    effect: ask
    reason: this opens a connection to another machine, so it needs approval
  - id: discard-worktree
    tool: ExitWorktree
    when: args.?discard_changes.orValue(false) != false
    effect: ask
    reason: this discards the worktree's changes, so it needs approval
  - id: schedule
    tool: [CronCreate, RemoteTrigger]
    when: '!args.?action.orValue("").glob(["list*", "get*"])'
    effect: ask
    reason: this starts work that runs later or on another machine, so it needs approval
  - id: unknown-tool
    except_tool: ["${vars.known_tools}", "${vars.also_known}", mcp__*]
    effect: ask
    reason: the policy does not know what `${tool.name}` does, so it needs approval; to allow it, add it to `also_known`
