"""History that the application supplies, masked as it would have been live. Nothing is counted, stored or logged."""

import ast
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import orjson

from guardrails.cel.runtime.interop import as_json
from guardrails.engine.decide.judge import judge, new_decision, refuse_for_error
from guardrails.engine.decide.plans import RuleIndex
from guardrails.engine.hooks import call_event
from guardrails.events import HOOKS, Decision, Effect, Event
from guardrails.host.messages import as_text, as_text_like, from_text
from guardrails.host.model_call import NO_USAGE, ModelCall
from guardrails.policy.eval_context import EvalContext
from guardrails.policy.rules import Rule

REFUSED_MESSAGE = "(a message that a policy refused)"
REFUSED_RESULT = HOOKS["after_tool"].refusal("a policy refused to show this to the model")
REMOVED_RESULT = "(removed by a policy)"
WITHHELD_ARGUMENT = "(withheld by a policy)"
MAX_REMEMBERED_MESSAGES = 50_000
MAX_ARGUMENTS_TRIED = 32
"""Each costs one evaluation. Those beyond it, in a call that would be denied, are withheld."""
_SHORTEST_IDENTIFIER = 10**8
"""A smaller number is an amount or a count. A larger one may be a card or an account."""
_CONTENT_HOOKS = frozenset({"before_agent", "after_model", "after_agent", "before_tool", "after_tool"})
_REFUSAL_STATUSES = [hook.refusal_status for hook in HOOKS.values() if hook.refusal_status]
_Outcome: TypeAlias = tuple[str, tuple[Any, ...]] | None
"""A message's new text and the new arguments of its calls, or `None` if it stays as it is."""


class PastCall(NamedTuple):
    name: str
    args: Any
    """A map, or its JSON."""
    id: str | None = None


class PastMessage(NamedTuple):
    role: str
    """`user`, `assistant` or `tool`. Any other is left alone."""
    text: str
    """For a result that is not text, its JSON."""
    calls: tuple[PastCall, ...] = ()
    call_id: str | None = None
    """The call that a `tool` message answers."""
    tool: str | None = None
    """The tool's name, in case that call is not in the history."""
    is_judged: bool = False
    """Set it if the guard is known to have judged the message live."""


class _Rules:
    """The rules of one loaded set of policies that apply to history, and what they made of recent messages."""

    def __init__(self, index: RuleIndex) -> None:
        self.index = index.only(_applies_to_history)
        policies = self.index.policies
        self.kinds = index.placeholders.kinds if index.placeholders else ()
        """Texts get their placeholders at `before_model`, which does not show the arguments of calls."""
        self.hooks = self.index.hooks | ({"before_tool"} if self.kinds else set())
        self.only_arguments = self.hooks == {"before_tool"}
        self.reads = {path[0] for rule in policies.rules for path in rule.references}
        self.seed = zlib.crc32(repr(sorted(policy.name for policy in policies.policies)).encode())
        self.outcomes: dict[int, _Outcome] = {}
        """By a hash of the message, so that no unmasked text is kept."""


def _applies_to_history(rule: Rule) -> bool:
    """A refusal that is not about the content, such as one outside office hours, says nothing of earlier turns."""
    if (
        rule.shadow
        or rule.trackers
        or rule.effect in (Effect.ALLOW, Effect.ASK)
        or _CONTENT_HOOKS.isdisjoint(rule.hooks)
    ):
        return False
    reads = {path[0] for path in rule.references}
    is_about_tool = "after_tool" in rule.hooks and "now" not in reads
    return bool(rule.edits) or is_about_tool or not reads.isdisjoint(("text", "args", "result", "tool_calls"))


