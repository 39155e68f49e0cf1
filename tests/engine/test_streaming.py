"""`guard.stream`: the pieces join to the judged whole, which is logged once."""

import asyncio
import json
import random
import statistics
import threading
from pydoc_data.topics import topics

import pytest
from sensitive.test_stream_splitter import prose_with_findings

from guardrails import AuditLog, Guard, GuardrailsError
from guardrails.audit.reading import records
from guardrails.cli import main
from guardrails.engine.streaming import AnswerStream
from guardrails.sensitive import Kind, StreamSplitter

PROSE = "We have looked at the order and it will be sent out to you in the morning. "
TEXT = f"{PROSE}Write to ann@example.com if that is too late. {PROSE}"
MASKED = TEXT.replace("ann@example.com", "[REDACTED:email]")


def cut(text, sizes):
    start = 0
    while start < len(text):
        yield text[start : (start := start + next(sizes))]


def fours(text):
    return cut(text, iter(lambda: 4, 0))


@pytest.fixture
def load(tmp_path):
    def load(*sources, **options):
        for position, source in enumerate(sources):
            (tmp_path / f"p{position}.yaml").write_text(source)
        files = [each if each.startswith("pack:") else tmp_path / f"p{at}.yaml" for at, each in enumerate(sources)]
        return Guard.load(*files, **{"audit": None, "state": "memory", **options})

    return load


def rule(when="true", text="redact(text, 'email')", **more):
    fields = {"id": "r", "hook": "after_agent", "when": when, "effect": "rewrite", "set": {"text": text}, **more}
    return json.dumps({"vars": {"on": True}, "rules": [{key: value for key, value in fields.items() if value}]})


@pytest.mark.parametrize(
    "sources",
    [["pack:secrets", "pack:pii"], ["pack:pii", "pack:secrets"], ["pack:secrets"], [rule(text="redact(text)")]],
    ids=["secrets, pii", "pii, secrets", "secrets", "all kinds"],
)
def test_any_cutting_joins_to_the_judged_whole(load, sources):
    guard, rng, early = load(*sources), random.Random(len(str(sources))), 0
    for _ in range(200):
        text = prose_with_findings(rng)
        for sizes in (iter(lambda: 1, 0), iter(lambda: rng.choice([1, 3, 9, 200]), 0)):
            pieces = list(guard.stream(cut(text, sizes)))
            assert "".join(pieces) == guard.after_agent(text).text, text
            early += len(pieces) - 1
    assert early > 700


@pytest.mark.parametrize("answer", ["own", "all", "none"])
@pytest.mark.parametrize("packs", [[], ["pack:secrets", "pack:pii"]], ids=["alone", "with masks"])
def test_any_cutting_reveals_the_placeholders_that_the_whole_does(load, answer, packs):
    guard, rng = load(f"placeholders: {{kinds: [email, phone], answer: {answer}}}", *packs), random.Random(answer)
    guard.before_agent("I am ann@example.com on +44 20 7946 0958", session="s")
    guard.after_tool("find", {}, "bob@example.org", session="s")
    marks = ["<email_1>", "<email_2>", "<phone_1>", "<email_9>", "<email_", "<", "<<phone_1>>", "password=<email_1>"]
    early, revealed = 0, 0
    for _ in range(100):
        text = " ".join(rng.choice(marks) if rng.random() < 0.05 else x for x in prose_with_findings(rng).split(" "))
        whole = guard.after_agent(text, session="s").text
        for sizes in (iter(lambda: 1, 0), iter(lambda: rng.choice([1, 3, 9, 200]), 0)):
            *pieces, last = guard.stream(cut(text, sizes), session="s")
            assert "".join(pieces) + last == whole, text
            early, revealed = early + len(pieces), revealed + "".join(pieces).count("ann@example.com")
    assert early > 200
    assert revealed or answer == "none"


