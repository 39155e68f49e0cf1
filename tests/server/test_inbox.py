"""The approver's inbox in a real browser, at the size of a phone."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import browser  # noqa: F401
from support.service import command


@pytest.fixture
def page(browser):  # noqa: F811
    page = browser.new_page(viewport={"width": 390, "height": 844}, device_scale_factor=1, has_touch=True)
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.set_default_timeout(60_000)
    expect.set_options(timeout=30_000)
    yield page
    page.close()
    assert [each for each in trouble if "status of 401" not in str(each)] == []


def test_the_demos_link_signs_in_and_its_questions_can_be_answered(page, tmp_path):
    with command("demo", "--serve") as demo:
        page.goto(next(found[0] for line in demo.stdout if (found := re.search(r"http\S+#token=\S+", line))))
        refund, closing = page.locator("article").nth(0), page.locator("article").nth(1)
        expect(refund).to_contain_text(re.compile(r'23 h 5\d min left.*"amount": 500.*eve', re.DOTALL))
        expect(closing).to_contain_text("bob approved: Confirmed by phone")
        assert "token" not in page.url
        page.screenshot(path=tmp_path / "inbox.png", full_page=True)
        refund.get_by_label("Note").fill("too much")
        refund.get_by_role("button", name="Reject").tap()
        expect(refund).to_contain_text("ann rejected: too much")
        closing.get_by_role("button", name="Approve").tap()
        expect(closing.locator(".badge")).to_have_text("approved")
        expect(page.get_by_role("status")).to_have_text("No calls are waiting for you.")
        page.get_by_role("button", name="Sign out").tap()
        expect(page.get_by_label("Your token")).to_be_visible()


def test_arguments_are_shown_exactly_and_as_text(page, service, tmp_path):
    args = {"amount": 200, "id": 2**64 + 1, "to": "<img src=x onerror=alert(1)>a\u202eb", "memo": "W" * 300}
    asked = service.guard.before_tool("refund", args, session="s", context={"user": {"id": "<b>eve</b>"}})
    page.goto(service.url)
    page.get_by_label("Your token").fill("gr_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    page.get_by_label("Your token").fill(service.token("approve"))
    page.keyboard.press("Enter")
    for text in (str(2**64 + 1), "<img src=x onerror=alert(1)>a\\u202eb", "<b>eve</b>"):
        expect(page.locator("article")).to_contain_text(text)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    service.guard.answer(asked, approved=False, by="bob")
    expect(page.locator(".badge")).to_have_text("no longer open")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    page.screenshot(path=tmp_path / "closed.png", full_page=True)
