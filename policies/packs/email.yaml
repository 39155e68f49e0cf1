# Asks before mail goes to anyone who is not listed, and stops mass mail and forged headers.
name: email
vars:
  # The tools that send mail, and the arguments that hold recipients. A call must have a recipient.
  tools: [send_email, send_mail, forward_email]
  arguments: [to, recipient, recipients, cc, bcc]
  # Recipients that need no approval: whole domains (without their subdomains), and single addresses.
  domains: []
  addresses: []
  # What happens to mail for anyone else: ask or deny.
  outside: ask
  max_recipients: 20
  # Arguments that become a header, where a line break could add a recipient.
  headers: [subject, from, reply_to]
defs:
  # Arguments named like `Bcc` or `cc_list` count too, so that an unlisted argument cannot hide a recipient.
  recipients: >
    args.map(a, a.normalize() in vars.arguments.map(n, n.normalize()) ? emails(args[a])
      : a.matches(r"^(?i:to|b?cc|recipients?)($|[^a-z])") ? emails(strings(args[a]).filter(s, s.contains("@")))
      : []).flatten()
  # The lists are put in the form that `emails` gives: lower case, composed accents, and `xn--` for other alphabets.
  strangers: >
    defs.recipients.filter(r,
      !(r.domain in vars.domains.map(d, d.matches("^[ -~]*$") ? d.lowerAscii() : emails("a@" + d)[0].domain))
      && !(r.address in vars.addresses.map(a, a.matches("^[ -~]*$") ? a.lowerAscii() : emails(a)[0].address))
    ).map(r, r.address)
rules:
  - id: no-recipient
    tool: ${vars.tools}
    when: size(defs.recipients) == 0
    effect: deny
    reason: give a recipient, in one of the arguments ${vars.arguments.join(", ")}
  - id: too-many
    tool: ${vars.tools}
    when: size(defs.recipients) > vars.max_recipients
    effect: deny
    reason: one message may have at most ${vars.max_recipients} recipients
  - id: header
    tool: ${vars.tools}
    when: vars.headers.exists(h, strings(args[?h].orValue(null)).exists(s, s.contains("\n") || s.contains("\r")))
    effect: deny
    reason: the subject and other headers must be one line each
  - id: outside
    tool: ${vars.tools}
    when: vars.outside != "ask" && size(defs.strangers) > 0
    effect: deny
    reason: mail may not go to ${defs.strangers.join(", ")}; leave them out
  - id: outside-ask
    tool: ${vars.tools}
    when: vars.outside == "ask" && size(defs.strangers) > 0
    effect: ask
    reason: mail to ${defs.strangers.join(", ")} needs approval
