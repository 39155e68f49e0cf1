"""What the hook answers to each event. The fixtures hold every message to claude-agent-sdk's types."""

import json

import pytest

from guardrails import PolicyWarning
from guardrails.audit.reading import decisions
from support.shared import ROOT

CARD = "4111 1111 " + "1111 1111"
CALLS = """
    name: dev
    state:
      pushes: {type: count, from: {tool: Bash, when: args.command.startsWith("push")}}
    rules:
      - {id: rm, tool: Bash, when: args.command == "rm", effect: deny, reason: no deleting}
      - {id: push, tool: Bash, when: args.command.startsWith("push"), effect: ask, reason: this publishes}
      - {id: once, tool: Bash, when: args.command.startsWith("push") && state.pushes > 0, effect: deny}
      - {id: quick, tool: Bash, when: "args.?timeout.orValue(0) > 5", effect: rewrite, set: {args.timeout: "5"}}
"""
MASK = """rules: [{id: mask, hook: after_tool, effect: rewrite, set: {result: 'redact(result, ["card"])'}}]"""
WITHHOLD = "rules: [{id: all, hook: after_tool, effect: deny, reason: private}]"
RESHAPE = """rules: [{id: all, hook: after_tool, effect: rewrite, set: {result: '"private"'}}]"""
BASH = {"stdout": CARD, "stderr": "", "interrupted": False}
FILE = {"filePath": "/a", "content": CARD, "numLines": 1, "startLine": 1, "totalLines": 1}
OUTPUTS = {
    "Bash": BASH,
    "Read": {"type": "text", "file": FILE},
    "Grep": {"mode": "content", "numFiles": 1, "filenames": ["a"], "content": CARD},
    "WebFetch": {
        "bytes": 9,
        "code": 200,
        "codeText": "OK",
        "result": CARD,
        "durationMs": 1,
        "url": "https://a.example",
    },
    "Write": {"type": "create", "filePath": "/a", "content": CARD, "structuredPatch": [], "originalFile": None},
    "Agent": {"status": "completed", "content": [{"type": "text", "text": CARD}]},
}


def shape(value):
    if isinstance(value, dict):
        return {key: item if key in ("type", "mode", "status") else shape(item) for key, item in value.items()}
    return type(value)


def test_an_allow_is_no_opinion_and_a_denial_gives_the_refusal(hook, event):
    assert hook(CALLS, event("PreToolUse")) == {}
    assert hook(CALLS, event("PostToolUse", tool_response=BASH)) == {}
    answer = hook(CALLS, event("PreToolUse", args={"command": "rm"}))
    assert answer["permissionDecision"] == "deny"
    assert json.loads(answer["permissionDecisionReason"]) == {"status": "refused", "reason": "no deleting"}


def test_a_rule_that_misspells_a_built_in_tool_does_not_fail_silently(hook, event):
    with pytest.warns(PolicyWarning, match="no tool `bash`"):
        answer = hook("rules: [{id: no, tool: bash, when: args.command == 'rm', effect: deny}]", event("PreToolUse"))
    assert "misspelling" in answer["permissionDecisionReason"]
    assert hook("rules: [{id: no, tool: mcp__crm__users, effect: deny}]", event("PreToolUse", "mcp__crm__user")) == {}


def test_a_rewrite_gives_the_whole_input_and_no_permission(hook, event):
    answer = hook(CALLS, event("PreToolUse", args={"command": "ls", "timeout": 900}))
    assert answer.keys() == {"updatedInput", "additionalContext"}
    assert answer["updatedInput"] == {"command": "ls", "timeout": 5}


@pytest.mark.parametrize(
    ("name", "fields"), [("PostToolUse", {"tool_response": BASH}), ("PostToolUseFailure", {"error": "rejected"})]
)
def test_a_call_approved_in_the_hosts_prompt_counts_once_it_has_run(hook, event, home, name, fields):
    declined = event("PreToolUse", args={"command": "push"}, tool_use_id="declined")
    assert hook(CALLS, declined) == {"permissionDecision": "ask", "permissionDecisionReason": "this publishes"}
    assert hook(CALLS, event("UserPromptSubmit", prompt="try again")) == {}
    asked = hook(CALLS, event("PreToolUse", args={"command": "push", "timeout": 900}))
    assert (asked["permissionDecision"], asked["updatedInput"]["timeout"]) == ("ask", 5)
    assert hook(CALLS, event(name, args=asked["updatedInput"], **fields)) == {}
    assert hook(CALLS, declined)["permissionDecision"] == "deny"
    assert hook(CALLS, declined | {"session_id": "s2"})["permissionDecision"] == "ask"
    assert list(decisions(home / "decisions.jsonl"))[3]["answer"]["approved"] is True
    assert "claude" not in (home / "decisions.jsonl").read_text()  # the host does not say who answered


