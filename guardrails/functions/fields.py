"""Finding fields by name anywhere in a value, including JSON text and `Name: value` lines."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from guardrails.functions.glob import Globs

_LABELLED = re.compile(
    r"""(?:^|[{(,;|\n])[ \t*-]{0,16}['"]?([^\W\d][\w -]{0,40})['"*]{0,2}[:=]\**[ \t]*"""
    r"""(?:"([^"\n]*)"|'([^'\n]*)'|((?:(?![,;] ?[\w ]{1,40}[:=])[^\n|{}])*))"""
)


class FieldNames:
    def __init__(self, patterns: str | list[str]) -> None:
        globs = Globs([_plain(each) for each in ([patterns] if isinstance(patterns, str) else patterns)])
        self._wanted: Callable[[str], bool] = lru_cache(maxsize=1024)(lambda name: globs.match(_plain(name)))

    def find(self, value: Any) -> Iterator[dict[str, Any]]:
        pending = [value]
        for each in pending:
            if isinstance(each, list | tuple):
                pending += each
                continue
            if isinstance(each, str) and each.lstrip()[:1] in ("{", "["):
                with suppress(ValueError, RecursionError):
                    pending.append(json.loads(each))
                    continue
            if isinstance(each, dict):
                pending += each.values()
                entries = list(each.items())
            elif isinstance(each, str) and (":" in each or "=" in each):
                entries = [(name, "".join(forms).strip()) for name, *forms in _LABELLED.findall(each)]
            else:
                continue
            for name, item in entries:
                if isinstance(name, str) and not isinstance(item, bool) and self._wanted(name):
                    yield {"name": _plain(name), "value": item}


def _plain(name: str) -> str:
    """`passportNumber`, `Passport number` and `passport-number` are all `passport_number`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s-]+", "_", str(name).strip()).lower()