class History:
    """Rules that read state are left out, since the state has changed since."""

    def __init__(self, call: ModelCall) -> None:
        self._call = call
        self._rules = call.binding.guard._active.runner.index.derived(_Rules)
        self.has_rules = bool(self._rules.hooks)
        self.only_arguments = self._rules.only_arguments
        """Whether the rules can change nothing but calls, so that other messages need be neither read nor marked."""

    async def masked(self, messages: Sequence[PastMessage]) -> dict[int, PastMessage]:
        """By position, the messages that must change. One that was seen lately costs only a look-up."""
        calls: dict[str | None, PastCall] = {}
        outcomes: dict[int, _Outcome] = {}
        unseen: dict[int, tuple[int, PastMessage, PastCall | None]] = {}
        who, known = self._who(), self._rules.outcomes
        for position, message in enumerate(messages if self.has_rules else ()):
            for call in message.calls:
                calls[call.id] = call
            if message.is_judged:
                continue
            answered = calls.get(message.call_id) if message.role == "tool" and message.call_id else None
            key = self._key(who, message, answered)
            try:
                outcomes[position] = known[key]
            except KeyError:
                outcomes[position], unseen[position] = None, (key, message, answered)
        if unseen:  # in a thread, since the history may be long and a rule may call a slow function
            outcomes |= await self._call.binding._off_loop(
                lambda: {position: self._outcome(*each) for position, each in unseen.items()}
            )
        return {position: _changed(messages[position], *outcome) for position, outcome in outcomes.items() if outcome}

    def _outcome(self, key: int, message: PastMessage, answered: PastCall | None) -> _Outcome:
        text, args = self._text(message, answered), tuple(map(self._arguments, message.calls))
        is_same = text == message.text and args == tuple(call.args for call in message.calls)
        self._keep(key, outcome := None if is_same else (text, args))
        return outcome

    def remember(self, message: PastMessage, answered: PastCall | None = None) -> None:
        """For a host whose messages have no room for a `mark`: this process will take `message` as judged."""
        if self.has_rules:
            self._keep(self._key(self._who(), message, answered), None)

    def mark(self, message: PastMessage | None = None) -> int:
        """A checksum to store with a message that was judged live. It differs for other content or other policies."""
        if message is None:
            return self._rules.seed
        checksum = zlib.crc32(message.text.encode(errors="surrogatepass"), self._rules.seed)
        for call in message.calls:
            try:
                args = orjson.dumps(call.args, str, orjson.OPT_SORT_KEYS)  # a database may reorder the keys
            except TypeError:
                args = ascii(call.args).encode()
            checksum = zlib.crc32(args, checksum)
        return checksum

    def _who(self) -> int:
        """Only what the rules read, so that a new session or request id does not make every message new."""
        if self._rules.reads.isdisjoint(("session", "context")):
            return 0
        sender = self._call.sender()
        known = {"session": sender.session, "context": sender.context}
        return hash(repr([value for name, value in known.items() if name in self._rules.reads]))

    def _key(self, who: int, message: PastMessage, answered: PastCall | None) -> int:
        calls = repr(message.calls) if message.calls else answered and repr(answered)
        model = message.role == "assistant" and "model" in self._rules.reads and self._call.model
        return hash((who, model, message.role, message.text, message.call_id, calls or message.tool))

    def _keep(self, key: int, outcome: _Outcome) -> None:
        if len(self._rules.outcomes) >= MAX_REMEMBERED_MESSAGES:
            self._rules.outcomes.clear()
        self._rules.outcomes[key] = outcome

    def _text(self, message: PastMessage, answered: PastCall | None) -> str:
        text, caller = message.text, self._call.caller
        if message.role == "tool":
            return self._result(text, _parsed(answered or PastCall(message.tool or "unknown", {})))
        if message.role == "user":
            sender = self._call.sender()
            decision = self._judge("before_agent", {"text": text, "session": sender.session, "context": sender.context})
            return REFUSED_MESSAGE if decision.response is not None else _once(text, decision.text)
        if message.role != "assistant" or not text:
            return text
        calls = [{"name": call.name, "args": _parsed(call).args} for call in message.calls]
        event = {"session": caller.session, "context": caller.context, "text": text}
        reply = {"tool_calls": calls, "usage": NO_USAGE, "model": self._call.model or ""}
        decision = self._judge("after_model", event | reply)
        if decision.response is None:
            decision = self._judge("after_agent", event | {"text": decision.text})
        new = as_text(decision.text)
        # Text beside calls is masked like an answer, but is not given an answer's additions.
        return text if calls and text in new else _once(text, new)

    def _result(self, text: str, call: PastCall) -> str:
        value = from_text(_as_json_text(text))
        decision = self._judge("after_tool", self._event(call) | {"result": value})
        is_refusal = type(value) is dict and value.keys() == {"status", "reason"}
        if decision.response is not None and not (is_refusal and value["status"] in _REFUSAL_STATUSES):
            return as_text(decision.response)
        if not decision.changed:
            return text
        before, after = as_text_like(value, [text]), as_text_like(decision.outcome["result"], [text])
        return text if _once(before, after) is before else after

    def _arguments(self, given: PastCall) -> Any:
        """Withholds the values that a rule would change, or for which it would deny the call.

        What a rule would put in their place is not shown, since it may be a secret.
        """
        plan = self._rules.index.plan("before_tool", given.name)
        if not (plan.has_rules or self._rules.kinds):
            return given.args
        call = _parsed(given)
        args = call.args if isinstance(call.args, Mapping) else {"": call.args}

        def denials(trial: Mapping[str, Any]) -> set[tuple[Rule, bool]]:
            hits = plan.blocking_rules(self._event(call._replace(args=dict(trial))), self._evaluation())
            return {(rule, result is True) for rule, result in hits}

        names = [name for name, value in args.items() if _may_be_private(value)]
        hidden = _causes(args, names, denials) if denials(args) else set()
        if plan.rewrites:
            rewritten = self._judge("before_tool", self._event(call._replace(args=dict(args)))).args
            hidden |= {name for name in names if name not in rewritten or rewritten[name] != args[name]}
        if kinds := self._rules.kinds:
            from guardrails.sensitive import find

            hidden |= {name for name in names if find({name: as_json(args[name])}, kinds)}
        if not hidden:
            return given.args
        return {**args, **dict.fromkeys(hidden, WITHHELD_ARGUMENT)} if args is call.args else {}

    def _event(self, call: PastCall) -> Event:
        return call_event(call.name, call.args, self._call.caller.session, self._call.caller.context)

    def _evaluation(self) -> EvalContext:
        evaluation = EvalContext()
        evaluation.clock = self._call.binding.guard._active.manager.clock
        return evaluation

    def _judge(self, hook: str, event: Event) -> Decision:
        tool = event["tool"]["name"] if "tool" in event else None
        try:
            plan = self._rules.index.plan(hook, tool)
            if not plan.has_rules:
                return new_decision(hook, event)
            schema = self._call.binding.guard._index.plan(hook, tool).schema if hook == "after_tool" else None
            return judge(plan, event, self._evaluation(), schema)
        except Exception as error:
            return refuse_for_error(new_decision(hook, event), error)