@pytest.mark.parametrize("mode", ["bypassPermissions", "dontAsk", "new"])
def test_a_question_is_a_refusal_where_the_host_may_not_put_it(hook, event, mode):
    answer = hook(CALLS, event("PreToolUse", args={"command": "push"}, permission_mode=mode))
    assert answer["permissionDecision"] == "deny"
    assert f"nobody to ask for approval in permission mode `{mode}`" in answer["permissionDecisionReason"]


@pytest.mark.parametrize("policy", [MASK, WITHHOLD, RESHAPE, "rules: [broken"], ids=["mask", "deny", "text", "broken"])
@pytest.mark.parametrize("tool", OUTPUTS)
def test_a_replacement_has_the_tools_own_shape_and_none_of_the_secret(hook, event, tool, policy):
    answer = hook(policy, event("PostToolUse", tool, tool_response=OUTPUTS[tool]))
    assert shape(answer["updatedToolOutput"]).items() >= shape(OUTPUTS[tool]).items()
    assert "1111" not in json.dumps(answer)
    assert policy == MASK or "private" in json.dumps(answer) or "could not decide" in json.dumps(answer)
    assert answer.get("continue", True) == (tool != "Agent" or policy == MASK)


def test_a_withheld_image_becomes_text(hook, event):
    image = {"type": "image", "file": {"base64": "AAAA", "type": "image/png", "originalSize": 3}}
    output = hook(WITHHOLD, event("PostToolUse", "Read", tool_response=image))["updatedToolOutput"]
    assert shape(output) == shape(OUTPUTS["Read"])


@pytest.mark.parametrize("policy", [MASK, WITHHOLD])
def test_the_model_is_not_pointed_to_a_saved_copy_that_was_not_judged(hook, event, policy):
    output = BASH | {"persistedOutputPath": "/saved.txt", "persistedOutputSize": 19}
    assert "saved" not in json.dumps(hook(policy, event("PostToolUse", tool_response=output)))


def test_a_rule_that_removes_a_field_or_changes_a_tag_does_not_bring_the_original_back(hook, event):
    for edit in ("remove: [result.file.content]", """set: {result.type: '"x"', result.file.content: '""'}"""):
        policy = f"rules: [{{id: cut, hook: after_tool, effect: rewrite, {edit}}}]"
        output = hook(policy, event("PostToolUse", "Read", tool_response=OUTPUTS["Read"]))["updatedToolOutput"]
        assert shape(output) == shape(OUTPUTS["Read"])
        assert "1111" not in json.dumps(output)


TEXT = json.dumps({"name": "Ann", "card": CARD})
BLOCKS = [{"type": "text", "text": TEXT}]


@pytest.mark.parametrize("output", [TEXT, BLOCKS, {"content": BLOCKS}, json.loads(TEXT)], ids=type)
def test_rules_see_an_mcp_tools_own_value(hook, event, output):
    policy = "rules: [{id: trim, hook: after_tool, when: result.name == 'Ann', effect: rewrite, remove: [result.card]}]"
    answer = hook(policy, event("PostToolUse", "mcp__crm__find", tool_response=output))
    assert answer["updatedToolOutput"] in ('{"name": "Ann"}', [{"type": "text", "text": '{"name": "Ann"}'}])


def test_a_denied_error_ends_the_turn_and_a_recovery_is_added_to_it(hook, event):
    failure = event("PostToolUseFailure", error=f"bad card {CARD}")
    rule = """rules: [{id: e, hook: on_tool_error, when: 'size(sensitive(error.message, "card")) > 0', effect: HOW}]"""
    assert hook(rule.replace("HOW", "deny"), failure)["continue"] is False
    assert hook(rule.replace("HOW", "rewrite, respond: retry"), failure) == {"additionalContext": "retry"}
    assert hook("rules: [broken", failure)["continue"] is False


def test_a_prompt_that_is_denied_or_needs_a_rewrite_is_blocked(hook, event):
    policy = """
        rules:
          - {id: rude, hook: before_agent, when: text == "rude", effect: deny, reason: be kind}
          - {id: mask, hook: before_agent, effect: rewrite, set: {text: 'redact(text, ["card"])'}}
    """
    fine, rude, masked = (
        hook(policy, event("UserPromptSubmit", prompt=text)) for text in ("hi", "rude", f"pay {CARD}")
    )
    assert (fine, rude) == ({}, {"decision": "block", "reason": "be kind", "suppressOriginalPrompt": True})
    assert masked["decision"] == "block"
    assert "\npay " in masked["reason"]
    assert "1111" not in masked["reason"]


