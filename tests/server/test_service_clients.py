"""The service under other people's clients and formats."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.npm_packages import installed
from support.python_packages import python_with
from support.service import POLICY, eventually
from support.shared import ROOT

CLIENTS = ("litellm==1.115.1", "schemathesis==4.32.5")
MODEL_RULES = """
  - {id: rude, hook: before_agent, when: text.contains("idiot"), effect: deny, reason: be kind}
  - {id: mail-in, hook: before_agent, when: text.contains("@"), effect: rewrite, set: {text: redact(text)}}
  - {id: mail-out, hook: after_model, when: text.contains("@"), effect: rewrite, set: {text: redact(text)}}
  - {id: secret, hook: after_tool, tool: vault, effect: deny, reason: not for the model}
  - {id: banned, hook: before_model, when: context.?user.?id.orValue("") == "mal", effect: deny, reason: banned}
  - id: hide
    hook: before_model
    when: '"delete_all" in tools'
    effect: rewrite
    set: {tools: 'tools.filter(t, t != "delete_all")'}
"""
EVE = {"subject": {"type": "user", "id": "eve"}, "context": {"session": "s"}}


def evaluation(tool, args):
    action = {"name": "tools/call"} | ({} if args is None else {"properties": {"arguments": args}})
    return {"action": action, "resource": {"type": "tool", "id": tool}}


@pytest.mark.parametrize(
    ("tool", "args", "effect"),
    [
        ("refund", {"amount": 5}, "allow"),
        ("refund", {"amount": 500}, "ask"),
        ("search", {"limit": 50}, "rewrite"),
        ("delete_all", {}, "deny"),
        ("anything", None, "deny"),
    ],
)
def test_authzen_is_true_only_for_a_plain_allow(service, tool, args, effect):
    body = EVE | evaluation(tool, args)
    response = service.client("decide").post("/access/v1/evaluation", json=body, headers={"x-request-id": "r1"})
    assert (response.json()["decision"], response.json()["context"]["effect"]) == (effect == "allow", effect)
    assert response.headers["x-request-id"] == "r1"


def test_authzen_is_false_for_a_call_whose_placeholder_must_be_revealed(start):
    agent = start("placeholders: {kinds: [email], reveal: {send: [to]}}").client("decide")
    said = agent.post("/v1/before_agent", json={"text": "I am ann@example.com", "session": "s"}).json()
    assert said["text"] == "I am <email_1>"
    first = agent.post("/access/v1/evaluation", json=EVE | evaluation("send", {"to": "<email_1>"})).json()
    assert (first["decision"], first["context"]["args"]) == (False, {"to": "ann@example.com"})
    again = agent.post("/access/v1/evaluation", json=EVE | evaluation("send", first["context"]["args"])).json()
    assert again["decision"] is True


def test_an_authzen_batch_stops_where_it_is_told_and_a_refused_rewrite_spends_nothing(start):
    service = start(
        POLICY + "  - {id: r, tool: refund, when: args.amount == 7, effect: rewrite, set: {args.amount: 6}}"
    )
    agent, items = service.client("decide"), [evaluation("refund", {"amount": amount}) for amount in (1, 7, 2)]
    assert agent.post("/access/v1/evaluations", json=EVE | {"evaluations": [*items, {}]}).status_code == 400
    expected = {"execute_all": [1, 0, 1], "deny_on_first_deny": [1, 0], "permit_on_first_permit": [1]}
    for semantic, decisions in expected.items():
        body = EVE | {"evaluations": items, "options": {"evaluations_semantic": semantic}}
        answers = agent.post("/access/v1/evaluations", json=body).json()["evaluations"]
        assert [each["decision"] for each in answers] == decisions
    assert service.guard.state.value("refunded", "s") == 5


def test_litellms_own_client_applies_blocks_and_rewrites(start):
    service = start(POLICY + MODEL_RULES)

    def user(content):
        return {"role": "user", "content": content}

    def calling(name, **args):
        call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        return {"role": "assistant", "content": None, "tool_calls": [call]}

    tools = [{"type": "function", "function": {"name": name}} for name in ("search", "delete_all")]
    answered = [user("open it"), calling("vault"), {"role": "tool", "tool_call_id": "c1", "content": "swordfish"}]
    mail = user([{"type": "text", "text": "I am"}, {"type": "text", "text": "eve@corp.io"}])
    cases = {
        "plain": {"messages": [{"role": "system", "content": "hi"}, user("hi")]},
        "wrong key": {"messages": [user("hi")], "key": "gr_wrong"},
        "rude": {"messages": [user("idiot")]},
        "banned": {"messages": [user("hi")], "metadata": {"user_api_key_user_id": "mal"}},
        "mail": {"messages": [mail, {"role": "assistant", "content": "ok"}, user("or sam@corp.io")]},
        "tools": {"messages": [user("hi")], "tools": tools},
        "no tool left": {"messages": [user("hi")], "tools": tools[1:]},
        "result": {"messages": answered},
        "old result": {"messages": [*answered, {"role": "assistant", "content": "ok"}, user("again")]},
        "reply": {"role": "assistant", "content": "write to eve@corp.io"},
        "rewritten call": calling("search", limit=50),
        "denied call": calling("delete_all"),
        "asked call": calling("refund", amount=500),
    }
    key = service.token("decide")
    printed = subprocess.run(
        [python_with(*CLIENTS), Path(__file__).with_name("litellm_client.py"), service.url],
        input=json.dumps({name: {"key": key} | case for name, case in cases.items()}),
        env=os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"},  # or it downloads prices
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    got = json.loads(printed.splitlines()[-1])
    blocked = {"wrong key": "401", "rude": "be kind", "banned": "banned", "no tool left": "every tool"}
    blocked |= {"denied call": "never", "asked call": "need a person"}
    assert {name for name in got if "raised" in got[name]} == blocked.keys(), got
    assert all(reason in got[name]["raised"] for name, reason in blocked.items())
    assert got["plain"]["messages"] == cases["plain"]["messages"]
    for name in ("mail", "reply", "result", "old result"):
        assert not any(secret in json.dumps(got[name]) for secret in ("corp.io", "swordfish")), got[name]
    assert got["tools"]["tools"] == tools[:1]
    assert json.loads(got["rewritten call"]["tool_calls"][0]["function"]["arguments"]) == {"limit": 20}
    assert service.guard.questions() == []


def test_a_call_from_litellm_that_names_no_function_is_blocked(service):
    reply = {"input_type": "response", "tool_calls": [{"type": "custom", "custom": {"name": "delete_all"}}]}
    assert service.client("decide").post("/beta/litellm_basic_guardrail_api", json=reply).json()["action"] == "BLOCKED"


@pytest.mark.parametrize("can", [["decide"], ["approve", "audit"]], ids=" ".join)
def test_schemathesis_finds_no_fault(start, tmp_path, can):
    service = start(POLICY + MODEL_RULES)
    # Like the library, a hook answers a value of the wrong type with a decision, and not with a 400.
    options = ["--checks=all", "--exclude-checks=negative_data_rejection,positive_data_acceptance"]
    options += ["--max-examples=25", "--seed=1", "--phases=coverage,fuzzing", "--suppress-health-check=all"]
    options += ["--header", f"Authorization: Bearer {service.token(*can)}", f"{service.url}/openapi.json"]
    command = [python_with(*CLIENTS).with_name("schemathesis"), "run", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr


AGENT = """
import { guarded } from "./guard.js";
const [url, token] = process.argv.slice(2), ran = [], shown = [];
const call = async (changes, tool, args) => {
  const run = (args) => (ran.push([tool, args]), "done");
  shown.push(await guarded({ url, token, session: "s", ...changes }, tool, run)(args));
};
await call({}, "search", { limit: 50 });
await call({}, "delete_all", {});
await call({ token: "gr_wrong" }, "search", { limit: 1 });
await call({ url: "not a URL" }, "search", { limit: 1 });
await call({ waitMs: 30000 }, "refund", { amount: 300 });
await call({}, "refund", { amount: 400 });
console.log(JSON.stringify({ ran, shown }));
"""


def test_the_typescript_example_fails_closed(service, tmp_path):
    compiler = installed("typescript@7.1.2") / "node_modules/.bin/tsc"
    options = ["--strict", "--target", "es2022", "--module", "es2022", "--outDir", tmp_path]
    subprocess.run([compiler, *options, ROOT / "examples/guard.ts"], check=True, cwd=tmp_path)
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "agent.js").write_text(AGENT)
    command = ["node", tmp_path / "agent.js", service.url, service.token("decide")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as agent:
        eventually(service.guard.questions)
        service.guard.answer(service.guard.questions()[0].id, approved=True, by="ann")
        got = json.load(agent.stdout)
    assert got["ran"] == [["search", {"limit": 20}], ["refund", {"amount": 300}]]
    outcomes = [each if each == "done" else each["status"] for each in got["shown"]]
    assert outcomes == ["done", "refused", "refused", "refused", "done", "refused"]
