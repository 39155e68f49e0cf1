"""Cutting a growing text into pieces that can each be redacted on their own.

A cut is made only in plain prose: after a word, and before `PROSE`, which no detector looks back past. It is not made
while something earlier can still reach forward: a secret's name or a command on the same line, a table, a private key.
A detector that reaches over words in a new way needs an entry here.
"""

from guardrails.sensitive.detectors import columns
from guardrails.sensitive.detectors.accounts import IBAN_START
from guardrails.sensitive.detectors.base import LATIN_PROSE, cached_regex
from guardrails.sensitive.detectors.labelled_values import PHONE_VERB
from guardrails.sensitive.detectors.private_keys import LONGEST_KEY
from guardrails.sensitive.kinds import KINDS, Kind
from guardrails.sensitive.scanner import Kinds, detector_bytes, in_order, scanner_for, without_colours

# Chunks are taken in small parts, with enough of the text before them to see a cut and what must not precede one.
_PART = r"[^\n]{1,64}\n?|\n"
_LOOK_BACK = 256
_CUT = rf"(?<=[a-z.,;:!?] )(?=({LATIN_PROSE.decode()}))"
# In other scripts: after a word or a clause, and before enough characters to make `PROSE`.
_LETTER, _WIDE = r"[\u00c0-\u1fff\u3001-\ud7ff]", r"[\u0800-\u1fff\u3001-\ud7ff]"
_ANY_CUT = (
    rf"(?:{_CUT}"
    rf"|(?:(?<={_LETTER}[ \u3001\u3002\uff0c\uff01\uff1f])|(?<={_LETTER}[.,;:!?] ))"
    rf"(?=({_WIDE}{{22}}|{_LETTER}(?:{_LETTER}| (?={_LETTER})){{43}})))"
)
# These reach over a few words: `call me at`, `.netrc`, a quoted mailbox, `user:password@`, an IBAN with letters.
_SHORT_REACH = rb"""(?i:%s|machine) \Z|"[\w .]{0,64}\Z|\w:\S*\Z""" % PHONE_VERB
_IBAN_REACH = 140
# These reach to the end of their line before any trigger matches. A colour code could hide one of them.
_LINE_REACH = (
    rb"\b(?:curl|echo|printf|sudo|kinit)\b|-stdin|--with-token|\x1b|\\[uxe0]"
    rb"""|["'](?:selector|locator|element|field|label|text|value)["']:"""
)
_KEY_LABEL = rb"(BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY"
_KEY_LINE = rb"[A-Za-z0-9+/=]{40}"
_OPEN_CELL = rb'(?:\A|[,;\t\n]) ?"(?:[^"]|"")*+\Z'
_LONGEST_CELL = 8_200


class StreamSplitter:
    """Releases the part of a growing text in which no continuation can create, change or remove a finding.

    Redacting each released piece, and joining the results, gives the redaction of the whole text. With a kind of the
    application's own, whose reach is unknown, nothing is released before `finish`.
    """

    ahead: str
    """The plain words after the last cut. No finding can take them in, so they may be shown early."""
    _recent: str
    _is_line_held: bool

    def __init__(self, kinds: Kinds = KINDS) -> None:
        self._kinds = in_order(kinds)
        self._reset()

    def feed(self, chunk: str) -> str:
        """Add `chunk`, and return the raw text that it releases, which may be empty."""
        released = []
        for part in cached_regex(_PART).findall(chunk):
            self._line.append(part)
            self._recent = self._recent[-_LOOK_BACK:] + part
            if not self._is_line_held:
                released.append(self._release(len(part)))
            if part.endswith("\n"):
                self._end_line()
        return "".join(released)

    def finish(self) -> str:
        """Return the rest of the text. The splitter can then be used for another."""
        rest = "".join(self._earlier + self._line)
        self._reset()
        return rest

    def _reset(self) -> None:
        self._earlier: list[str] = []
        self._line: list[str] = []  # the current line, from the last cut
        self._recent = self.ahead = ""
        self._is_line_held = self._holds_all = any(isinstance(kind, Kind) for kind in self._kinds)
        self._lines_to_hold = 0
        self._key_bytes_left = 0
        self._table = b""  # the end of the table that is still open

    def _release(self, added: int) -> str:
        recent = self._recent
        line_start = recent.rfind("\n", 0, -1) + 1
        pattern = cached_regex(_CUT if recent.isascii() else _ANY_CUT)
        cuts = list(pattern.finditer(recent, max(line_start, len(recent) - added - 80)))
        cut, prose_end = cuts[-1].span(cuts[-1].lastindex or 1) if cuts else (0, 0)
        if prose_end <= len(recent) - added:
            return ""
        prose = recent[cut:prose_end]
        before = detector_bytes(without_colours(recent[max(0, cut - _IBAN_REACH) : cut]))
        if cached_regex(_SHORT_REACH).search(before, max(0, len(before) - 66)) or (
            "iban" in self._kinds and cached_regex(IBAN_START).search(before + prose.encode())
        ):
            return ""
        line = "".join(self._line)
        offset = len(line) - len(recent)
        if offset + cut <= 0:  # a later cut, before shorter prose, has been made
            return ""
        data = detector_bytes(line[: offset + prose_end])
        if self._reaches_forward(data) or cached_regex(columns.WIDE_SEPARATOR).search(data.lstrip(b" ")):
            self._is_line_held = True
            return ""
        released = "".join([*self._earlier, line[: offset + cut]])
        self._earlier, self._line = [], [line[offset + cut :]]
        self.ahead = prose[: prose.rfind(" ") + 1]
        return released

    def _reaches_forward(self, data: bytes) -> bool:
        return "secret" in self._kinds and (
            scanner_for(("secret",)).may_have_finding(data) or cached_regex(_LINE_REACH).search(data) is not None
        )

    def _end_line(self) -> None:
        line = "".join(self._line)
        self._earlier.append(line)
        self._line = []
        data = detector_bytes(without_colours(line))
        # A value can stand on the line after its name, or in an indented block. A key can end two lines further on.
        continues = self._reaches_forward(data) or (self._lines_to_hold > 0 and data.startswith(b" "))
        is_key_line = "secret" in self._kinds and cached_regex(_KEY_LINE).search(data)
        self._lines_to_hold = 2 if is_key_line else max(self._lines_to_hold - 1, int(continues))
        self._key_bytes_left -= len(data)
        if "secret" in self._kinds and (labels := cached_regex(_KEY_LABEL).findall(data)):
            self._key_bytes_left = LONGEST_KEY if labels[-1] == b"BEGIN" else 0
            self._lines_to_hold = 2
        if self._table and not data.strip(b"\r\n") and not cached_regex(_OPEN_CELL).search(self._table):
            self._table = b""
        elif self._table or any(each.search(data, 0) for each in columns.DETECTORS if each.kind in self._kinds):
            self._table = (self._table + data)[-_LONGEST_CELL:]
        self._is_line_held = self._holds_all or bool(self._lines_to_hold or self._table) or self._key_bytes_left > 0