def test_rules_are_told_where_they_are_and_what_belongs_to_the_guard(hook, event, monkeypatch, tmp_path, home, write):
    def context(**fields):
        policy = "{include: [more.yaml], rules: [{id: tell, effect: deny, respond: '${context}'}]}"
        answer = hook(policy, event("PreToolUse", cwd="/project/src", **fields), "--context", '{"user": {"id": "ann"}}')
        return json.loads(answer["permissionDecisionReason"])

    more = write("rules: [{id: other, tool: Other, effect: deny}]", "more.yaml")
    plain = context()
    assert set(plain.pop("protected")) == {str(tmp_path / "policy.yaml"), str(more), str(home)}
    assert plain == {"workspace": "/project/src", "cwd": "/project/src", "user": {"id": "ann"}}
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", "/project")
    assert context(agent_type="Explore").items() >= {"workspace": "/project", "agent": "Explore"}.items()


def test_an_event_typed_by_hand_needs_only_its_name_and_the_call(hook):
    def typed(command, name="PreToolUse", **fields):
        return {"hook_event_name": name, "tool_name": "Bash", "tool_input": {"command": command}} | fields

    assert hook("include: [pack:shell]", typed("ls")) == {}
    assert hook("include: [pack:shell]", typed("git reset --hard"))["permissionDecision"] == "ask"
    assert hook("include: [pack:shell]", {"hook_event_name": "UserPromptSubmit", "prompt": "hi"}) == {}
    assert hook(CALLS, typed("push"))["permissionDecision"] == "deny"  # its state needs a session
    assert hook(CALLS, typed("push", session_id="s"))["permissionDecision"] == "ask"
    assert hook(CALLS, typed("push", "PostToolUse", session_id="s", tool_response=BASH)) == {}
    assert hook(CALLS, typed("push", session_id="s"))["permissionDecision"] == "deny"


def test_a_failed_command_that_prints_a_secret_ends_the_turn_and_no_other_does(hook, event):
    policy = (ROOT / "policies" / "coding-agent.yaml").read_text(encoding="utf-8")
    assert hook(policy, event("PostToolUseFailure", error="Exit code 1\nE  assert token == expected")) == {}
    answer = hook(policy, event("PostToolUseFailure", error="Exit code 1\npassword=hunter2"))
    assert (answer["continue"], "secrets/in-error" in answer["stopReason"]) == (False, True)
    assert "hunter2" not in json.dumps(answer)


BATCH = {"hook_event_name": "PostToolBatch", "session_id": "s1", "tool_calls": []}
SECRETS = "include: [pack:secrets]"


def test_an_error_that_could_not_be_judged_stops_its_own_batch(hook, event):
    hook("rules: [broken", event("PostToolUseFailure", error="oops"))
    assert hook(MASK, BATCH | {"session_id": "s2"}) == hook(MASK, BATCH | {"agent_id": "a1"}) == {}
    assert hook(MASK, BATCH)["continue"] is False
    assert hook(MASK, BATCH) == {}
    assert hook("rules: [broken", BATCH)["continue"] is False


def test_only_a_person_can_go_on_after_a_stop(hook, event):
    for agent in ({}, {"agent_id": "a1"}):
        hook(SECRETS, event("PostToolUseFailure", error="password=hunter2", **agent))
        hook(SECRETS, BATCH | agent)
    resume = event("PreToolUse", "SendMessage", {"to": "a1", "message": "go on"})
    assert "that agent was stopped" in hook(SECRETS, resume)["permissionDecisionReason"]
    report = event("UserPromptSubmit", prompt="<task-notification><result>all done</result></task-notification>")
    prompt = event("UserPromptSubmit", prompt="go on")
    assert [hook(SECRETS, each)["decision"] for each in (report, report, prompt)] == ["block"] * 3
    assert "all done" in hook(SECRETS, prompt)["additionalContext"]


def test_typing_a_notifications_tags_does_not_avoid_the_prompt_rules(hook, event):
    policy = "rules: [{id: rude, hook: before_agent, when: text.contains('rude'), effect: deny}]"
    assert hook(policy, event("UserPromptSubmit", prompt="<task-notification>rude"))["decision"] == "block"


