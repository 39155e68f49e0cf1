# Keeps file tools and shell commands inside a workspace, and blocks reading secrets and changing protected files.
name: files
vars:
  # The tools that take paths. Those that are not also in `read_only` count as writing.
  tools: [read_file, read_text_file, read_media_file, read_multiple_files, list_directory, list_directory_with_sizes,
    directory_tree, search_files, get_file_info, write_file, edit_file, append_file, create_directory, move_file,
    copy_file, delete_file, Read, Write, Edit, MultiEdit, NotebookEdit, Glob, Grep]
  read_only: [read_*, list_*, directory_tree, search_files, get_file_info, Read, Glob, Grep]
  # Globs for the arguments that hold a path or a list of paths. A call must have one, unless its tool is in
  # `path_optional`, or only reads and is given no arguments at all.
  arguments: ["*path", "*paths", file, filename, file_name, directory, dir, folder, source, src, destination, dest, dst,
    target]
  path_optional: [Glob, Grep]
  # The tools that run a line of bash, and the argument that holds it.
  shell_tools: [shell, bash, Bash, run_command]
  shell_argument: command
  # Tools of unknown purpose. If any of their arguments names a secret or protected file, the call needs approval.
  other_tools: []
  # The folder to stay in. Empty: `context.workspace`, or else the guard's working directory.
  workspace: ""
  # Other folders that may be written, and others that may only be read. A pattern such as `/srv/*/out/` works too.
  writable: []
  readable: []
  # Whether a worktree's main checkout, and the repositories beside the workspace, may be read.
  read_checkouts: false
  # What happens to a path outside all of those: deny or ask.
  outside: deny
  # Files that may not be read, and exceptions.
  secrets: [.env, .env.*, "*.env", .envrc, "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.tfstate", id_rsa, id_ecdsa,
    id_ed25519, .netrc, .pgpass, .pypirc, .git-credentials, credentials.json, .credentials.json, secrets.y*ml,
    "**/.ssh/", "**/.aws/", "**/.gnupg/", "**/.kube/", "**/.azure/", ~/.config/gcloud/, ~/.config/gh/, ~/.npmrc,
    ~/.docker/config.json, ~/.cargo/credentials*, ~/.*_history, /etc/shadow, /proc/**/environ, ~/.claude.json,
    ~/.config/git/credentials]
  not_secrets: ["*.example", "*.sample", "*.template", "*.dist", "*.pub", example.env, cacert.pem]
  # Files that may be read but not changed. The paths in `context.protected`, and all below them, are protected too.
  protected: ["**/.guardrails/", .git, "**/.git/hooks/", "**/.git/config"]
defs:
  workspace: 'vars.workspace != "" ? vars.workspace : context.?workspace.orValue(".")'
  cwd: context.?cwd.orValue(defs.workspace)
  kept: context.?protected.orValue([])
  given: >
    args.filter(a, (a.glob(vars.arguments) || a.lowerAscii().glob(vars.arguments)) && args[a] != null)
      .map(a, [args[a]]).flatten(2)
  is_shell: tool.name.glob(vars.shell_tools) && (vars.shell_argument in args || !tool.name.glob(vars.path_optional))
  files: >
    defs.is_shell ? shellFiles(args[vars.shell_argument], defs.cwd)
    : (size(defs.given) > 0 ? defs.given : ["."]).map(p, {"path": p, "known": true, "exists": true, "recursive": true,
        "inContainer": false, "access": tool.name.glob(vars.read_only) ? "read" : "write"})
  outside: >
    defs.files.filter(f, f.known && !f.inContainer && (f.exists || !(f.access in ["read", "other"]))
      && !path(f.path, defs.cwd).within([defs.workspace] + vars.writable)
      && !path(f.path, defs.cwd).glob(vars.writable.filter(p, p.contains("*/"))))
  strays: >
    defs.outside.filter(f, !(f.access in ["read", "other"] && (path(f.path, defs.cwd).within(vars.readable)
        || path(f.path, defs.cwd).glob(vars.readable.filter(p, p.contains("*/")))))
      && !(f.access == "read" && vars.read_checkouts && path(f.path, defs.cwd).within(relatedCheckouts(defs.workspace))))
  secret: >
    defs.files.filter(f, (f.access in ["read", "other"] || !defs.is_shell)
      && path(f.path, defs.cwd).mayBe(vars.secrets) && !path(f.path, defs.cwd).glob(vars.not_secrets))
  guarded: >
    defs.files.filter(f, f.access != "read" && (path(f.path, defs.cwd).mayBe(vars.protected)
      || path(f.path, defs.cwd).mayBeWithin(defs.kept) || f.recursive && path(f.path, defs.cwd).mayHold(defs.kept)))
  # The arguments of one of `other_tools` that could be paths: no prose, and no `process.env`.
  possible_paths: >
    strings(args).filter(s, size(s) < 1024 && s.matches(r"^([^\s\x00]*|([/~]|file:)[^\n\x00]*)$")
      && !s.matches(r"^(process|import\.meta)\.env$")).map(s, regex.replace(s, "^(?i:file:/+)+", "/"))
  mentioned: >
    defs.possible_paths.filter(p, path(p, defs.cwd).mayBeWithin(defs.kept) || path(p, defs.cwd).mayBe(vars.protected)
      || path(p, defs.cwd).mayBe(vars.secrets) && !path(p, defs.cwd).glob(vars.not_secrets))
rules:
  - id: no-path
    tool: ${vars.tools}
    when: >
      size(defs.given) == 0 && !tool.name.glob(vars.path_optional + (size(args) == 0 ? vars.read_only : []))
      || defs.given.exists(p, type(p) != string)
    effect: deny
    reason: give the path as text, in one of the arguments ${vars.arguments.join(", ")}
  - id: outside
    tool: ["${vars.tools}", "${vars.shell_tools}"]
    when: vars.outside != "ask" && size(defs.strays) > 0
    effect: deny
    reason: "`${defs.strays[0].path}` is outside the workspace; use files inside it"
  - id: outside-ask
    tool: ["${vars.tools}", "${vars.shell_tools}"]
    when: vars.outside == "ask" && size(defs.strays) > 0
    effect: ask
    reason: "`${defs.strays[0].path}` is outside the workspace, so it needs approval"
  - id: secret
    tool: ["${vars.tools}", "${vars.shell_tools}"]
    when: defs.secret.exists(f, f.access == "read")
    effect: deny
    reason: "`${defs.secret[0].path}` holds secrets and may not be read; ask the user for what you need from it"
  - id: protected
    tool: ["${vars.tools}", "${vars.shell_tools}"]
    when: defs.guarded.exists(f, f.access != "other")
    effect: deny
    reason: "`${defs.guarded[0].path}` is or holds a protected file; tell the user what you would change"
  - id: handled
    tool: ["${vars.tools}", "${vars.shell_tools}"]
    when: size(defs.secret + defs.guarded) > 0
    effect: ask
    reason: "`${(defs.secret + defs.guarded)[0].path}` is secret or protected, so using it needs approval"
  - id: mentioned
    tool: ${vars.other_tools}
    except_tool: ${vars.tools}
    when: size(defs.mentioned) > 0
    effect: ask
    reason: "`${defs.mentioned[0]}` is secret or protected, so using it needs approval"
  - id: unknown-target
    tool: ${vars.shell_tools}
    when: defs.files.exists(f, !f.known && !(f.access in ["read", "other"]))
    effect: ask
    reason: which files this changes is known only when it runs; write their paths out
