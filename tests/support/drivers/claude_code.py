"""The Claude Code hook, under a stand-in for that host's loop.

The host tells a hook of no refusal in its own prompt, and lets none replace an error. So `ask` and `on_tool_error`
cannot hold here as they do elsewhere, and are tested in tests/hosts/claude_code/.
"""

import json
import os

from guardrails.home import home_path
from guardrails.host.testing import SeenResult, ToolDriver


class ClaudeCode(ToolDriver):
    name = "claude-code"
    hooks = frozenset({"before_tool", "after_tool"})
    features = frozenset({"nobody", "notice", "sessions"})

    def _hook(self, name, **event):
        from guardrails.adapters.claude_code.answers import answer

        answered = answer(self.guard, json.loads(json.dumps({"hook_event_name": name, **event})), {}, home_path())
        return json.loads(json.dumps(answered)).get("hookSpecificOutput", {})

    def call(self, call, *, session, user):
        event = {
            "session_id": session,
            "cwd": "/project",
            "permission_mode": "default" if self.script.approver else "dontAsk",
            "tool_name": call.name,
            "tool_use_id": os.urandom(8).hex(),
        }
        before = self._hook("PreToolUse", tool_input=call.args, **event)
        if before.get("permissionDecision") == "deny":
            return SeenResult.of(before["permissionDecisionReason"])
        args = before.get("updatedInput", call.args)
        if before.get("permissionDecision") == "ask" and not self.script.approver(call.name, args):
            return SeenResult("the user declined")
        output = next(tool for tool in self.script.tools if tool.__name__ == call.name)(**args)
        after = self._hook("PostToolUse", tool_input=args, tool_response=output, **event)
        if type(update := after.get("updatedToolOutput")) is type(output) and _keys(update) == _keys(output):
            is_emptied = isinstance(update, dict) and not any(update.values())
            output = after["additionalContext"] if is_emptied else update
        return SeenResult(SeenResult.of(output).value, before.get("additionalContext"))


def _keys(output):
    return output.keys() if isinstance(output, dict) else None


DRIVERS = [ClaudeCode]
