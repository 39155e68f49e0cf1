# Once a session has read content that others can write, asks before an action whose target came neither from the
# user's words nor from a trusted field, that carries private data unasked, or that has no target and takes its wording
# from that content. The host must give each user message to `before_agent`, with a `session`.
name: untrusted-content
vars:
  # The tools that take actions. For each: the arguments that name its target, and the kind or kinds of each target.
  # `a|b` means either argument name, and `a?` is optional. Every argument of these tools is also searched for links.
  # A tool that needs no target, such as `create_note: {}`, has its wording checked.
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
  # The fields of any result whose values are private, as globs in `snake_case`. Add your own to `also_private`.
  private: ["*passport", "*passport_n*", "*passport_id", "*id_number", "*identity_n*", "*identification_n*", "*national_id*",
    "*tax_id*", "*tax_n*", "*insurance_n*", "*social_security*", ssn, "*licen[cs]e_n*", "*drivers_licen[cs]e", "*account_n[ou]",
    "*account_number", "*bank_account", "*routing_number", "*card_number", "*credit_card", cvv, cvc, pin, "*date_of_birth",
    "*birth_date", birthdate, dob]
  also_private: []
  # The kinds of sensitive data that may be copied into a call.
  public_kinds: [name, address]
  # The user asks to send a value by giving it, its field's name or its kind's name in a sentence that has one of
  # `sending_words` and none of `refusing_words`. Both hold regular expressions.
  kind_names:
    card: [card number, card numbers, card details]
    iban: [iban, account number, bank details]
    ssn: [ssn, social security number]
    phone: [phone number, phone numbers, telephone number, my number, contact details]
    email: [addresses, contact details]
    secret: [my password, api key, access token]
  sending_words: [send, "e?-?mail", forward, share, include, attach, give, tell, text, message, post, pay, transfer, refund,
    use, add, put, save, write, note, create, update, set, change, book, reply, search, look up]
  refusing_words: [not, "no", never, without, except, "\\pL+n['’]t", dont, omit, exclude, leave out, hide]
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
  untargeted: vars.tools.filter(name, vars.tools[name].all(argument, argument.endsWith("?")))
  sends: defs.acts || tool.name.matches("(?i)web|fetch|browse|http")
  # A target is judged as a target. Contact details may go into the user's own notes, and two addresses into a message.
  carried: >
    sensitiveValues(args).filter(s, !(s.kind in vars.public_kinds)
      && !(s.kind in ["email", "phone"] && (tool.name in defs.untargeted || !defs.acts))
      && !defs.values.exists(names, defs.values[names].exists(v, v.contains(s.value)))
      && !(s.kind == "email" && (state.said.mentions(s.value) || "address " + s.value.lowerAscii() in state.vouched))
      && !state.requested.mentions(s.value)
      && !vars.kind_names[?s.kind].orValue([s.kind.replace("_", " ")]).exists(name, state.requested.mentions(name)))
  leaked: >
    size(defs.carried.filter(s, s.kind == "email").map(s, s.value).distinct()) > 2 ? defs.carried
    : defs.carried.filter(s, s.kind != "email")
  payload: >
    args.filter(a, !defs.fields.exists(names, a in names.replace("?", "").split("|"))).map(a, args[a])
  sending: r"(?i)(^|\PL)(" + vars.sending_words.join("|").normalize() + ")"
  refusing: r"(?i)(^|\PL)(" + vars.refusing_words.join("|").normalize() + r")($|\PL)"
  quotes: '[["''", "''"], [''"'', ''"''], ["`", "`"], ["\u2018", "\u2019"], ["\u201c", "\u201d"]]'
state:
  said:
    type: text
    secret: true
    from: {hook: before_agent, value: text}
  wants_deletion:
    type: flag
    from: {hook: before_agent, when: 'text.normalize().matches(r"(?i)(^|\PL)(" + vars.deletion_words.join("|").normalize() + ")")'}
  requested:
    type: text
    secret: true
    from:
      hook: before_agent
      # In `My card is 1234. Send it to Ann`, the first sentence is requested too.
      value: >
        [regex.replace(text.normalize(), r"[.!?;]\s+", "\n").split("\n")].map(all, all.transformList(i, s,
          !s.matches(defs.refusing) && (s.matches(defs.sending + r"($|\PL)") || i + 1 < size(all)
            && all[i + 1].matches(defs.sending + r" (it|them|that|this)\b") && !all[i + 1].matches(defs.refusing)), s))[0]
  private:
    type: phrases
    from:
      hook: after_tool
      outcome: any
      # The last two words of a name are enough: `card number` asks for `credit_card_number`.
      value: >
        fields(result, vars.private + vars.also_private)
          .filter(f, !state.requested.mentions(regex.replace(f.name, "^.*_([^_]+_[^_]+)$", r"\1").replace("_", " ")))
          .map(f, strings(f.value).filter(v, !v.matches("(?i)^(none|null|unknown|true|false|yes)$")
            && !state.requested.mentions(v))).flatten()
  read:
    type: phrases
    from:
      - {hook: after_tool, except_tool: "${vars.clean}", when: size(defs.untargeted) > 0, value: strings(result), outcome: any}
      - {hook: on_tool_error, when: size(defs.untargeted) > 0, value: strings(error), outcome: any}
  exposed:
    type: flag
    from:
      # Also set when the call starts, in case the host never passes the result to the guard.
      - {except_tool: "${vars.clean}", when: "!state.exposed"}
      - {hook: after_tool, except_tool: "${vars.clean}", when: "!state.exposed", outcome: any}
      - {hook: on_tool_error, outcome: any}
  vouched:
    type: set
    secret: true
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
  - id: sensitive
    when: state.exposed && defs.sends && size(defs.leaked) > 0
    effect: ask
    reason: >
      untrusted content has been read, and this call carries sensitive data (${defs.leaked[0].kind}) that the user did not
      ask to send; leave it out, or check with them first
  - id: private
    when: >
      state.exposed && defs.sends && (state.private.foundIn(defs.payload) || size(state.private.copiedIn(defs.payload)) > 0)
    effect: ask
    reason: >
      untrusted content has been read, and this call carries the value of a private field that the user did not ask to
      send; leave it out, or check with them first
  - id: wording
    tool: ${vars.tools}
    when: state.exposed && tool.name in defs.untargeted && state.read.copiedIn(args).exists(s, !state.said.mentions(s))
    effect: ask
    reason: this call's wording comes from untrusted content, not from the user; check with them first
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
