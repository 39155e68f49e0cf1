"""Telling a secret from the code or prose that may stand in its place: `password = ask()`, `token: see below`."""

from guardrails.sensitive.detectors import secret_names
from guardrails.sensitive.detectors.base import nearby

# Spelt as programmers spell names, which random characters seldom are.
_WORD = rb"(?:[A-Z]{0,5}[a-z]{2,}+\d{0,3}+|[A-Z]{2,}+\d{0,3}+|(?<=[a-z])[A-Z]\d{0,3}+(?![a-z])|[a-z]\d{0,2}+(?![A-Z]))"
_NAME = rb"[$@&*!]{0,2}_*+%s(?:(?:_*+\.|_++|\??\.|->|::)?_*+%s)*+_*+" % (_WORD, _WORD)
_CALL = rb"""%s(?:\(|\[|<[A-Za-z]+[>,]|\|[A-Za-z]+\b)(?:[^!#$%%^&@~]*|[^"']*["'].*)""" % _NAME
_SYNTAX = (
    rb"""[=>|~#-]+|[{\[(<]{1,2}|\[\]|[(\[{]{1,2}\**(?:%s(?:[!(\[)\]}].*)?|["'].*)|\$[({].*|\{\{.*|<\w+|![A-Za-z]+|f["'].*"""
    rb"|(?i:str|bytes|int|bool|boolean|binary|any|text|number|await|new|not|lambda|async|function|yes|no|null|none|false"
    rb"|true)(?:[?|)].*)?|(?:self|this|args|config|settings|env|process|req|request|var|local)\.[\w.]+!?|\[REDACTED:.*"
) % _NAME
# Turns of case and digit that words do not make.
_JUMBLE = rb"[a-z][A-Z](?![a-z]{2})|\d[a-z]|\d[A-Z](?![a-z]{2})|[A-Z]{2}[a-z](?![a-z])"
_PLAINLY_CODE = rb"\[REDACTED:|\$[({]|_*[a-z]{2,}\d*[_.][a-z]{2}"
_REFERS = rb"(?i)pass(?:word|wd|phrase)|pwd?\b|secret|token|key|cred|auth|cookie|hash|\Aval(?:ue)?\Z"
_COMPOUND = rb"[_.]|[a-z]{2}\d?[A-Z][a-z]{2}"
_CONTINUES = rb"\)|\}| \}|,| (?:!?=|\||if |or |and |\?\?)"
_PROSE = (
    rb"(?i)a|an|the|it|is|if|in|or|to|at|we|you|your|this|that|see|use|ask|click|go|open|enter|must|should|please"
    rb"|same|invalid|incorrect|expired|missing|changed|reset|unchanged|https?://.*"
)


def is_code_or_prose(word: bytes, sign: bytes, value: bytes, after: bytes) -> bool:
    """Whether the unquoted `value`, between a name's `sign` and the text `after`, is something other than a secret."""
    if len(nearby(_JUMBLE).findall(value.partition(b'"')[0].partition(b"'")[0])) >= 2 and not nearby(
        _PLAINLY_CODE
    ).match(value):
        return False
    if nearby(_SYNTAX).fullmatch(value) or nearby(_CALL).fullmatch(value):
        return True
    in_sentence = nearby(rb" [A-Za-z`]+[ .,]").match(after) is not None
    if (b":" in sign or in_sentence) and nearby(_PROSE).fullmatch(value):
        return True
    variable = nearby(rb"(%s)[)\]}:]*" % _NAME).fullmatch(value)
    if not variable or _looks_random(value):
        return False
    refers = nearby(_REFERS).search(value) is not None
    compound = nearby(_COMPOUND).search(value) is not None
    if in_sentence and b":" in sign and value.isalpha() and (refers or word != secret_names.PASSWORD):
        return True
    # A name is a variable only where one would stand: `password=my_secret` is how an env file sets one.
    continues = variable[1] != value or nearby(_CONTINUES).match(after) or (after[:1] == b";" and sign != b"=")
    spaced = b"=" in sign and sign != sign.strip()
    if continues or spaced:
        return refers or compound
    is_type = b":" in sign and value.isalpha() and value[:1].isupper() and compound
    return refers and (b"." in value or (is_type and not value.endswith(b"Password")))


def _looks_random(value: bytes) -> bool:
    lower = len(nearby(rb"[a-z]").findall(value))
    return len(value) >= 12 and value.isalnum() and 0 < lower < 0.75 * len(value)