def _changed(message: PastMessage, text: str, args: tuple[Any, ...]) -> PastMessage:
    calls = tuple(call._replace(args=new) for call, new in zip(message.calls, args, strict=True))
    return message._replace(text=text, calls=calls)


def _parsed(call: PastCall) -> PastCall:
    return call._replace(args=from_text(call.args)) if isinstance(call.args, str) else call


def _as_json_text(text: str) -> str:
    """A framework may send a map or a list as Python writes it, and rules were written for the value."""
    if text.startswith(("{'", "[{'", "['")):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            if repr(value := ast.literal_eval(text)) == text:  # a repeated key would hide a value
                return as_text(value)
    return text


def _once(text: str, rewritten: str) -> str:
    """`text`, if the rewrite only adds a prefix or suffix that is there already."""
    prefix, found, suffix = rewritten.partition(text) if text else ("", "", "")
    return text if found and text.startswith(prefix) and text.endswith(suffix) else rewritten


def _may_be_private(value: Any) -> bool:
    return abs(value) >= _SHORTEST_IDENTIFIER if isinstance(value, int | float) else value is not None


def _causes(args: Mapping[str, Any], names: list[str], denials: Callable[[Mapping[str, Any]], set[Any]]) -> set[str]:
    """Withhold all of `names`, and put back each one that brings no denial back with it."""
    trial, causes = {**args, **dict.fromkeys(names, WITHHELD_ARGUMENT)}, set(names)
    regardless = denials(trial)
    for name in names[:MAX_ARGUMENTS_TRIED]:
        if denials(trial | {name: args[name]}) <= regardless:
            trial[name] = args[name]
            causes.remove(name)
    return causes
