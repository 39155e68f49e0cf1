"""A notifier that posts each question to a URL, in a form that Slack's incoming webhooks accept."""

import base64
import hmac
import html
import json
import time
import urllib.error
import urllib.request
from collections.abc import Iterable
from datetime import UTC, datetime
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from guardrails.audit.masking.masker import Masker
from guardrails.audit.masking.pseudonyms import Pseudonyms
from guardrails.errors import GuardrailsError
from guardrails.sensitive import KINDS
from guardrails.state import Question
from guardrails.terminal import printable

RETRY_SECONDS = (1.0, 4.0, 16.0)
TIMEOUT_SECONDS = 10.0
MAX_TEXT = 2_900
"""Slack refuses a section of over 3,000 characters."""


class Webhook:
    """For `Guard.load(on_question=Webhook(url, secret=…))`. Values are masked as in the guard's log.

    With a `secret`, requests are signed as the Standard Webhooks specification says. `link` is a page on which to
    answer, in which `{id}` stands for the question's id.
    """

    def __init__(
        self, url: str, *, secret: str | None = None, link: str | None = None, mask_paths: Iterable[str] = ()
    ) -> None:
        if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
            raise GuardrailsError("a webhook's URL must start with `https://` or `http://`")
        self._url = url
        self._link = link
        self._key = None if secret is None else _signing_key(secret)
        self.masker = Masker(KINDS, mask_paths, Pseudonyms(b"", None))
        self._opener = urllib.request.build_opener(_NoRedirects)

    def __call__(self, question: Question) -> None:
        """Raises `GuardrailsError` after the last attempt. Its message leaves out the URL, which is often a secret."""
        body = json.dumps(self._body(question)).encode()
        for delay in (*RETRY_SECONDS, None):
            request = urllib.request.Request(self._url, body, self._headers(question.id, body))
            try:
                self._opener.open(request, timeout=TIMEOUT_SECONDS).close()
                return
            except urllib.error.HTTPError as error:
                error.close()
                problem, may_pass = f"answered HTTP {error.code}", error.code >= 500 or error.code in (408, 429)
            except (OSError, HTTPException) as error:
                problem, may_pass = f"cannot be reached ({type(getattr(error, 'reason', error)).__name__})", True
            if delay is None or not may_pass:
                break
            time.sleep(delay)
        raise GuardrailsError(f"the webhook {problem}")

    def _body(self, question: Question) -> dict[str, Any]:
        fields = {name: getattr(question, name) for name in ("tool", "args", "session", "context", "reason")}
        masked = self.masker.mask(fields, {})
        expires = datetime.fromtimestamp(question.expires, UTC).isoformat(timespec="seconds")
        title = printable(f"Approval needed for {masked['tool']}: {masked['reason']}")[:MAX_TEXT]
        args = printable(json.dumps(masked["args"], ensure_ascii=False))
        args = args if len(args) <= MAX_TEXT else f"{args[: MAX_TEXT - 40]}... (cut; open the question for the rest)"
        link = self._link and self._link.replace("{id}", question.id)
        # Plain text, so that what the model wrote cannot become a link or a mention.
        lines = (title, args, f"Question {question.id} expires at {expires}")
        blocks = [{"type": "section", "text": {"type": "plain_text", "text": line, "emoji": False}} for line in lines]
        if link:
            blocks.append(
                {"type": "section", "text": {"type": "mrkdwn", "text": f"<{html.escape(link, False)}|Answer>"}}
            )
        details = {name: masked[name] for name in fields} | {"id": question.id, "rules": question.rules}
        details |= {"approvers": question.approvers, "expires": expires, "link": link}
        plain = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        return {"text": html.escape(title, False), **plain, "blocks": blocks, "question": details}

    def _headers(self, message_id: str, body: bytes) -> dict[str, str]:
        now = str(int(time.time()))
        headers = {"Content-Type": "application/json", "webhook-id": message_id, "webhook-timestamp": now}
        if self._key is not None:
            signature = hmac.digest(self._key, f"{message_id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        return headers


def _signing_key(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret[6:], validate=True) if secret.startswith("whsec_") else secret.encode()
    except ValueError:
        raise GuardrailsError("what follows `whsec_` in a webhook's secret must be base64") from None
    if not key:
        raise GuardrailsError("a webhook's secret is empty")
    return key


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would turn the POST into a GET, and report success for a notice that was never delivered."""

    def redirect_request(self, *_: Any) -> None:
        return None
