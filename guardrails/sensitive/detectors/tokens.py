"""Secrets recognised by their format: vendor tokens, JWTs, password hashes and private keys."""

from guardrails.sensitive.detectors.base import START, Detector, Span, cached_regex

_ALNUM = rb"[A-Za-z0-9]"
_URLSAFE = rb"[\w-]"

# For each vendor: the prefix, then the alphabet and minimum length of the rest. There is no maximum, because vendors
# lengthen their tokens.
FORMATS = {
    "1Password": (rb"ops_eyJ", rb"[\w+/=-]", 40),
    "age": (rb"AGE-SECRET-KEY-1", rb"[A-Z0-9]", 58),
    "Airtable": (rb"pat[A-Za-z0-9]{14}\.", rb"[a-f0-9]", 64),
    "Alibaba Cloud": (rb"LTAI", _ALNUM, 16),
    "Atlassian": (rb"AT[AC]TT3", rb"[\w=-]", 40),
    "AWS": (rb"A(?:KI|SI|BI|CC)A", rb"[A-Z0-9]", 16),
    "AWS Bedrock": (rb"(?:ABSK|bedrock-api-key-)", rb"[A-Za-z0-9+/=]", 60),
    "Azure AD": (rb"[\w~.]{3}\dQ~", rb"[\w~.-]", 31),
    "Brevo": (rb"xkeysib-", _URLSAFE, 64),
    "Databricks": (rb"dapi", rb"[a-f0-9]", 32),
    "DigitalOcean": (rb"do[opr]_v1_", rb"[a-f0-9]", 64),
    "Docker": (rb"dckr_[po]at_", _URLSAFE, 24),
    "Doppler": (rb"dp\.(?:pt|st|sa|ct)\.", rb"[\w.-]", 40),
    "Figma": (rb"figd_", _URLSAFE, 36),
    "Fly.io": (rb"fo1_", _URLSAFE, 43),
    "GitHub": (rb"gh[pousr]_", rb"\w", 30),
    "GitHub fine-grained": (rb"github_pat_", rb"\w", 40),
    "GitLab": (rb"gl(?:pat|dt|rtr?|ptt|cbt|ft|oas|soat|imt|agent|wt|ffct)-", rb"[\w.-]", 20),
    "GitLab runner registration": (rb"GR1348941", _URLSAFE, 20),
    "Google API": (rb"AIza", _URLSAFE, 35),
    "Google API, newer": (rb"AQ\.Ab8", _URLSAFE, 40),
    "Google OAuth refresh": (rb"1//0", _URLSAFE, 60),
    "Google OAuth access": (rb"ya29\.", rb"[\w.-]", 30),
    "Google OAuth client": (rb"GOCSPX-", _URLSAFE, 24),
    "Grafana": (rb"gl(?:sa|c)_", rb"[\w+/=]", 32),
    "Groq": (rb"gsk_", _ALNUM, 48),
    "HashiCorp Vault": (rb"hv[sbr]\.", _URLSAFE, 24),
    "Hugging Face": (rb"hf_", _ALNUM, 34),
    "Langfuse": (rb"sk-lf-", rb"[a-f0-9-]", 36),
    "LangSmith": (rb"lsv2_(?:pt|sk)_", rb"\w", 32),
    "Linear": (rb"lin_api_", _ALNUM, 40),
    "Notion": (rb"ntn_", _ALNUM, 40),
    "npm": (rb"npm_", _ALNUM, 36),
    "NVIDIA": (rb"nvapi-", _URLSAFE, 60),
    "OpenAI, Anthropic, OpenRouter": (rb"sk-(?:proj|svcacct|admin|ant|or)-", _URLSAFE, 20),
    "OpenAI legacy, DeepSeek": (rb"sk-", _ALNUM, 20),
    "Perplexity": (rb"pplx-", _ALNUM, 40),
    "Pinecone": (rb"pcsk_", rb"\w", 40),
    "PlanetScale": (rb"pscale_(?:tkn|pw|oauth)_", rb"[\w=.-]", 32),
    "Postman": (rb"PMAK-", rb"[a-f0-9-]", 59),
    "Pulumi": (rb"pul-", rb"[a-f0-9]", 40),
    "PyPI": (rb"pypi-Ag", _URLSAFE, 50),
    "Replicate": (rb"r8_", _ALNUM, 37),
    "RubyGems": (rb"rubygems_", rb"[a-f0-9]", 48),
    "SendGrid": (rb"SG\.[\w-]{22}\.", _URLSAFE, 43),
    "Sentry": (rb"sntry[su]_", rb"[\w+/=]", 40),
    "Shopify": (rb"shp(?:at|ca|pa|ss)_", rb"[a-fA-F0-9]", 32),
    "Slack": (rb"(?:xox[abcdeoprs]|xoxe\.(?:xox[bp]|xapp)|xapp)-\d", _URLSAFE, 10),
    "Slack workflow": (rb"xwfp-", _URLSAFE, 20),
    "Slack webhook": (rb"hooks\.slack\.com/(?:services|workflows|triggers)/", rb"[\w/]", 30),
    "Discord webhook": (rb"discord(?:app)?\.com/api/webhooks/\d+/", _URLSAFE, 30),
    "Square": (rb"sq0(?:atp|csp)-", _URLSAFE, 22),
    "Stripe": (rb"[sr]k_(?:live|test|prod|org|org_live|org_test)_", _ALNUM, 10),
    "Stripe webhook": (rb"whsec_", rb"[A-Za-z0-9+/=]", 24),
    "Supabase": (rb"(?:sbp|sb_secret)_", _URLSAFE, 30),
    "Tailscale": (rb"tskey-[a-z]+-", _URLSAFE, 24),
    "Tavily": (rb"tvly-", _URLSAFE, 32),
    "Telegram": (rb"(?:bot)?\d{8,10}:AA", _URLSAFE, 32),
    "Twilio": (rb"SK", rb"[a-f0-9]", 32),
    "xAI": (rb"xai-", _ALNUM, 60),
}

