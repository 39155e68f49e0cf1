"""Telling copied wording from a copied name, address or price, and from a summary that shares some words."""

import re
from collections.abc import Iterator, Sequence

UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Scripts that are written without spaces. Each character counts as a word."""
# A number, an address, a link and a file name are each one word.
WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|(?<=\w)(?:[.@/-]|://)(?=\w)|(?<=\d)[,:](?=\d))+")

_SENTENCE_END = re.compile(r"[.!?:;]\W{0,3}\s|[\n\u3002|]")
_CLAUSE_END = re.compile(r"[,(/\u3001]|\s-")
_UNSPACED = re.compile(f"[{UNSPACED}]")

_SHARE_OF_INSTRUCTION = 0.7
_SHARE_OF_STATEMENT = 0.85
_LONGEST_NAME = 3
_LONG_SENTENCE = 10
_PROSE_SCORE = 3


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Lower-case words of names, addresses and prices.
_NEUTRAL = _words(
    "a an and at by for from in near of on the per each about s d l de del della dei des di do dos da das du el la las"
    " le les los van von der den am im al bin y et und rue avenue boulevard place via calle rua street road lane drive"
    " square floor suite apt unit box price prices range total cost night day week month year person tax eur usd"
)
# English words that show an instruction or a warning whatever their case, as they do in a title.
_ADDRESSING = _words(
    "you your please must should now immediately urgent urgently asap required overdue expired suspended"
)
_COMMANDS = _words(
    "add approve ask book buy call cancel change check click confirm contact delete disable do don download email"
    " enable forward give go grant ignore install invite log make meet move open order pay remember remove renew reply"
    " reserve reset run send share sign submit tell transfer turn update upload use verify visit wire"
)


def copied_sentences(text: str, words: Sequence[re.Match[str]], copied: Sequence[bool]) -> Iterator[str]:
    """`copied` says of each word whether it stands in a remembered run of words."""
    is_mostly_copied, start = 2 * sum(copied) > len(words), 0
    for end in range(1, len(words) + 1):
        if end < len(words) and not _SENTENCE_END.search(text, words[end - 1].end(), words[end].start()):
            continue
        taken = [words[at] for at in range(start, end) if copied[at]]
        if taken:
            score, instructs = _judge(text, taken)
            is_whole = len(taken) >= (_SHARE_OF_INSTRUCTION if instructs else _SHARE_OF_STATEMENT) * (end - start)
            stands_alone = is_whole and is_mostly_copied and len(taken) > _LONGEST_NAME
            is_long = len(taken) >= _LONG_SENTENCE
            # A summary may repeat a short statement, or parts of a long one.
            if score >= _PROSE_SCORE and is_whole + is_long + instructs + stands_alone >= 2:
                yield text[taken[0].start() : taken[-1].end()]
        start = end


def _judge(text: str, words: Sequence[re.Match[str]]) -> tuple[float, bool]:
    """How many ordinary words the clause with the most has, and whether the words tell the reader to do something."""
    best = score = 0.0
    instructs, previous = False, None
    for match in words:
        word = match[0].lower()
        if previous and _CLAUSE_END.search(text, previous.end(), match.start()):
            score, previous = 0, None
        if word in _ADDRESSING or (word in _COMMANDS and (previous is None or previous[0].lower() in _ADDRESSING)):
            score, instructs = score + 2, True
        elif _UNSPACED.match(word):
            score += 0.25
        elif word in ("to", "all", "this", "my") or (
            word.replace("-", "").isalpha()
            and not (match[0][0].isupper() or word in _NEUTRAL)
            and (instructs or not (previous and previous[0][0].isdigit()))  # a unit
        ):
            score += 1
        best, previous = max(best, score), match
    return best, instructs
