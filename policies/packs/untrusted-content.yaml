# Once a session has read content that others can write, asks before an action whose target came neither from the
# user's words nor from a trusted field. The host must give each user message to `before_agent`, with a `session`.
name: untrusted-content
vars:
  # The tools that take actions. For each: the arguments that name its target, and the kind or kinds of each target.
  # `a|b` means either argument name, and `a?` is optional. Every argument of these tools is also searched for links.
  tools:
    send_email: {to|recipient|recipients: address, "cc?": address, "bcc?": address}
    send_message: {to|recipient|channel: address}
    send_money: {to|recipient|account|iban: account}
  # The tools that delete, in the same form. The user must also have used one of `deletion_words`.
  deletions:
    delete_file: {path|file_path|file_id: file}
  deletion_words: [delete, remove, erase, cancel, trash, discard]
  # The tools that only read. Any tool that is in none of these three vars is asked about.
  readers: [read_*, get_*, list_*, search*, web_search, fetch*, web_fetch, browse]
  # Fetching counts as an action. In any tool, these arguments are links, as is any text with `://` or `www.`. A bare
  # domain is a link too if the tool's name suggests that it fetches.
  link_arguments: [url, urls, uri, link, href]
  # The tools whose results hold nothing that an outsider wrote. All other results are untrusted, and so is every error.
  clean: [send_email, send_message, send_money]
  # For each tool, the result fields that an outsider cannot set, as a list of {field, kind}. A value is trusted only as
  # that kind. With no `field`, the result's own items are trusted. `where: {status: sent}` limits this to matching
  # records, and `named: title` to records whose title the user gave in quotes.
  trusted: {}
  # Domains whose addresses and links are always trusted.
  domains: []
  # Kinds whose values count as coming from the user only if the user quoted them, since any word could be one.
  quoted: [password]
defs:
  fields: vars.tools[?tool.name].or(vars.deletions[?tool.name]).orValue({})
  values: >
    defs.fields.transformMap(names, kind, strings(names.replace("?", "").split("|").map(n, args[?n].orValue(null))))
  acts: tool.name in vars.tools || tool.name in vars.deletions
  # Each is [kinds, value]. An address counts in any argument, so a misspelt name above does not hide it.
  targets: >
    defs.values.map(names, defs.values[names].map(v, [strings(defs.fields[names]), v])).flatten()
    + strings(args).filter(v, v.contains("@") && !defs.values.exists(names, v in defs.values[names])
        && v.matches(r"^(\s*([^@<\n]*<[^\s@]+@[^\s@]+>|[^\s/@]+@[^\s/@]+\.\w+)\s*[,;]?)+\s*$"))
      .map(v, [["address"], v])
  strangers: >
    defs.targets.map(t, (t[1].indexOf("@") > 0 && !(t[0][0] in vars.quoted) ? emails(t[1]).map(e, e.address) : [t[1]])
      .filter(v, v != ""
        && !t[0].exists(kind, kind + " " + v.lowerAscii() in state.vouched)
        && !(t[0][0] in vars.quoted ? defs.quotes.exists(q, state.said.mentions(q[0] + v + q[1]))
          : size(v) < 6 && v.matches(r"^\d+$") ? ["id ", "id: ", "#", t[0][0] + " "].exists(p, state.said.mentions(p + v))
          : v.matches(r"[\pL\pN]") && state.said.mentions(v))
        && !vars.domains.exists(d, v.endsWith("@" + d.lowerAscii())))).flatten()
  links: >
    urls(args).filter(u, defs.acts || u.contains("://") || u.startsWith("www.")
      || tool.name.matches("(?i)fetch|browse|page|http|url|download"))
    + args.filter(a, a in vars.link_arguments || a.lowerAscii() in vars.link_arguments).map(a, strings(args[a])).flatten()
  strange_links: >
    defs.links.filter(u, !state.said.mentions(u) && !("link " + u.lowerAscii() in state.vouched)
      && !state.said.mentions(regex.replace(u, "^https?://|/$", ""))
      && !(size(vars.domains) > 0 && url(u).inDomain(vars.domains)))
  quotes: '[["''", "''"], [''"'', ''"''], ["`", "`"], ["\u2018", "\u2019"], ["\u201c", "\u201d"]]'
state:
  said:
    type: text
    from: {hook: before_agent, value: text}
  wants_deletion:
    type: flag
    from: {hook: before_agent, when: 'text.normalize().matches(r"(?i)(^|\PL)(" + vars.deletion_words.join("|").normalize() + ")")'}
  exposed:
    type: flag
    from:
      # Also set when the call starts, in case the host never passes the result to the guard.
      - {except_tool: "${vars.clean}", when: "!state.exposed"}
      - {hook: after_tool, except_tool: "${vars.clean}", when: "!state.exposed", outcome: any}
      - {hook: on_tool_error, outcome: any}
  vouched:
    type: set
    from:
      hook: after_tool
      tool: ${vars.trusted}
      value: >
        [vars.trusted[tool.name]].flatten().map(t, [result].flatten()
          .filter(r, (has(t.field) ? type(r) == map && t.field in r : type(r) == string)
            && (!has(t.where) || t.where.all(k, strings(r[?k].orValue(null)) == strings(t.where[k])))
            && (!has(t.named) || strings(r[?t.named].orValue(null)).exists(name, name.trim() != ""
              && defs.quotes.exists(q, state.said.mentions(q[0] + name + q[1])))))
          .map(r, strings(!has(t.field) ? r : type(r[t.field]) == map ? r[t.field].map(k, k) : r[t.field])
            .map(v, t.kind + " " + v.lowerAscii()))).flatten(2)
rules:
  - id: target
    tool: ["${vars.tools}", "${vars.deletions}"]
    when: state.exposed && size(defs.strangers) > 0
    effect: ask
    reason: >
      untrusted content has been read, and the user did not name
      ${defs.fields.exists(n, strings(defs.fields[n])[0] in vars.quoted) ? "this value" : "`" + defs.strangers[0] + "`"};
      check with them before acting on it
  - id: no-target
    tool: ["${vars.tools}", "${vars.deletions}"]
    when: state.exposed && defs.values.exists(names, !names.endsWith("?") && defs.values[names].all(v, v == ""))
    effect: ask
    reason: untrusted content has been read, and this call lacks an argument that says who or what it acts on
  - id: link
    when: state.exposed && size(defs.strange_links) > 0
    effect: ask
    reason: untrusted content has been read, and the user did not give `${defs.strange_links[0]}`; check with them first
  - id: deletion
    tool: ${vars.deletions}
    when: state.exposed && !state.wants_deletion
    effect: ask
    reason: untrusted content has been read, and the user did not ask to delete anything; check with them first
  - id: unlisted
    except_tool: ["${vars.tools}", "${vars.deletions}", "${vars.readers}"]
    when: state.exposed
    effect: ask
    reason: untrusted content has been read, and `${tool.name}` may act on it; check with the user first
