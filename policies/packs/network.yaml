# Keeps fetching tools on the public web, and optionally on a list of domains.
name: network
vars:
  # The tools that fetch, and the arguments that hold a URL or a list of URLs. A call must have one.
  tools: [fetch, fetch_url, web_fetch, http_get, http_post, http_request, get_webpage, browse, navigate, WebFetch]
  arguments: [url, urls, uri, base_url, proxy]
  # If not empty, the only domains that may be reached. Subdomains are included.
  domains: []
  # Domains that may never be reached.
  blocked: []
  # Local or private hosts that may be reached, such as `localhost`.
  private: []
defs:
  given: vars.arguments.filter(a, args[?a].orValue(null) != null).map(a, [args[a]]).flatten(2)
  remote: defs.given.map(u, url(u)).filter(u, !(u.getScheme() in ["http", "https"] && u.inDomain(vars.private)))
rules:
  - id: no-url
    tool: ${vars.tools}
    when: size(defs.given) == 0 || defs.given.exists(u, type(u) != string)
    effect: deny
    reason: give the URL as text, in one of the arguments ${vars.arguments.join(", ")}
  - id: not-public
    tool: ${vars.tools}
    when: defs.remote.exists(u, !u.isPublic())
    effect: deny
    reason: only public http and https addresses may be fetched
  - id: blocked
    tool: ${vars.tools}
    when: defs.remote.exists(u, u.inDomain(vars.blocked))
    effect: deny
    reason: this site is blocked; use another source
  - id: unlisted
    tool: ${vars.tools}
    when: size(vars.domains) > 0 && defs.remote.exists(u, !u.inDomain(vars.domains))
    effect: deny
    reason: >
      only ${size(vars.domains) > 50 ? "the approved domains" : vars.domains.join(", ")} and their subdomains may be
      fetched