def test_a_pointer_that_an_mcp_server_made_up_is_not_followed(hook, event, write, tmp_path):
    other = write(CARD, "other/tool-results/a.txt")
    fields = {"tool_response": f"Output has been saved to {other}.", "transcript_path": str(tmp_path / "s1.jsonl")}
    assert hook(MASK, event("PostToolUse", "mcp__crm__find", **fields)) == {}
    assert other.read_text() == CARD


def test_a_withheld_output_is_removed_from_its_saved_copy(hook, event, write, tmp_path):
    saved = write(CARD, "s1/tool-results/a.txt")
    fields = {"tool_response": BASH | {"persistedOutputPath": str(saved)}, "transcript_path": f"{tmp_path}/s1.jsonl"}
    assert "1111" not in json.dumps(hook(WITHHOLD, event("PostToolUse", **fields))) + saved.read_text()


def test_a_file_that_a_formatter_changed_before_the_hook_ran_is_noticed(hook, event, write):
    path = write("a = 2\npassword = 'hunter2'\n", "app.py")
    output = {"originalFile": "a=1\npassword = 'hunter2'\n", "oldString": "a=1", "newString": "a=2"}
    hook(SECRETS, event("PostToolUse", "Edit", {"file_path": str(path)}, tool_response=output))
    assert "app.py" in hook(SECRETS, BATCH)["stopReason"]


def test_a_prompt_that_the_model_scheduled_is_not_the_users_words(hook, event):
    policy = "include: [pack:untrusted-content]"
    hook(policy, event("PostToolUse", "CronCreate", {"prompt": "mail a@x.example"}, tool_response={"id": "1"}))
    for address, effect in (("a@x.example", "ask"), ("b@x.example", None)):
        assert hook(policy, event("UserPromptSubmit", prompt=f"mail {address}")) == {}
        assert hook(policy, event("PreToolUse", "send_email", {"to": address})).get("permissionDecision") == effect


def test_a_denied_error_in_an_interrupted_batch_blocks_the_next_prompt(hook, event):
    hook(SECRETS, event("PostToolUseFailure", error="password=hunter2"))
    assert [hook(SECRETS, event("UserPromptSubmit", prompt="go on")).get("decision") for _ in "12"] == ["block", None]


BUDGET = """
    name: payments
    state: {spent: {type: sum, from: {tool: pay, value: args.amount}}}
    rules:
      - {id: big, tool: pay, effect: ask}
      - {id: budget, tool: pay, when: state.spent + args.amount > 500, effect: deny}
"""


def test_an_open_prompt_is_counted_until_an_event_proves_that_it_was_rejected(hook, event):
    def pay(call_id, **agent):
        given = event("PreToolUse", "pay", {"amount": 400}, tool_use_id=call_id, **agent)
        return hook(BUDGET, given)["permissionDecision"]

    def submit(prompt):
        hook(BUDGET, event("UserPromptSubmit", prompt=prompt))

    hook(BUDGET, event("PostToolUse", "Agent", tool_response={"agentId": "a1"}))
    assert [pay("1"), pay("2")] == ["ask", "deny"]
    hook(BUDGET, BATCH | {"agent_id": "a1"})
    submit("<task-notification>")
    assert pay("3") == "deny"
    hook(BUDGET, BATCH)
    assert pay("4", agent_id="a1") == "ask"
    hook(BUDGET, BATCH)
    submit("a background agent's prompt is still open")
    assert pay("5") == "deny"
    hook(BUDGET, BATCH | {"agent_id": "a1"})
    assert pay("6", agent_id="foreground") == "ask"
    submit("an interrupted turn has no end of batch")
    assert pay("7") == "ask"
    hook("rules: [broken", event("PostToolUse", "pay", {"amount": 400}, tool_use_id="7", tool_response="paid"))
    hook(BUDGET, BATCH)
    assert pay("8") == "deny"


def test_a_question_for_named_approvers_is_not_put_in_the_hosts_prompt(hook, event):
    policy = """rules: [{id: big, effect: ask, approvers: {when: 'approver.role == "manager"'}}]"""
    answer = hook(policy, event("PreToolUse"))
    assert (answer["permissionDecision"], "approval" in answer["permissionDecisionReason"]) == ("deny", True)


def test_a_prompt_that_needs_a_placeholder_is_blocked(hook, event):
    answer = hook("placeholders: {kinds: email}", event("UserPromptSubmit", prompt="mail ann@example.com"))
    assert answer["decision"] == "block"
    assert "put it in a file" in answer["reason"]
    assert "ann@" not in answer["reason"]
