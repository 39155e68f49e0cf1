# Keeps keys, tokens and passwords out of tool calls, and masks them in results, errors and the final answer.
name: secrets
vars:
  # The tools that may not be given a secret, and those that are meant to take one, such as a login tool.
  tools: ["*"]
  except_tools: []
  # The tools whose results and errors are masked before the model reads them.
  result_tools: ["*"]
  # Whether the final answer is masked.
  mask_answers: true
  # The tools that may not be given a `[REDACTED:secret]` marker.
  marker_tools: ["*"]
rules:
  - id: in-call
    tool: ${vars.tools}
    except_tool: ${vars.except_tools}
    when: size(sensitive(args, "secret")) > 0
    effect: deny
    reason: the arguments hold a key, token or password; leave it out
  - id: marker-in-call
    tool: ${vars.marker_tools}
    when: strings(args).exists(s, s.contains("[REDACTED:secret]"))
    effect: deny
    reason: this would put a mask in place of a real value; leave the masked text as it is, or out of the call
  - id: in-result
    hook: after_tool
    tool: ${vars.result_tools}
    when: size(sensitive(result, "secret")) > 0
    effect: rewrite
    set: {result: 'redact(result, "secret")'}
    reason: secrets in the result were masked
  - id: in-error
    hook: on_tool_error
    tool: ${vars.result_tools}
    when: size(sensitive(error.message, "secret")) > 0
    effect: deny
    reason: ${redact(error.message, "secret")}
  - id: in-answer
    hook: after_agent
    when: vars.mask_answers && size(sensitive(text, "secret")) > 0
    effect: rewrite
    set: {text: 'redact(text, "secret")'}
    reason: secrets in the answer were masked
