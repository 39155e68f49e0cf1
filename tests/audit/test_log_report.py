import json
import re

import pytest
from playwright.sync_api import expect

from guardrails import Guard
from guardrails.adapters.native import PretendModel, call
from guardrails.adapters.recording import FlightRecorder
from guardrails.adapters.recording.native import RecordedAgent
from guardrails.audit.read.verify import verify
from guardrails.audit.render import overview, report
from guardrails.cli import main
from support.decision_log import decision, fill, numbered, support_desk, trace_events

HOSTILE = "</script><!--<img src=x onerror=\"document.title='run'\">$script\u202e"


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the report on a log. The page must raise no error and make no other request."""
    page, output, trouble = browser.new_page(), tmp_path / "report.html", []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url == output.as_uri() or trouble.append(request.url))

    def opened(log, events=(), options=()):
        traces = tmp_path / "traces"
        traces.write_text("".join(json.dumps(event) + "\n" for event in events))
        assert main(["audit", "report", str(log), "-o", str(output), "--traces", str(traces), *options]) == 0
        page.goto("about:blank")
        page.goto(output.as_uri())
        return page

    yield opened
    page.close()
    assert trouble == []


def test_a_reader_goes_from_totals_to_a_sessions_rewrite(opened, tmp_path):
    page = opened(support_desk(tmp_path / "log", sessions=1))
    expect(page.locator("#totals strong")).to_have_text(["7", "3", "1", "1", "2"])
    expect(page.locator("#chain")).to_contain_text("No break found")
    expect(page.locator("#chart .fill.deny").first).to_be_visible()
    expect(page.locator("#traces-tab")).to_be_hidden()
    page.locator("#rules a", has_text="big-refund").click()
    expect(page.locator("#rows tr")).to_have_count(2)
    page.fill("#search", "AMOUNT=500")
    expect(page.locator("#rows tr")).to_have_count(1)
    page.click("#rows summary")
    expect(page.locator("#rows pre")).to_contain_text('"policy": "5d41402abc4b2a76"')
    page.click("#rows .session")
    expect(page.locator("#timeline .step")).to_have_count(7)
    expect(page.locator("#timeline del, #timeline ins")).to_have_text(["500", "50"])


def test_traces_are_trees_even_if_parents_are_missing_or_circular(opened, tmp_path):
    events = trace_events()
    events += [
        events[0] | {"spanId": span, "parentSpanId": parent, "title": span} for span, parent in ("ab", "ba", "cz")
    ]
    page = opened(fill(tmp_path / "log", []), events)
    page.click("#traces-tab")
    titles = ["support agent", "prompt pretend", "response pretend", "tool_call refund", "deny", "note c", "a", "b"]
    expect(page.locator(".span summary")).to_contain_text(titles)
    expect(page.locator(".span summary").nth(2)).to_contain_text("645 ms")
    page.locator(".span summary").nth(3).click()
    expect(page.locator(".span pre")).to_contain_text('"amount": 500')


def test_logged_text_stays_text(opened, tmp_path):
    fields = {"tool": HOSTILE, "session": HOSTILE, "reason": HOSTILE, "rules": [HOSTILE]}
    made = decision({HOSTILE: 1}, effect="rewrite", final={"args": {HOSTILE: HOSTILE}}, **fields)
    page = opened(fill(tmp_path / "<img src=x>", [made]), trace_events(HOSTILE))
    page.click("#rows summary")
    expect(page.locator("#rows pre")).to_contain_text("</script><!--<img")
    assert (page.title(), page.locator("img").count()) == ("Decision report", 0)
    assert "\u202e" not in page.text_content("main")


def test_a_long_log_keeps_its_totals_and_old_denials_and_says_what_is_left_out(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MAX_ROWS", 60)
    monkeypatch.setattr(overview, "_MAX_BUCKETS", 100)
    page = opened(fill(tmp_path / "log", [decision(effect="deny"), *numbered(500)]))
    expect(page.locator("#partial")).to_contain_text("cover all 501 decisions. The table, search and timelines hold 61")
    expect(page.locator("#chart .column")).to_have_count(9)
    page.click("#more")
    expect(page.locator("#rows tr").last).to_contain_text("deny")
    page.click("#sessions-tab")
    expect(page.locator("#session-list a, #timeline h3")).to_contain_text(["501 steps, only 61 in this page"] * 2)


def test_a_broken_chain_is_the_first_thing_shown(opened, tmp_path):
    path = fill(tmp_path / "log", numbered(3))
    path.write_bytes(path.read_bytes().replace(b'"n":1', b'"n":9'))
    expect(opened(path).locator("#problems")).to_contain_text("log:2: record 2 was edited")


@pytest.fixture
def two_users(tmp_path):
    """A log and its trace events: a run each for kim and lee, whose question kim answers, and an unguarded run."""
    (tmp_path / "p.yaml").write_text("rules: [{id: all, tool: refund, when: args.amount > 1, effect: ask}]")

    def refund(amount: int) -> str:
        return "paid"

    with FlightRecorder(tmp_path / "recorded") as recorder:
        guard = Guard.load(tmp_path / "p.yaml", audit=[tmp_path / "log", recorder], state="memory")
        for name, amount, used in (("kim", 1, guard), ("lee", 2, guard), ("max", 1, None)):
            model = PretendModel([call("refund", amount=amount), "done"])
            agent = RecordedAgent(model, [refund], guard=used, recorder=recorder, name="support")
            agent.run(f"private words of {name}", session=f"chat-{name}", context={"user": f"{name}@example.com"})
        asked = guard.before_tool("refund", {"amount": 31337}, session="other", context={"user": "lee@example.com"})
        guard.resolve(asked.id, True, by="kim@example.com")
    return tmp_path / "log", [json.loads(line) for line in (tmp_path / "recorded").read_text().splitlines()]


@pytest.mark.parametrize("options", [("--user", "kim@example.com"), ("--session", "chat-kim"), ("--effect", "allow")])
def test_a_filtered_report_holds_nobody_elses_traces(opened, two_users, tmp_path, options):
    page = opened(*two_users, options)
    text = (tmp_path / "report.html").read_text()
    assert [name for name in ("kim", "lee", "max") if f"private words of {name}" in text] == ["kim"]
    assert "kim@example.com" not in text
    page.click("#traces-tab")
    expect(page.locator("#partial")).to_contain_text("Only traces with a selected decision")
    if options[0] != "--effect":
        expect(page.locator("#trace-list a")).to_have_count(1)


def test_traces_have_names_of_their_own_and_are_linked_with_decisions_and_sessions(opened, two_users):
    page = opened(*two_users)
    page.locator("#rows tr", has_text="chat-kim").get_by_role("link", name="Trace").click()
    expect(page.locator("#spans h3")).to_have_text(re.compile("chat-kim.* · support · refund"))
    assert len(set(page.locator("#trace-list b").all_inner_texts())) == 4
    page.get_by_role("link", name="Session timeline").click()
    expect(page.locator("#timeline h3")).to_contain_text("chat-kim")
    expect(page.locator("#timeline").get_by_role("link", name="Trace")).to_be_visible()


def test_a_search_for_an_address_explains_masking(opened, two_users):
    page = opened(two_users[0])
    page.fill("#search", "kim@example.com")
    expect(page.locator("#hint")).to_contain_text("masked in the log")


def test_a_filter_hides_neither_a_questions_outcome_nor_that_a_rule_matches(opened, two_users, tmp_path):
    page = opened(two_users[0], options=["--effect", "ask", "--session", "other"])
    expect(page.locator("#rows .state")).to_have_text(["approved"])
    page = opened(support_desk(tmp_path / "desk"), options=["--tool", "lookup_order"])
    expect(page.locator("#attention .rank")).to_have_text(["support/no-deletenever matched"])


def test_only_a_saved_head_makes_the_chain_green(opened, tmp_path):
    path = fill(tmp_path / "log", numbered(3))
    saved = ["--head", str(verify(path).head)]
    expect(opened(path).locator("#chain .badge.ask")).to_contain_text("the end is not verified")
    expect(opened(path, options=saved).locator("#chain .badge.allow")).to_contain_text("Chain intact")
    path.write_bytes(path.read_bytes()[:-30])
    expect(opened(path).locator("#chain")).to_contain_text("The last line is unfinished")
    expect(opened(path, options=saved).locator("#problems")).to_contain_text("record 3 was cut")
