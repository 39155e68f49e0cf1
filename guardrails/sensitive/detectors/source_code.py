"""Tell a secret from code or prose in the same position: `password = ask()`, `token: see below`."""

from guardrails.sensitive.detectors import secret_names
from guardrails.sensitive.detectors.base import cached_regex

# One word of an identifier. Random characters seldom match this.
_WORD = rb"(?:[A-Z]{0,5}[a-z]{2,}+\d{0,3}+|[A-Z]{2,}+\d{0,3}+|(?<=[a-z])[A-Z]\d{0,3}+(?![a-z])|[a-z]\d{0,2}+(?![A-Z]))"
_NAME = rb"[$@&*!]{0,2}_*+%s(?:(?:_*+\.|_++|\??\.|->|::)?_*+%s)*+_*+" % (_WORD, _WORD)
_VARIABLE = rb"(%s)[)\]}:]*" % _NAME
_CALL = rb"""%s(?:\(|\[|<[A-Za-z]+[>,]|\|[A-Za-z]+\b)(?:[^!#$%%^&@~]*|[^"']*["'].*)""" % _NAME
_SYNTAX = (
    rb"""[=>|~#-]+|[{\[(<]{1,2}|\[\]|[(\[{]{1,2}\**(?:%s(?:[!(\[)\]}].*)?|["'].*)|\$[({].*|\{\{.*|<\w+|![A-Za-z]+|f["'].*"""
    rb"|(?i:str|bytes|int|bool|boolean|binary|object|any|text|number|await|new|not|lambda|async|function|yes|no|null|none|false"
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
# A member or call, a type whose name has digits or an acronym, the end of a signature, and the markup of a docstring.
_MEMBER = (
    rb"(?:[a-z]|[A-Z](?=[a-z.])|_[A-Za-z])\w*+(?:\??\.#?(?=\w*?[a-z]{3})[A-Za-z_]\w*+)++(?:[(\[].*|[)\]}:]*)"
    rb"|_*[A-Z_]{6}\w*+\.[a-z_]+\(.*"
)
_TYPE = (
    rb"(?:\w++\.)?(?:[A-Z]{1,8}[a-z]*+\d*+){0,4}?(?:Key|Token|Auth|Secret|Credential|Cookie)s?"
    rb"(?:[A-Z][a-z]{2,})*+(?:[(\[.].*|[)\]}:]*)"
)
_MARKUP = (
    rb"\\|[A-Z][a-z]++(?:[A-Z][a-z]++)*+\):|\(lambda:?|:?[a-z]+:(?:`.*)?"
    rb"|\*+\([a-z]+\)\*+|`?(?::[a-z]+)+:(?:`.*)?|(?:REQUIRED|OPTIONAL)[.,]|[LC]\{[A-Za-z][a-z][\w.]*+(?:\}.*)?"
)
_PRIMITIVE = rb"(?:string|str|bytes|any|unknown|number|boolean|object|symbol)(?:\[\])?[)\]>|,;].*"
_WITH_DEFAULT = rb"[A-Za-z]++=(?:None|True|False)\b.*"
_ANNOTATION = b"|".join((_TYPE, _MARKUP, _PRIMITIVE, _WITH_DEFAULT))
_IDENTIFIER = rb"[A-Za-z_$][\w$]*+"
# A call, a generic type, a parameter list, a negated member or a pattern's group.
_EXPRESSION = (
    rb"(?:this|[a-z]{4})[\w$]*+(?:\.[\w$]++)*+\((?:[a-z]{3}|['\")]|\Z)|(?:[A-Z][a-z]{1,15}+){1,6}(?<=[a-z]{2})<(?:[A-Za-z]{3}|[A-Z][\[>,]|\{)"
    rb"|\([a-z]{3,}+\??:\Z|!![a-z]++\.[a-z]{3}|\)?\(\[\^|![01]\Z|(?:this|options|opts)\.[a-z]{3}"
    rb"|[a-z]{2,}+(?:[A-Z][a-z]++){2,}+\(|\)\|\(\?"
    rb"|[a-z]{1,12}+\.(?:[A-Z][a-z]++)++<\w|JSON\.[a-z]++\(|(?:[A-Z]{1,3}+[a-z]{2,}+|V\d){3,}+\("
)
_MINIFIED = rb"[A-Za-z_$]{1,2}(?:\}[),;=]|\}\Z|\?\w{1,2}:|\.[a-z]{3}|\([a-z]{1,2}\.)"
_PLAIN_WORD = rb"(?:\d+-)?[A-Za-z][a-z]++(?:[-/'][A-Za-z]++)*+[.,]?|[A-Z]{2,5}(?:'s)?|[A-Z][A-Za-z]{1,4}\d{1,5}"
_IN_SOURCE = rb" {2,}|\t|[ \t]*(?:[#*]|//|>>>|- \*\*|:param|(?:const|let|var) )"


def _transitions(value: bytes) -> int:
    return len(cached_regex(_RANDOM_TRANSITION).findall(value))


def _is_variable(sign: bytes, is_spaced: bool, value: bytes, before: bytes, after: bytes) -> bool:
    """Whether an identifier stands where only a variable or a type can."""
    if is_spaced and (after[:1] == b";" or cached_regex(rb"\b(?:const|let|var) \w+\Z").search(before)):
        return True
    if sign == b"=" or not cached_regex(rb"[,;)]| [}=&|?]").match(after):
        return False
    is_member = after[:1] == b";" and value.isalpha() and (value.istitle() or value in (b"unknown", b"object"))
    return is_member or cached_regex(rb"[a-z]{2}[A-Z][a-z]+[A-Z][a-z]{2}|[a-z]\$[\dA-Za-z]").search(value) is not None


def _is_plainly_code(word: bytes, sign: bytes, value: bytes, before: bytes, after: bytes) -> bool:
    """Judge by the shape of the value and the line alone, whatever the mix of letters and digits."""
    if cached_regex(_ANNOTATION).fullmatch(value):
        return sign != b"=" or not value.isalnum() or after[:1] in (b",", b")")
    is_spaced = b"=" in sign and sign != sign.strip()
    if cached_regex(_EXPRESSION).match(value) or (sign == b":" and cached_regex(_MINIFIED).match(value + after[:1])):
        return True
    if (
        cached_regex(_IDENTIFIER).fullmatch(value)
        and _is_variable(sign, is_spaced, value, before, after)
        and _transitions(value) <= 2
    ):
        return True
    is_argument = sign == b"=" and (b"(" in before or b", " in before or before.startswith(b"    "))
    if (is_spaced or is_argument or b"(" in value) and cached_regex(_MEMBER).fullmatch(value):
        return _transitions(value.partition(b"(")[0]) <= 2
    if is_spaced and cached_regex(rb"\d\d?\]?|0x[0-9A-Fa-f]{1,8}").fullmatch(value):
        return True
    if is_spaced and value.isdigit() and after[:1] == b";" and before[-4:].isupper():
        return True  # a constant, such as the code of an error
    if is_argument and cached_regex(rb"[a-z_]+(?:\)\W.*)?").fullmatch(value):
        return b")" in value or after[:1] in (b",", b")") or before.endswith(value)
    if not cached_regex(_IN_SOURCE).match(before):
        return False
    if is_spaced:
        return not before.startswith(b"\t") and cached_regex(rb"[A-Za-z][a-z_]++").fullmatch(value) is not None
    if b":" not in sign:
        return False
    if cached_regex(rb"(?:[A-Z][a-z]++){2,}").fullmatch(value) and after[:1] in (b",", b")", b";"):
        return True
    # The description of a parameter. In YAML, a passphrase can stand in the same place.
    is_phrase = cached_regex(rb" [^\s#]").match(after) and cached_regex(_PLAIN_WORD).fullmatch(value)
    return bool(is_phrase) and (
        word != secret_names.PASSWORD or value.istitle() or b"param" in before or b"pass" in after
    )


def is_code_or_prose(word: bytes, sign: bytes, value: bytes, before: bytes, after: bytes) -> bool:
    """Whether an unquoted `value` is code or prose.

    `sign` is the `=` or `:` before it, `before` is its line up to that sign, and `after` is the text after it.
    """
    if _is_plainly_code(word, sign, value, before, after):
        return True
    unquoted = value[:48].partition(b'"')[0].partition(b"'")[0]
    if _transitions(unquoted) >= 2 and not cached_regex(_PLAINLY_CODE).match(value):
        return False
    if cached_regex(_SYNTAX).fullmatch(value) or cached_regex(_CALL).fullmatch(value):
        return True
    in_sentence = cached_regex(rb" [A-Za-z`]+[ .,]").match(after) is not None
    if (b":" in sign or in_sentence) and cached_regex(_PROSE).fullmatch(value):
        return True
    variable = cached_regex(_VARIABLE).fullmatch(value)
    if not variable or _looks_random(value):
        return False
    refers = cached_regex(_SECRET_VARIABLE).search(value) is not None
    compound = cached_regex(_COMPOUND).search(value) is not None
    if in_sentence and b":" in sign and value.isalpha() and (refers or word != secret_names.PASSWORD):
        return True
    # An identifier is a variable only if the context looks like code: in an env file, `password=my_secret` is a secret.
    continues = variable[1] != value or cached_regex(_CONTINUES).match(after) or (after[:1] == b";" and sign != b"=")
    if continues or (b"=" in sign and sign != sign.strip()):
        return refers or compound
    is_type = b":" in sign and value.isalpha() and value[:1].isupper() and compound
    return refers and (b"." in value or (is_type and not value.endswith(b"Password")))


def _looks_random(value: bytes) -> bool:
    lower = len(cached_regex(rb"[a-z]").findall(value))
    return len(value) >= 12 and value.isalnum() and 0 < lower < 0.75 * len(value)
