"""Worst-case inputs: pieces that make a naive scanner slow when they are repeated."""

PIECES = {
    "digits": "4",
    "spaced digits": "4 ",
    "dots": ".",
    "dotted words": "a.",
    "quotes": '"',
    "backslashes": "\\",
    "at signs": "a@",
    "near-miss cards": "4111 1111 1111 1112 ",
    "near-miss IBANs": "DE89 3704 0044 0532 0130 01 ",
    "near-miss phones": "+999 123 456 789 ",
    "near-miss JWTs": "eyJaaaaaaaaaaa",
    "near-miss URLs": "://a:b",
    "names": "password=",
    "names and calls": "password=f(",
    "open quotes": "password='token=\"",
    "flags": "--token ",
    "commands": "curl mysql -u :",
    "key headers": "-----BEGIN PRIV" + "ATE KEY-----",
    "key lines": "A" * 20 + "\n",
    "emails": "ada@example.com ",
    "joined phones": "+14155552671",
    "wide digits": "\uff14",
}
# Makes every detector run, whatever comes before it.
TAIL = " a@b.co PRIVATE KEY eyJa. ://a:b@c mysql -u a: 4111111111111 token=1"


def worst_case_text(piece, size):
    return piece * (size // len(piece)) + TAIL
