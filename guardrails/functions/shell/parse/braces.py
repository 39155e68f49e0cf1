"""Brace expansion: `a{b,c}` is the two words `ab` and `ac`."""

import re

from guardrails.functions.shell.limits import Budget, check_depth
from guardrails.functions.shell.parse.syntax import BARE, Piece, Word

_MARKS = re.compile(r"([{,}])")
_RANGE = re.compile(r"(?:([-+]?[0-9]{1,18})\.\.([-+]?[0-9]{1,18})|([A-Za-z])\.\.([A-Za-z]))(?:\.\.[-+]?([0-9]{1,18}))?")
_OPEN, _COMMA, _CLOSE = ("{", BARE), (",", BARE), ("}", BARE)


def expand_braces(word: Word, budget: Budget) -> list[Word]:
    pieces: list[Piece] = []
    for text, kind in word.pieces:
        pieces += [(part, BARE) for part in _MARKS.split(text) if part] if kind == BARE else [(text, kind)]
    groups = _groups(pieces)
    if not groups:
        return [word]
    expanded = _expand(pieces, groups, 0, len(pieces), budget, 0)
    budget.spend_brace_words(len(expanded))
    return [Word(result) for result in expanded if result]


def _groups(pieces: list[Piece]) -> dict[int, list[int]]:
    """Map the index of each opening brace that expands to the indexes of its commas and its closing brace."""
    groups = {}
    open_braces: list[list[int]] = []
    passed_over: list[int] = []
    last_group = last_dots = -1
    for index, piece in enumerate(pieces):
        if piece[1] == BARE and ".." in piece[0]:
            last_dots = index
        elif piece == _OPEN:
            open_braces.append([index])
        elif piece == _COMMA and (open_braces or passed_over):
            (open_braces[-1] if open_braces else passed_over).append(index)
        elif piece == _CLOSE and open_braces:
            start, *commas = open_braces.pop()
            text, kind = pieces[index - 1]
            if commas or (index == start + 2 and kind == BARE and _RANGE.fullmatch(text)):
                groups[start] = [*commas, index]
                last_group = start
            elif start < last_group and start < last_dots:
                raise ValueError("the command has braces inside a brace range")
            elif not open_braces and not passed_over and index > 1:
                passed_over = [start]
        elif piece == _CLOSE and len(passed_over) > 1:
            # Bash takes a `}` before the first comma as text: `{a},b}` is `a}` and `b`.
            if passed_over[0] < last_dots:
                raise ValueError("the command has braces inside a brace range")
            groups[passed_over[0]] = [*passed_over[1:], index]
            passed_over = []
    return groups


def _expand(
    pieces: list[Piece], groups: dict[int, list[int]], start: int, end: int, budget: Budget, depth: int
) -> list[list[Piece]]:
    check_depth(depth)
    results: list[list[Piece]] = [[]]
    while start < end:
        marks = groups.get(start)
        if marks is None:
            stop = next((index for index in range(start, end) if index in groups), end)
            choices = [pieces[start:stop]]
        elif len(marks) == 1:
            stop = marks[0] + 1
            choices = [[(text, BARE)] for text in _range(pieces[start + 1][0], budget)]
        else:
            stop = marks[-1] + 1
            choices = []
            for before, after in zip([start, *marks], marks, strict=False):
                choices += _expand(pieces, groups, before + 1, after, budget, depth + 1)
                budget.check_brace_words(len(choices))
        budget.check_brace_words(len(results) * len(choices))
        budget.spend(_size(results) * len(choices) + _size(choices) * len(results))
        results = [result + choice for result in results for choice in choices]
        start = stop
    return results


def _size(words: list[list[Piece]]) -> int:
    return sum(len(text) + 1 for word in words for text, _ in word)


def _range(text: str, budget: Budget) -> list[str]:
    match = _RANGE.fullmatch(text)
    assert match
    first, last, first_letter, last_letter, stride = match.groups()
    start, end = (int(first), int(last)) if first else (ord(first_letter), ord(last_letter))
    step = int(stride or 1) or 1
    numbers = range(start, end + 1, step) if start <= end else range(start, end - 1, -step)
    budget.check_brace_words(len(numbers))
    if not first:
        if first_letter.isupper() != last_letter.isupper():
            raise ValueError("a brace range in the command spans quoting characters")
        return [chr(number) for number in numbers]
    padded = any(re.match("-?0[0-9]", bound) for bound in (first, last))
    return [str(number).zfill(max(len(first), len(last)) if padded else 0) for number in numbers]
