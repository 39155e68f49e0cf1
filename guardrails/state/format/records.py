"""The stored format. Keys and records are text; a record starts with its format version and expiry time.

| Key                     | Record, after `1 KEEP_UNTIL `                  |
| `v TRACKER<tab>LABEL`   | `TYPE PER_DIGEST WINDOW|BODY`, one key's value |
| `b v TRACKER<tab>LABEL` | `TOKEN|LINES`, that key's backlog, if any      |
| `s TRACKER`             | JSON: what the tracker's values mean           |
| `u TRACKER`             | JSON: its longest window in use, and its file  |
| `r TRACKER`             | the time of the tracker's latest reset         |
| `k NAME`                | a shared secret, in hexadecimal                |
| `c ID`                  | JSON: a question without its arguments         |
| `t SHA256`              | JSON: a token of the service, or a sign-in     |
| `p SESSION_DIGEST`      | `USER_DIGESTS|TOKEN`, encrypted placeholders   |
| `n SESSION_DIGEST`      | JSON: the last placeholder number of each kind |
| `identity`              | `SALT ACCEPTED KEY_CHECK`                      |
| `clock`                 | `TRUSTED JUMPED`, the times that guide pruning |
| `q LABEL`               | JSON: an open question                         |
"""

import math
from typing import Any

from guardrails.state.errors import damaged, newer_format
from guardrails.state.format.encoding import canonical, decode, fingerprint

FORMAT = 1
HEADER_SIZE = 15
FOREVER = 10**12 - 1
MAX_RECORD_CHARACTERS = 16_000_000
MAX_READABLE_KEY_CHARACTERS = 200
MICROSECONDS = 1_000_000
DAY = 86_400.0

VALUES, BACKLOGS, SIGNATURES, USAGE, RESETS, SECRETS, QUESTIONS = "v ", "b ", "s ", "u ", "r ", "k ", "q "
IDENTITY, CLOCK = "identity", "clock"
SUMMARIES = "c "
TOKENS = "t "
PLACEHOLDERS, PLACEHOLDER_NUMBERS = "p ", "n "
_VERSION = f"{FORMAT} "


def header(keep_until: float) -> str:
    return f"{_VERSION}{math.ceil(min(max(keep_until, 0), FOREVER)):012d} "


def kept_until(record: str) -> int:
    """The time, in seconds, from which the record may be deleted."""
    if record[:2] == _VERSION and (seconds := record[2:14]).isdecimal():
        return int(seconds)
    version = record[:HEADER_SIZE].partition(" ")[0]
    raise newer_format() if version.isdecimal() and int(version) > FORMAT else damaged("unknown form")


def expired_range(now: float) -> tuple[str, str]:
    """The string range that contains exactly the records that have expired by `now`."""
    return _VERSION, header(math.floor(now) + 1)


def label(value: Any) -> str:
    """A short, printable, single-line label that is unique to `value`."""
    if isinstance(value, str) and len(value) <= MAX_READABLE_KEY_CHARACTERS and value.isprintable():
        return "'" + value
    text = canonical(value)
    # A digest gets the label of a plain string, so a digest copied from a listing can be used to reset its key.
    return text if len(text) <= MAX_READABLE_KEY_CHARACTERS else "'sha256:" + fingerprint(value)


def values_prefix(tracker_name: str) -> str:
    return f"{VALUES}{tracker_name}\t"


def split_key(key: str) -> tuple[str, Any]:
    """Split a value's key into the tracker's name and the `per` value (or its digest)."""
    name, _, text = key.removeprefix(VALUES).rpartition("\t")
    return name, text[1:] if text.startswith("'") else decode(text)


def tracker_keys(value_key: str) -> tuple[str, str]:
    """The keys of the signature and the usage of a value's tracker."""
    name = value_key.removeprefix(VALUES).rpartition("\t")[0]
    return SIGNATURES + name, USAGE + name
