"""Tell a secret from code or prose in the same position: `password = ask()`, `token: see below`."""

from guardrails.sensitive.detectors import secret_names
from guardrails.sensitive.detectors.base import cached_regex

# One word of an identifier. Random characters seldom match this.
_WORD = rb"(?:[A-Z]{0,5}[a-z]{2,}+\d{0,3}+|[A-Z]{2,}+\d{0,3}+|(?<=[a-z])[A-Z]\d{0,3}+(?![a-z])|[a-z]\d{0,2}+(?![A-Z]))"
_NAME = rb"[$@&*!]{0,2}_*+%s(?:(?:_*+\.|_++|\??\.|->|::)?_*+%s)*+_*+" % (_WORD, _WORD)
_CALL = rb"""%s(?:\(|\[|<[A-Za-z]+[>,]|\|[A-Za-z]+\b)(?:[^!#$%%^&@~]*|[^"']*["'].*)""" % _NAME
_SYNTAX = (
    rb"""[=>|~#-]+|[{\[(<]{1,2}|\[\]|[(\[{]{1,2}\**(?:%s(?:[!(\[)\]}].*)?|["'].*)|\$[({].*|\{\{.*|<\w+|![A-Za-z]+|f["'].*"""
    rb"|(?i:str|bytes|int|bool|boolean|binary|any|text|number|await|new|not|lambda|async|function|yes|no|null|none|false"
    rb"|true)(?:[?|)].*)?|(?:self|this|args|config|settings|env|process|req|request|var|local)\.[\w.]+!?|\[REDACTED:.*"
) % _NAME
# Changes between case and digits that are typical of random strings, not of words.
_RANDOM_TRANSITION = rb"[a-z][A-Z](?![a-z]{2})|\d[a-z]|\d[A-Z](?![a-z]{2})|[A-Z]{2}[a-z](?![a-z])"
_PLAINLY_CODE = rb"\[REDACTED:|\$[({]|_*[a-z]{2,}\d*[_.][a-z]{2}"
_SECRET_VARIABLE = rb"(?i)pass(?:word|wd|phrase)|pwd?\b|secret|token|key|cred|auth|cookie|hash|\Aval(?:ue)?\Z"
_COMPOUND = rb"[_.]|[a-z]{2}\d?[A-Z][a-z]{2}"
_CONTINUES = rb"\)|\}| \}|,| (?:!?=|\||if |or |and |\?\?)"
_PROSE = (
    rb"(?i)a|an|the|it|is|if|in|or|to|at|we|you|your|this|that|see|use|ask|click|go|open|enter|must|should|please"
    rb"|same|invalid|incorrect|expired|missing|changed|reset|unchanged|https?://.*"
)


def is_code_or_prose(word: bytes, sign: bytes, value: bytes, after: bytes) -> bool:
    """Whether an unquoted `value` is code or prose.

    `sign` is the `=` or `:` before it, and `after` is the text after it.
    """
    if len(
        cached_regex(_RANDOM_TRANSITION).findall(value.partition(b'"')[0].partition(b"'")[0])
    ) >= 2 and not cached_regex(_PLAINLY_CODE).match(value):
        return False
    if cached_regex(_SYNTAX).fullmatch(value) or cached_regex(_CALL).fullmatch(value):
        return True
    in_sentence = cached_regex(rb" [A-Za-z`]+[ .,]").match(after) is not None
    if (b":" in sign or in_sentence) and cached_regex(_PROSE).fullmatch(value):
        return True
    variable = cached_regex(rb"(%s)[)\]}:]*" % _NAME).fullmatch(value)
    if not variable or _looks_random(value):
        return False
    refers = cached_regex(_SECRET_VARIABLE).search(value) is not None
    compound = cached_regex(_COMPOUND).search(value) is not None
    if in_sentence and b":" in sign and value.isalpha() and (refers or word != secret_names.PASSWORD):
        return True
    # An identifier is a variable only if the context looks like code: in an env file, `password=my_secret` is a secret.
    continues = variable[1] != value or cached_regex(_CONTINUES).match(after) or (after[:1] == b";" and sign != b"=")
    spaced = b"=" in sign and sign != sign.strip()
    if continues or spaced:
        return refers or compound
    is_type = b":" in sign and value.isalpha() and value[:1].isupper() and compound
    return refers and (b"." in value or (is_type and not value.endswith(b"Password")))


def _looks_random(value: bytes) -> bool:
    lower = len(cached_regex(rb"[a-z]").findall(value))
    return len(value) >= 12 and value.isalnum() and 0 < lower < 0.75 * len(value)