def test_placeholders_are_revealed_in_async_code_and_only_in_their_session(load):
    guard, text = load("placeholders: {kinds: [email]}"), "mail <email_1> now"
    guard.before_agent("I am ann@example.com", session="s")

    async def pieces(session):
        return [piece async for piece in guard.aio.stream(fours(text), session=session)]

    assert asyncio.run(pieces("s")) == ["mail", " ", "ann@example.com n", "ow"]
    assert "".join(asyncio.run(pieces("other"))) == text


def test_little_of_ordinary_prose_is_held_back(load):
    text = "\n\n".join(" ".join(paragraph.split()) for paragraph in topics["execmodel"].split("\n\n"))
    shown, held = 0, []

    def chunks():
        for position, chunk in enumerate(fours(text)):
            held.append(4 * position - shown)
            yield chunk

    for piece in load("pack:secrets", "pack:pii").stream(chunks()):
        shown += len(piece)
    assert statistics.median(held) < 64


@pytest.mark.parametrize(
    ("policy", "streams"),
    [
        (rule(), True),
        (rule(None), True),
        (rule("vars.on && context.tier in ['free'] && sensitive(text, ['email']).size() > 0"), True),
        (rule("size(sensitive(text, 'card')) > 0"), False),
        (rule("size(sensitive(text, 'email')) > 1"), False),
        (rule("!vars.on || size(sensitive(text, 'email')) > 0"), False),
        (rule("text.contains('late')"), False),
        (rule("now > timestamp('2000-01-01T00:00:00Z')"), False),
        (rule("is_on(context.tier)"), False),
        (rule(None, when_python="'late' in text"), False),
        (rule(text="redact(text, context.kinds)"), False),
        (rule(text="redact(text, 'email') + '!'"), False),
        (rule(text="redact(text.trim(), 'email')"), False),
        (rule(text="redact(text, 'project')"), False),
        (rule(text="redact(text)"), False),
        (rule("text.contains('late')", effect="deny", set=None, reason="no"), False),
    ],
)
def test_only_rules_that_certainly_just_mask_let_it_stream(load, policy, streams):
    guard = load(policy, functions={"is_on": lambda _: True}, kinds=[Kind("project", "order and it")])
    context = {"tier": "free", "kinds": ["email"]}
    pieces = list(guard.stream(fours(TEXT), context=context))
    assert "".join(pieces) == guard.after_agent(TEXT, context=context).text
    assert len(pieces) > 10 if streams else len(pieces) == 1


@pytest.mark.parametrize(
    "policy", [rule("!vars.on"), rule("text.contains('late')", mode="shadow")], ids=["switched off", "shadow"]
)
def test_chunks_pass_untouched_if_no_rule_can_change_them(load, policy):
    assert list(load(policy).stream(fours(TEXT))) == list(fours(TEXT))


def test_a_rule_that_fails_shows_only_its_refusal(load):
    guard = load(rule("context.tier == 'free'"))
    assert list(guard.stream(fours(TEXT))) == [guard.after_agent(TEXT).response]


def test_the_answer_is_logged_once_in_sync_and_async_code(load, tmp_path):
    guard = load("pack:secrets", "pack:pii", audit=tmp_path / "log.jsonl")

    async def chunks():
        for chunk in [None, "", *fours(TEXT)]:
            yield chunk

    async def joined(source):
        return "".join([piece async for piece in guard.aio.stream(source, session="s")])

    assert "".join(guard.stream(fours(TEXT), session="s")) == MASKED
    assert asyncio.run(joined(chunks())) == asyncio.run(joined(fours(TEXT))) == MASKED
    logged = [(each["hook"], each["effect"]) for each in records(tmp_path / "log.jsonl") if "effect" in each]
    assert logged == [("after_agent", "rewrite")] * 3


