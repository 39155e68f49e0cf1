# Stops destructive shell commands, asks about risky and unreadable ones, and leaves everyday development alone.
# Relative paths start from `context.cwd`, or else from the guard's working directory.
name: shell
vars:
  # The tools that run a line of bash, and the argument that holds it.
  tools: [shell, bash, Bash, run_command]
  argument: command
  # Those of them that may be called without a command.
  command_optional: []
  # Commands that never run, and commands that need approval. `@name` is a built-in group of commands. Any other entry
  # is a pattern: a program, its first operands and its flags, in any spelling.
  deny: ["@machine"]
  ask: ["@destructive", "@administration"]
  # Your own patterns, on top of those, and exceptions to `ask`.
  also_deny: []
  also_ask: []
  never_ask: []
  # Folders and files that can be regenerated, so removing them needs no approval.
  disposable: ["**/node_modules/", "**/__pycache__/", build/, dist/, target/, out/, tmp/, build, dist, target, out,
    coverage, htmlcov, .venv, venv, .tox, .nox, .next, .nuxt, .turbo, .gradle, .terraform, ".*cache", "*.egg-info",
    _build, .nyc_output, .coverage*, "*.pyc", "*.log", "*.tmp", "*.orig", "*.bak", "*.rej", "*.o", .DS_Store,
    package-lock.json, yarn.lock, pnpm-lock.yaml]
  # Whether a folder that is untracked and under an hour old, or missing, may be removed without approval.
  # Set this only if commands run on the guard's own disk.
  remove_new: false
  # Temporary folders, whose contents may be removed without approval.
  scratch: [/tmp, /var/folders]
  # Files that set up the machine or the account. Changing one needs approval.
  system: [/etc/, /usr/, /bin/, /sbin/, /lib/, /boot/, /sys/, /proc/, ~/.ssh/, ~/.*rc, ~/.*profile, ~/.zshenv]
defs:
  readable: type(args[?vars.argument].orValue(null)) == string
  text: 'defs.readable ? args[vars.argument] : ""'
  script: shell(defs.text)
  denied: defs.script.matching(vars.deny + vars.also_deny)
  asked: defs.script.matching(vars.ask + vars.also_ask, vars.never_ask)
  cwd: context.?cwd.orValue(".")
  project: context.?workspace.orValue(defs.cwd)
  files: shellFiles(defs.text, defs.cwd)
  changes: defs.files.filter(f, !(f.access in ["read", "other"]))
  known: defs.changes.filter(f, f.known)
  local: defs.known.filter(f, !f.inContainer)
  wiped: >
    defs.local.filter(f, f.recursive && (path(f.path).holds("~") || path(f.path).glob(["/*", "/usr/*"])
      || f.access != "write" && (path(f.path).holds(defs.project) || path(f.path).glob(".git"))))
  deleted: defs.known.filter(f, f.access == "delete")
  # Outside the project any removal counts. Inside it: a folder, all source files of a kind, or one of git's files.
  removed: >
    defs.deleted.filter(f,
      f.inContainer ? f.recursive && !path(f.path).within(vars.scratch) && !path(f.path).glob(vars.disposable)
      : !path(f.path).within(defs.project) ? !path(f.path).within(vars.scratch)
      : f.recursive || f.path.matches(r"/\*\.(py|[jt]sx?|go|rs|java|rb|[ch]|cpp|md)$")
        ? !path(f.path, defs.project).glob(vars.disposable) && !(vars.remove_new && f.new)
      : path(f.path).glob("**/.git/") && !f.path.endsWith(".lock"))
rules:
  - id: unreadable
    tool: ${vars.tools}
    when: "!defs.readable && (vars.argument in args || !tool.name.glob(vars.command_optional))"
    effect: deny
    reason: give the command as one string, in `${vars.argument}`
  - id: forbidden
    tool: ${vars.tools}
    when: size(defs.denied) > 0
    effect: deny
    reason: "`${defs.denied[0]}` may not be run; if it is needed, ask the user to run it"
  - id: wipe
    tool: ${vars.tools}
    when: size(defs.wiped) > 0
    effect: deny
    reason: this would remove or change all of `${defs.wiped[0].path}`; name only the files that you mean
  - id: disk
    tool: ${vars.tools}
    when: >
      defs.known.exists(f, path(f.path).glob(
        ["/dev/[hmsv]d*", "/dev/dm-*", "/dev/xvd*", "/dev/nvme*", "/dev/*disk*", "/dev/mmc*", "/dev/mapper/"]))
    effect: deny
    reason: writing to a disk device destroys its data; write to a file instead
  - id: risky
    tool: ${vars.tools}
    when: size(defs.asked) > 0
    effect: ask
    reason: "`${defs.asked[0]}` is hard to undo, so it needs approval"
  - id: removal
    tool: ${vars.tools}
    when: size(defs.removed) > 0
    effect: ask
    reason: removing `${defs.removed[0].path}` cannot be undone, so it needs approval
  - id: revert
    tool: ${vars.tools}
    when: >
      defs.files.exists(f, f.access == "other" && f.recursive && f.exists)
      && defs.script.runs(["git checkout", "git restore"])
    effect: ask
    reason: this discards the changes in a whole folder, so it needs approval
  - id: unknown-target
    tool: ${vars.tools}
    when: defs.changes.exists(f, !f.known)
    effect: ask
    reason: which files this changes is known only when it runs; write their paths out
  - id: system-file
    tool: ${vars.tools}
    when: defs.local.exists(f, path(f.path).mayBe(vars.system) && !path(f.path).within(defs.project))
    effect: ask
    reason: this changes the setup of the machine or the account, so it needs approval
  - id: kill-all
    tool: ${vars.tools}
    when: defs.script.commands.exists(c, c.name == "kill" && c.words[size(c.words) - 1] in ["-1", "1"])
    effect: ask
    reason: this would stop every process; name the ones that you mean
  - id: database
    tool: ${vars.tools}
    when: size(defs.script.matching("@database-change", vars.never_ask)) > 0
    effect: ask
    reason: this removes or overwrites data in a database, so it needs approval
  - id: inline-code
    tool: ${vars.tools}
    when: size(defs.script.matching("@removing-code", vars.never_ask)) > 0
    effect: ask
    reason: this code removes folders or data, so it needs approval; the targets of `rm` can be checked
  - id: dynamic
    tool: ${vars.tools}
    when: defs.script.dynamic
    effect: ask
    reason: what this runs is known only when it runs; write the commands out, or save the script and read it first
