# Stops destructive shell commands, asks about risky and unreadable ones, and leaves everyday development alone.
# Relative paths start from `context.cwd`, or else from the guard's working directory.
name: shell
vars:
  # The tools that run a line of bash, and the argument that holds it.
  tools: [shell, bash, Bash, run_command]
  argument: command
  # Commands that never run. A pattern is a program, its first operands and its flags, in any spelling.
  # `**` is any number of operands, and `!-n` says that a flag is absent.
  deny: [mkfs*, mke2fs, mkswap, wipefs, blkdiscard, fdisk !-l, sfdisk !-l, sgdisk, parted !-l, diskutil erase*,
    shutdown, reboot, halt, poweroff, systemctl poweroff, systemctl reboot, systemctl halt, rm --no-preserve-root,
    "init [06]", "telinit [06]"]
  # Commands that need approval.
  ask: [sudo, doas, su, pkexec, shred, killall, pkill -u, crontab !-l, userdel, passwd, iptables, ufw, mount *, umount,
    systemctl stop, systemctl disable, systemctl mask, chmod -R *777, chmod *+s, dropdb, redis-cli ** flush*, git $*,
    git reset --hard, git clean !-n, git checkout -f, "git checkout ** [.*]", "git restore ** [.*] !--staged",
    "git restore ** [.*] --worktree", git rm -f -r, git switch -f, git stash drop, git stash clear, git branch -D,
    git branch -d -f, git push -f, git push --force-with-lease, git push -d, git push --mirror, git push --prune,
    "git push ** [+:]*", git filter-*, git reflog expire, git update-ref -d, git gc --prune=now,
    git worktree remove --force, "* ** migrate reset", "* ** db:drop", "* ** db:reset", "* manage.py flush",
    alembic downgrade base, docker rm *$*, kubectl scale, docker ** prune, docker volume rm, docker compose down -v,
    docker-compose down -v, kubectl delete, kubectl drain, helm uninstall, helm delete, terraform destroy,
    terraform apply -destroy, tofu destroy, pulumi destroy, aws ** delete-*, aws ** terminate-*, "aws s3 r[mb]",
    gcloud ** delete, az ** delete, gsutil ** rm, gh * delete, pkill ., "pkill .[*]"]
  # Your own patterns, on top of those.
  also_deny: []
  also_ask: []
  # Folders and files that can be regenerated, so removing them needs no approval.
  disposable: ["**/node_modules/", "**/__pycache__/", build/, dist/, target/, out/, tmp/, build, dist, target, out,
    coverage, htmlcov, .venv, venv, .tox, .nox, .next, .nuxt, .turbo, .gradle, .terraform, ".*cache", "*.egg-info",
    _build, .nyc_output, .coverage*, "*.pyc", "*.log", "*.tmp", "*.orig", "*.bak", "*.rej", "*.o", .DS_Store,
    package-lock.json, yarn.lock, pnpm-lock.yaml]
  # Temporary folders, whose contents may be removed without approval.
  scratch: [/tmp, /var/folders]
  # Files that set up the machine or the account. Changing one needs approval.
  system: [/etc/, /usr/, /bin/, /sbin/, /lib/, /boot/, /sys/, /proc/, ~/.ssh/, ~/.*rc, ~/.*profile, ~/.zshenv]
defs:
  readable: type(args[?vars.argument].orValue(null)) == string
  text: 'defs.readable ? args[vars.argument] : ""'
  script: shell(defs.text)
  denied: (vars.deny + vars.also_deny).filter(p, defs.script.runs(p))
  asked: (vars.ask + vars.also_ask).filter(p, defs.script.runs(p))
  cwd: context.?cwd.orValue(".")
  project: context.?workspace.orValue(defs.cwd)
  files: shellFiles(defs.text, defs.cwd)
  changes: defs.files.filter(f, !(f.access in ["read", "other"]))
  known: defs.changes.filter(f, f.known)
  wiped: >
    defs.known.filter(f, f.recursive && (path(f.path).holds("~") || path(f.path).glob(["/*", "/usr/*"])
      || f.access != "write" && (path(f.path).holds(defs.project) || path(f.path).glob(".git"))))
  removed: >
    defs.known.filter(f, f.access == "delete" && (!path(f.path).within(defs.project) ? !path(f.path).within(vars.scratch)
      : f.recursive || f.path.matches(r"/\*\.(py|[jt]sx?|go|rs|java|rb|[ch]|cpp|md)$")
        ? !path(f.path, defs.project).glob(vars.disposable)
      : path(f.path).glob("**/.git/") && !f.path.endsWith(".lock")))
rules:
  - id: unreadable
    tool: ${vars.tools}
    when: "!defs.readable"
    effect: deny
    reason: give the command as one string, in `${vars.argument}`
  - id: forbidden
    tool: ${vars.tools}
    when: defs.script.runs(vars.deny + vars.also_deny)
    effect: deny
    reason: "`${defs.denied[0].split(' !')[0]}` may not be run; if it is needed, ask the user to run it"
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
    when: defs.script.runs(vars.ask + vars.also_ask)
    effect: ask
    reason: "`${defs.asked[0].split(' !')[0]}` is hard to undo, so it needs approval"
  - id: removal
    tool: ${vars.tools}
    when: size(defs.removed) > 0
    effect: ask
    reason: removing `${defs.removed[0].path}` cannot be undone, so it needs approval
  - id: revert
    tool: ${vars.tools}
    when: >
      defs.script.runs(["git checkout", "git restore"])
      && defs.files.exists(f, f.access == "other" && f.recursive && f.exists)
    effect: ask
    reason: this discards the changes in a whole folder, so it needs approval
  - id: unknown-target
    tool: ${vars.tools}
    when: defs.changes.exists(f, !f.known)
    effect: ask
    reason: which files this changes is known only when it runs; write their paths out
  - id: system-file
    tool: ${vars.tools}
    when: defs.known.exists(f, path(f.path).mayBe(vars.system) && !path(f.path).within(defs.project))
    effect: ask
    reason: this changes the setup of the machine or the account, so it needs approval
  - id: kill-all
    tool: ${vars.tools}
    when: defs.script.commands.exists(c, c.name == "kill" && c.words[size(c.words) - 1] in ["-1", "1"])
    effect: ask
    reason: this would stop every process; name the ones that you mean
  - id: database
    tool: ${vars.tools}
    when: >
      defs.script.runs(["psql", "mysql", "mariadb", "sqlite3", "duckdb", "mongosh", "mongo"])
      && defs.text.matches(r"(?i)\b(drop(Database)?|truncate|delete\s+from|(delete|update)Many|update\s+\S+\s+set)\b")
    effect: ask
    reason: this removes or overwrites data in a database, so it needs approval
  - id: inline-code
    tool: ${vars.tools}
    when: >
      defs.script.runs(["python*", "node", "perl", "ruby", "*awk"])
      && defs.text.matches(r"\b(rmtree|rmSync|rm_rf?|remove_tree)\b|\(\[?\\?[\x22\x27](sudo )?rm\b")
    effect: ask
    reason: this code removes folders; use `rm`, so that its targets can be checked
  - id: dynamic
    tool: ${vars.tools}
    when: defs.script.dynamic
    effect: ask
    reason: what this runs is known only when it runs; write the commands out, or save the script and read it first