_TOKEN = b"|".join(b"%s%s{%d,}" % shape for shape in FORMATS.values())
_TOKEN_START = b"|".join(b"%s%s{4}" % shape[:2] for shape in FORMATS.values())
_JWT = rb"ey[JA][\w-]{8,}\.[\w-]*\.[\w-]*(?:\.[\w-]+)*"

_PASSWORD_HASH = rb"\$(?:2[abxy]|[156y]|apr1|argon2(?:id|[id]))\$[\w=,./]{1,40}\$(?:[\w+=,./]{1,64}\$)?[\w+./]{22,}"

_KEY_LABEL = rb"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_KEY_BEGIN = rb"-{4,5} ?BEGIN " + _KEY_LABEL
_KEY_END = rb"-{4,5} ?END " + _KEY_LABEL
# What may separate the lines of a key: real or escaped line breaks, and the enclosing file's quotes and comment marks.
_KEY_GAP = rb"""(?:\\+[nr]|[\s"',#>*]|\+(?=\s))*+"""
_KEY_LINE = rb"(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}|(?:[A-Za-z0-9+/=]|\\/){16,}+)"
_KEY_LAST_LINES = rb"(?:%s[A-Za-z0-9+/=]{1,15}+){0,2}" % _KEY_GAP
_KEY_BODY = rb"(?=%s[A-Za-z0-9+/])(?:%s%s)*+(?:%s%s%s|(?:\s|\\n)*+[A-Za-z0-9+/=]++(?![ \t]+\w))?" % (
    _KEY_GAP,
    _KEY_GAP,
    _KEY_LINE,
    _KEY_LAST_LINES,
    _KEY_GAP,
    _KEY_END,
)
# A key whose beginning was cut off, as by `tail`.
_KEY_TAIL = rb"(?:[A-Za-z0-9+/=]{16,}(?:\s|\\[nr])+)+(?:[A-Za-z0-9+/=]+(?:\s|\\[nr])+)?" + _KEY_END
_PUTTY_KEY = rb"Private-Lines: \d+\s+((?:[A-Za-z0-9+/=]+\r?\n)+(?:[A-Za-z0-9+/=]+\z)?|[A-Za-z0-9+/=]{16,})"
_LONGEST_KEY = 16_384


def _token(data: bytes, start: int, end: int) -> Span | None:
    token = data[start:end].rstrip(b".")
    is_blank = len(set(token[-16:])) <= 2 and token.endswith((b"xxxx", b"XXXX"))
    return None if is_blank else (start, start + len(token))


def _private_key(data: bytes, start: int, end: int) -> Span | None:
    """Match up to the END line, whatever lies between. If there is none, match as far as the text looks like a key."""
    closing = data.find(b"PRIVATE KEY", end, end + _LONGEST_KEY)
    has_body = closing >= 0 and cached_regex(rb"[A-Za-z0-9+/]{16}").search(data, end, closing)
    if has_body and (last := cached_regex(_KEY_END).search(data, max(end, closing - 40), closing + 24)):
        return start, last.end()
    body = cached_regex(_KEY_BODY).match(data, end)
    return (start, body.end()) if body and body.end() > end else None


DETECTORS = (
    Detector("secret", b"%s(%s)" % (START, _TOKEN), _token, trigger=b"%s(?:%s)" % (START, _TOKEN_START)),
    Detector("secret", b"%s(%s)" % (START, _JWT), trigger=START + rb"ey[JA][\w-]+\."),
    Detector("secret", _PASSWORD_HASH, trigger=rb"\$(?:2[abxy]|[156y]|apr1|argon2\w+)\$"),
    Detector("secret", _KEY_BEGIN, _private_key, trigger=b"PRIVATE KEY"),
    Detector("secret", _KEY_TAIL, trigger=b"PRIVATE KEY"),
    Detector("secret", _PUTTY_KEY, trigger=b"Private-Lines: "),
)
