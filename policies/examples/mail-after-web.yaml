# No outside mail after reading the web, since a page may carry instructions.
name: mail-after-web
vars:
  web_tools: [fetch_url, web_search]
  own_domains: [example.com]
state:
  read_web:
    type: flag
    # Set as the call starts: even its error can carry a page's words.
    from: {tool: "${vars.web_tools}"}
rules:
  - id: outside-mail
    tool: send_email
    when: >
      state.read_web &&
      ["to", "cc", "bcc"].exists(field,
        field in args && args[field] != null &&
        emails(args[field]).exists(recipient, !(recipient.domain in vars.own_domains)))
    effect: deny
    reason: this conversation has read the web, so mail may only go to our own domains
