import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from guardrails.audit.render import report
from guardrails.cli import main
from support.decision_log import decision, fill, numbered, support_desk, trace_events

HOSTILE = "</script><!--<img src=x onerror=\"document.title='run'\">$script\u202e"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        (pytest.fail if os.environ.get("GUARDRAILS_REQUIRE_SERVICES") == "1" else pytest.skip)("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the report on a log. The page must raise no error and make no other request."""
    page, output, trouble = browser.new_page(), tmp_path / "report.html", []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url == output.as_uri() or trouble.append(request.url))

    def opened(log, events=()):
        (tmp_path / "traces").write_text("".join(json.dumps(event) + "\n" for event in events))
        assert main(["audit", "report", str(log), "-o", str(output), "--traces", str(tmp_path / "traces")]) == 0
        page.goto(output.as_uri())
        return page

    yield opened
    page.close()
    assert trouble == []


def test_a_reader_goes_from_totals_to_a_sessions_rewrite(opened, tmp_path):
    page = opened(support_desk(tmp_path / "log", sessions=1))
    expect(page.locator("#totals strong")).to_have_text(["7", "3", "1", "1", "2"])
    expect(page.locator("#chain")).to_contain_text("Chain intact")
    expect(page.locator("#chart .fill.deny").first).to_be_visible()
    expect(page.locator("#traces-tab")).to_be_hidden()
    page.locator("#rules button", has_text="big-refund").click()
    expect(page.locator("#rows tr")).to_have_count(2)
    page.fill("#search", "AMOUNT=500")
    expect(page.locator("#rows tr")).to_have_count(1)
    page.click("#rows summary")
    expect(page.locator("#rows pre")).to_contain_text('"policy": "5d41402abc4b2a76"')
    page.click("#rows button")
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
    monkeypatch.setattr(report, "_MAX_BUCKETS", 100)
    page = opened(fill(tmp_path / "log", [decision(effect="deny"), *numbered(500)]))
    expect(page.locator("#partial")).to_contain_text("cover all 501 decisions. The table and timelines hold 61")
    expect(page.locator("#chart .column")).to_have_count(9)
    page.click("#more")
    expect(page.locator("#rows tr").last).to_contain_text("deny")


def test_a_broken_chain_is_the_first_thing_shown(opened, tmp_path):
    path = fill(tmp_path / "log", numbered(3))
    path.write_bytes(path.read_bytes().replace(b'"n":1', b'"n":9'))
    expect(opened(path).locator("#problems")).to_contain_text("log:2: record 2 was edited")
