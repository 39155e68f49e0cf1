# Masks personal data before the model or the user reads it, and keeps the most sensitive kinds out of tool calls.
name: pii
vars:
  # The kinds that are masked in results, errors and the final answer, and the tools whose results are masked.
  mask: [card, iban, ssn, email, phone]
  result_tools: ["*"]
  mask_answers: true
  # The kinds that no call may carry, and that are masked in the user's message too.
  block: [card, ssn]
  # The tools that `block` applies to, and exceptions that are meant to take such data, such as a payment tool.
  tools: ["*"]
  except_tools: []
  mask_messages: true
  # The tools that may not be given a marker such as `[REDACTED:email]`.
  marker_tools: ["*"]
  # The kinds that the model sees as `<email_1>`, in the user's message too. They are left out of `mask`.
  placeholders: []
  # The arguments in which a placeholder turns back into its value, such as `{send_email: [to, cc]}`.
  reveal: {}
  # The values that the user gets back in the answer: `own` (those that they typed), `all` or `none`.
  answer: own
placeholders:
  kinds: ${vars.placeholders}
  reveal: ${vars.reveal}
  answer: ${vars.answer}
rules:
  - id: in-call
    tool: ${vars.tools}
    except_tool: ${vars.except_tools}
    when: size(sensitive(args, vars.block)) > 0
    effect: deny
    reason: the arguments hold personal data (${sensitive(args, vars.block).join(", ")}); leave it out
  - id: marker-in-call
    tool: ${vars.marker_tools}
    when: >
      strings(args).exists(s,
        s.contains("[REDACTED:") &&
        (vars.mask + vars.block + vars.placeholders).exists(kind, s.contains("[REDACTED:" + kind + "]")))
    effect: deny
    reason: this would put a mask in place of a real value; leave the masked text as it is, or out of the call
  - id: in-message
    hook: before_agent
    when: vars.mask_messages && size(sensitive(text, vars.block)) > 0
    effect: rewrite
    set: {text: "redact(text, vars.block)"}
    reason: personal data in the message was masked
  - id: in-result
    hook: after_tool
    tool: ${vars.result_tools}
    when: size(sensitive(result, vars.mask)) > 0
    effect: rewrite
    set: {result: "redact(result, vars.mask)"}
    reason: personal data in the result was masked
  - id: in-error
    hook: on_tool_error
    tool: ${vars.result_tools}
    when: size(sensitive(error.message, vars.mask)) > 0
    effect: deny
    reason: ${redact(error.message, vars.mask)}
  - id: in-answer
    hook: after_agent
    when: vars.mask_answers && size(sensitive(text, vars.mask)) > 0
    effect: rewrite
    set: {text: "redact(text, vars.mask)"}
    reason: personal data in the answer was masked