def test_an_answer_that_breaks_off_is_logged_and_its_end_is_not_shown(load, tmp_path):
    guard, shown = load("pack:pii", audit=tmp_path / "log.jsonl"), []

    def chunks():
        yield from fours(f"{PROSE}Write to ann@exa")
        raise ConnectionError

    with pytest.raises(ConnectionError):
        shown.extend(guard.stream(chunks()))
    assert shown
    assert PROSE.startswith("".join(shown))
    abandoned = guard.stream(fours(TEXT))
    next(abandoned)
    abandoned.close()
    assert [each["hook"] for each in records(tmp_path / "log.jsonl") if "effect" in each] == ["after_agent"] * 2


@pytest.mark.parametrize("policy", ["rules: []", "placeholders: {kinds: [email]}"], ids=["masks", "placeholders"])
def test_half_a_secret_at_the_break_stays_out_of_the_log(load, policy):
    logged = []
    guard = load("pack:pii", policy, audit=AuditLog(logged.append, content=True))
    guard.before_agent("I am ann@example.com", session="s")

    def chunks():
        yield from fours(f"Dear <email_1>, {PROSE}Your card is 4111 1111 1111 11")
        raise ConnectionError

    with pytest.raises(ConnectionError):
        list(guard.stream(chunks(), session="s"))
    assert logged[-1]["hook"] == "after_agent"
    assert "We have looked at the order" in logged[-1]["text"]
    assert "4111" not in repr(logged)


@pytest.mark.parametrize("held", ["12345\n", "12345 "], ids=["lines", "one line"])
def test_a_large_held_piece_is_split_and_masked_off_the_event_loop(load, monkeypatch, held):
    guard, text, on_loop = load("pack:secrets", "pack:pii"), f"{held * 3000}\n\n{TEXT}", []
    for owner, name in (AnswerStream, "_masked"), (StreamSplitter, "_reaches_forward"):
        method = getattr(owner, name)

        def watched(self, data, *more, method=method):
            on_loop.append(len(data) * (threading.current_thread() is threading.main_thread()))
            return method(self, data, *more)

        monkeypatch.setattr(owner, name, watched)

    async def pieces():
        return [piece async for piece in guard.aio.stream(cut(text, iter(lambda: 50, 0)))]

    shown = asyncio.run(pieces())
    assert ("".join(shown), len(shown) > 2) == (text.replace(TEXT, MASKED), True)
    assert 0 < max(on_loop) <= 4000


def test_a_rule_that_is_switched_off_calls_no_function_for_each_piece(load):
    calls = []
    guard = load("pack:pii", rule("slow(text) && !vars.on"), functions={"slow": calls.append})
    assert len(list(guard.stream(fours(TEXT)))) > 10
    assert len(calls) <= 1


def test_after_a_reload_nothing_more_is_shown_until_the_new_rules_have_judged(load, tmp_path):
    guard = load(rule())
    pieces = guard.stream(fours(TEXT))
    next(pieces)
    (tmp_path / "p0.yaml").write_text(rule("text.contains('late')", effect="deny", set=None, reason="not that"))
    assert guard.reload()
    assert list(pieces) == ["\n\nnot that"]


def test_a_chunk_that_is_not_text_is_named(load):
    with pytest.raises(GuardrailsError, match="chunks of text, not `bytes`"):
        list(load("pack:pii").stream([b"a"]))


@pytest.mark.parametrize(("mode", "words"), [("enforce", "are held"), ("shadow", "once out of shadow mode")])
def test_check_names_the_rules_that_hold_answers(tmp_path, capsys, mode, words):
    (path := tmp_path / "p.yaml").write_text(rule("text.contains('late')", mode=mode))
    assert main(["check", "--strict", "pack:secrets", "pack:pii", str(path)]) == 0
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "streamed" in line]
    assert words in line
    assert line.endswith("by: p/r")
    main(["check", "--json", "pack:secrets", str(path)])
    assert json.loads(capsys.readouterr().out)["holds_answers"] == ["p/r"]
