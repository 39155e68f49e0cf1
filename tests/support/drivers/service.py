"""An agent loop that knows the guard only through HTTP, as one in another language would."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from guardrails import ToolSchema
from guardrails.host import as_text, testing
from guardrails.host.testing.driver import ModelDownError, ToolBrokeError


class RefusedError(Exception):
    pass


class Service(testing.Driver):
    name = "service"
    features = frozenset({"ask", "conversion", "raises", "sessions", "users"})

    def __init__(self, guard, script):
        from support.service import Running

        super().__init__(guard, script)
        self._tools = {tool.__name__: tool for tool in script.tools}
        # As `--tools` does. The scenario has loaded the guard already.
        guard._active._schemas = {name: ToolSchema.of(tool) for name, tool in self._tools.items()}
        guard.reload()
        self._home = TemporaryDirectory()
        self._service = Running(guard, Path(self._home.name))
        self._agent, self._person = self._service.client("decide"), self._service.client("approve")
        self._conversations = {}

    def close(self):
        self._service.close()
        self._home.cleanup()

    def send(self, text, *, session, user, stream):
        self._who = {"session": f"{user}/{session}", "context": {"user": {"id": user}}}
        messages = self._conversations.setdefault(self._who["session"], [])
        try:
            messages.append({"role": "user", "text": self._pass("before_agent", text=text)["text"]})
            while True:
                request = {"messages": messages, "system": self.script.instruction, "tools": list(self._tools)}
                request = self._pass("before_model", **request)
                turn = self._reply(request)
                calls = [call._asdict() for call in turn.calls]
                text = self._pass("after_model", text=turn.text, tool_calls=calls, usage=testing.USAGE)["text"]
                if not calls:
                    text = self._pass("after_agent", text=text)["text"]
                    break
                messages.append({"role": "assistant", "text": text})
                for call in turn.calls:
                    messages.append({"role": "tool", "text": as_text(self._call(call, request["tools"]))})
        except RefusedError as refused:
            hook, text = refused.args
            while hook == "before_model" and messages and messages[-1]["role"] != "assistant":
                messages.pop()
        messages.append({"role": "assistant", "text": text})
        return testing.UserReply(text)

    def _reply(self, request):
        texts = tuple(each["text"] for each in request["messages"] if each["text"] and each["role"] != "tool")
        results = [testing.SeenResult.of(each["text"]) for each in request["messages"] if each["role"] == "tool"]
        try:
            return self.script.reply(testing.SeenRequest(results, texts, request["system"], tuple(request["tools"])))
        except ModelDownError as error:
            self._pass("on_model_error", error={"type": type(error).__name__, "message": str(error)})
            raise

    def _call(self, call, offered):
        if call.name not in offered:
            return {"status": "refused", "reason": "a policy removed this tool from the available tools"}
        call_id = os.urandom(8).hex()
        decision = self._post("before_tool", tool=call.name, args=call.args, call_id=call_id)
        while decision["effect"] == "ask" and self.script.approver:
            path = f"/v1/questions/{decision['id']}"
            approved = self.script.approver(call.name, decision["args"])
            self._person.post(f"{path}/answer", json={"approved": approved})
            asked, decision = decision, self._agent.post(f"{path}/resume").json()
            if decision["id"] == asked["id"]:
                decision = self._agent.post(f"{path}/cancel").json() if decision["effect"] == "ask" else decision
        if decision["response"] is not None:
            return decision["response"]
        ran = {"tool": call.name, "args": decision["args"], "call_id": call_id}
        try:
            result = self._tools[call.name](**decision["args"])
        except ToolBrokeError as error:
            failed = self._post("on_tool_error", **ran, error={"type": type(error).__name__, "message": str(error)})
            if failed["response"] is None:
                raise
            return failed["response"]
        return self._post("after_tool", **ran, result=result)["result"]

    def _post(self, hook, **fields):
        return self._agent.post(f"/v1/{hook}", json=fields | self._who).raise_for_status().json()

    def _pass(self, hook, **fields):
        if (decision := self._post(hook, **fields))["response"] is not None:
            raise RefusedError(hook, decision["response"])
        return decision


DRIVERS = [Service]
