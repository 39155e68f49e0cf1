"""The views that the HTML report and the auditor's console share. Each test runs on both."""

import time

import pytest
from playwright.sync_api import expect

from guardrails import Guard
from guardrails.cli import main
from support.decision_log import NOW, decision, fill, numbered, support_desk
from support.service import POLICY, Running

expect.set_options(timeout=30_000)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


@pytest.fixture
def clock():
    return [time.time()]


@pytest.fixture
def guard(tmp_path, log, clock):
    (tmp_path / "policy.yaml").write_text(POLICY)
    guard = Guard.load(tmp_path / "policy.yaml", audit=log, state="memory", clock=lambda: clock[0], question_ttl="1h")
    yield guard
    guard.close()


@pytest.fixture(params=["report", "console"])
def opened(request, browser, tmp_path, log, guard):
    """The page must raise no error, and break no rule of its content security policy."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))

    def opened():
        if request.param == "report":
            main(["audit", "report", str(log), "-o", str(tmp_path / "report.html")])
            page.goto((tmp_path / "report.html").as_uri())
        else:
            service = Running(guard, tmp_path, log)
            request.addfinalizer(service.close)
            page.request.post(
                f"{service.url}/v1/session", headers={"authorization": f"Bearer {service.token('audit')}"}
            )
            assert "default-src 'none'" in page.goto(f"{service.url}/audit").headers["content-security-policy"]
        expect(page.locator("#matches")).to_contain_text("decision")
        return page

    yield opened
    page.close()
    assert trouble == []


def finds(page, control, value, count):
    page.get_by_label(control, exact=True).fill(value)
    expect(page.locator("#rows[aria-busy]")).to_have_count(0)
    expect(page.locator("#matches")).to_have_text(f"{count} decision{'s' * (count != 1)}")


def test_questions_show_their_outcome_and_lead_to_their_answers(opened, guard, clock):
    def ask(amount):
        return guard.before_tool("refund", {"amount": amount}).id

    clock[0] -= 7200
    late = ask(201)
    clock[0] += 7200
    guard.resolve(late, True, by="bob")
    guard.resolve(ask(202), True, by="ann")
    guard.resolve(ask(203), False, by="ann", note="too much")
    guard.answer(ask(204), approved=True, by="ann")
    guard.answer(ask(6000), approved=True, by={"id": "cy", "role": "manager"})
    page = opened()
    expect(page.locator("#rows .state")).to_have_text(["open", "approved", "rejected", "approved", "expired"])
    expect(page.locator("#rows")).to_contain_text("no effect: bob tried to approve")
    finds(page, "Search", "approved by bob", 0)
    finds(page, "Search", "DECLINED", 1)
    finds(page, "Search", "rejected", 1)
    page.click("#clear")
    page.select_option("#effect", "open")
    expect(page.locator("#rows tr")).to_have_count(1)
    page.get_by_role("link", name="Question and answers").click()
    expect(page.locator("#rows tr")).to_contain_text(["approved by cy (more approvals are needed)", "amount=6000"])


def test_search_finds_any_value_and_shows_it_as_text(opened, log):
    long = {f"k{number}": "word " * 1500 for number in range(6)} | {"last": "the needle"}
    values = ['say "hi"', "C:\\temp\\new", "ÉCOLE", "a*[b]?%", "<img src=x>"]
    fill(log, [decision(long), *(decision({"v": value}) for value in values)])
    page = opened()
    for text in ("the needle", "école", *values):
        finds(page, "Search", "s*y", 0)
        finds(page, "Search", text, 1)
    assert page.locator("img").count() == 0


def test_filters_by_user_and_date_and_back_undoes_each(opened, guard, clock):
    for day, user in enumerate(["u1", "u10", "kim@example.com", "kim@example.com"]):
        clock[0] = NOW + day * 86_400
        guard.before_tool("delete_all", {}, context={"user": {"id": user}})
    page = opened()
    expect(page.locator("#days tr").nth(1).locator("td")).to_have_text(["2026-01-04", "0", "0", "0", "1"])
    page.locator("#rows td:nth-child(3) a").first.click()
    expect(page.locator("#matches")).to_have_text("2 decisions")
    finds(page, "To", "2026-01-03", 1)
    page.go_back()
    expect(page.locator("#matches")).to_have_text("2 decisions")
    page.go_back()
    expect(page.locator("#matches")).to_have_text("4 decisions")
    finds(page, "From", "2026-01-02", 3)
    finds(page, "From", "", 4)
    finds(page, "User or approver", "u1", 1)
    is_console = page.url.startswith("http")  # only the service has the salt
    finds(page, "User or approver", "kim@example.com", 2 * is_console)
    page.click("#clear")
    finds(page, "Search", "kim@example.com", 2 * is_console)
    expect(page.locator("#hint")).to_contain_text("masked in the log")


def test_denials_are_counted_by_rule_and_the_chart_has_a_legend(opened, log):
    support_desk(log, sessions=1)
    page = opened()
    expect(page.locator("#denying .rank")).to_have_text(["support/big-refund2"])
    expect(page.locator("#legend .badge")).to_contain_text(["allow 3", "rewrite 1", "ask 1", "deny 2"])
    page.locator("#chart .column").first.hover()
    expect(page.locator("#legend .badge")).to_contain_text(["allow 1", "rewrite 0", "ask 0", "deny 0"])


def test_edited_rows_are_marked_and_unlisted_problems_are_counted(opened, log):
    fill(log, numbered(330))
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(line if at % 3 else line.replace(b"refund", b"forged") for at, line in enumerate(lines)))
    page = opened()
    expect(page.locator("#problems li").first).to_contain_text("first 100 problems are listed and marked; there are 10")
    finds(page, "Search", "(n=3)", 1)
    expect(page.locator("#rows .tampered")).to_contain_text("record 4 was edited")
    finds(page, "Search", "(n=4)", 1)
    expect(page.locator("#rows .tampered")).to_have_count(0)


def test_a_failed_reload_is_shown(opened, guard, tmp_path):
    (tmp_path / "policy.yaml").write_text("rules: [{id: a, effect: maybe}]")
    with pytest.warns(match="were kept"):
        assert not guard.reload()
    page = opened()
    expect(page.locator("#problems")).to_contain_text("1 failed reload left the old policies in force")
    page.locator("#attention a", has_text="reload_failed").click()
    expect(page.locator("#rows tr")).to_contain_text(["maybe"])


def test_a_rewrite_at_the_end_of_a_long_value_shows_the_difference(opened, log):
    start = "some words " * 200
    fill(log, [decision({"text": start + "old"}, effect="rewrite", final={"args": {"text": start + "new"}})])
    expect(opened().locator("#rows del, #rows ins")).to_contain_text(['words old"', 'words new"'])


def test_a_timeline_is_a_few_keys_away_however_many_sessions_there_are(opened, log):
    support_desk(log, sessions=300)
    page = opened()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#timeline h3")).to_contain_text("chat-1299")
    page.focus("#find")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#timeline h3")).to_contain_text("chat-1298")
    expect(page.locator("#timeline")).to_be_focused()
    page.fill("#find", "chat-1000")
    expect(page.locator("#steps .step").first).to_contain_text("u0")
    expect(page.locator("#session-list a")).to_have_count(1)


def test_a_row_shows_its_revision_state_and_erasure(opened, log, tmp_path):
    policy = POLICY + "  - {id: budget, tool: refund, when: state.refunded + args.amount > 50, effect: deny}\n"
    (tmp_path / "budget.yaml").write_text(policy)
    guard = Guard.load(tmp_path / "budget.yaml", audit=log, state=tmp_path / "state.db", revision="v42")
    for user in ("kim", "lee"):
        guard.before_tool("refund", {"amount": 60}, session=f"of-{user}", context={"user": {"id": user}})
    guard.close()
    main(["erase", "--user", "kim", "--audit", str(log), "--state", str(tmp_path / "state.db")])
    page = opened()
    expect(page.locator("#rows tr")).to_contain_text(["state shop/refunded: 0", "personal fields erased"])
    finds(page, "Search", "revision v42", 2)
    finds(page, "Search", "kim", 0)
    expect(page.locator("#chain")).to_contain_text("No break found")
