policy: pack:secrets
tests:
  - {tool: search, args: {query: reset a password, max_tokens: 5}, expect: allow}
  - {tool: post, args: {body: {note: password=hunter2}}, expect: {effect: deny, rules: in-call}}
  - {vars: {except_tools: [log_in]}, tool: log_in, args: {password: hunter2}, expect: allow}
  - {tool: read, result: fine, expect: allow}
  - {tool: read, result: {password: hunter2}, expect: {effect: rewrite, result: {password: "[REDACTED:secret]"}}}
  - {tool: read, error: timed out, expect: allow}
  - tool: read
    error: refused with password=hunter2
    expect: {effect: deny, response: {status: error, reason: "refused with password=[REDACTED:secret]"}}
  - {hook: after_agent, text: Done., expect: allow}
  - {hook: after_agent, text: password=hunter2, expect: {effect: rewrite, text: "password=[REDACTED:secret]"}}
  - {vars: {mask_answers: false}, hook: after_agent, text: password=hunter2, expect: allow}
  - {tool: set_env, args: {env: [{value: "a=[REDACTED:secret]"}]}, expect: {effect: deny, rules: marker-in-call}}
  - {vars: {except_tools: [log_in]}, tool: log_in, args: {password: "[REDACTED:secret]"}, expect: deny}
  - {vars: {marker_tools: [save]}, tool: summarise, args: {text: "[REDACTED:secret]"}, expect: allow}
