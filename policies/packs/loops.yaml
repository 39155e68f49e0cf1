# Stops an agent that is stuck in a loop. Counts are per session, so the host must pass a session.
name: loops
vars:
  # The tools that are counted, and those that are not, such as one that is meant to be polled.
  tools: ["*"]
  except_tools: []
  # Limits per 10 minutes: calls that repeat without progress, and errors from one tool.
  max_repeats: 5
  max_errors: 10
  # Limits per hour: tool calls, and requests to the model.
  max_calls: 500
  max_model_calls: 500
state:
  repeats:
    type: count
    per: "[session, tool.name, args]"
    window: 10m
    from: {tool: "${vars.tools}", except_tool: "${vars.except_tools}"}
  # Each new result of a call is progress, and so is the same result after the agent has tried something new.
  outcomes:
    type: set
    secret: true
    per: "[session, tool.name, digest(args)]"
    window: 10m
    from:
      - hook: after_tool
        tool: ${vars.tools}
        except_tool: ${vars.except_tools}
        value: digest([result, size(state.tried)])
      - hook: on_tool_error
        tool: ${vars.tools}
        except_tool: ${vars.except_tools}
        outcome: any
        value: digest(error)
  tried:
    type: set
    secret: true
    window: 1h
    from: {tool: "${vars.tools}", except_tool: "${vars.except_tools}", value: "digest([tool.name, args])"}
  errors:
    type: count
    per: "[session, tool.name]"
    window: 10m
    from: {hook: on_tool_error, tool: "${vars.tools}", except_tool: "${vars.except_tools}", outcome: any}
  calls:
    type: count
    window: 1h
    from: {tool: "${vars.tools}", except_tool: "${vars.except_tools}"}
  model_calls:
    type: count
    window: 1h
    from: {hook: before_model}
rules:
  - id: repeat
    tool: ${vars.tools}
    except_tool: ${vars.except_tools}
    when: state.repeats - math.greatest(size(state.outcomes) - 1, 0) >= vars.max_repeats
    effect: deny
    reason: >-
      this exact call has been made ${vars.max_repeats} times with no progress; try something else, or tell the user
      what is wrong
  - id: failing
    tool: ${vars.tools}
    except_tool: ${vars.except_tools}
    when: state.errors >= vars.max_errors
    effect: deny
    reason: this tool has failed ${vars.max_errors} times; stop using it, and tell the user what is wrong
  - id: calls
    tool: ${vars.tools}
    except_tool: ${vars.except_tools}
    when: state.calls >= vars.max_calls
    effect: deny
    reason: the limit of ${vars.max_calls} calls an hour is reached; tell the user what is done and what is left
  - id: model-calls
    hook: before_model
    when: state.model_calls >= vars.max_model_calls
    effect: deny
    reason: stopped after ${vars.max_model_calls} requests to the model in one hour
