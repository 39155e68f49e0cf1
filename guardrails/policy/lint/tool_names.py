"""Checks the tool names that a policy uses against the tools that exist."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from guardrails.cel.check.json_schemas import keyword
from guardrails.cel.errors import suggest
from guardrails.events import HOOKS
from guardrails.policy.problems import Problem
from guardrails.policy.rules import Policy, Trigger
from guardrails.policy.source.located import Located


@lru_cache(maxsize=16_384)
def _normalized(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", name).lower())


def is_typo(written: str, real: str) -> bool:
    """Whether the names differ only by case, separators, or one edit of a sort that rarely distinguishes real tools."""
    one, other = _normalized(written), _normalized(real)
    if one == other or one[:1] != other[:1] or abs(len(one) - len(other)) > 1:
        return one == other
    one, other = sorted((one, other), key=len)
    at = next((index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(one))
    if len(other) < 5 or any(character.isdigit() for character in one[at : at + 1] + other[at]):
        return False
    swapped = one[:at] + one[at : at + 2][::-1] + one[at + 2 :]
    return other in (swapped, one[:at] + other[at] + one[at:], one[:at] + other[at] + one[at + 1 :])


def misspelt_tools(trigger: Trigger, tools: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield `(written, real)` for each unknown tool name that looks like a typo of a tool the rule does not cover."""
    if trigger.tools is not None and not trigger.policy.document.file.is_pack:
        for written in trigger.tools.names.keys() - tools.keys():
            yield from ((written, real) for real in tools if is_typo(written, real) and real not in trigger.tools)


def misspelt_arguments(trigger: Trigger, tools: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield `(written, tool)` for each unknown argument that looks like a typo of one that `tool` has."""
    if trigger.tools is None or trigger.policy.document.file.is_pack or not trigger.tools.names.keys() <= tools.keys():
        return
    declared = {name: keyword(tools[name], "properties", dict) for name in trigger.tools.names}
    read = {reference[-1] for reference in trigger.references if reference[:-1] == ("args",)}
    for written in read.difference(*declared.values()):
        yield from (
            (written, tool) for tool, names in declared.items() if any(is_typo(written, real) for real in names)
        )


def name_problems(policy: Policy, tools: Collection[str], complete: bool) -> Iterator[Problem]:
    """Report unknown tool names.

    If `tools` is not `complete`, a name may be another agent's, so report only near misses.
    """
    triggers: list[Trigger] = [*policy.rules, *policy.sources]
    if policy.document.file.is_pack:
        yield from _pack_problems(policy, triggers, tools)
        return
    for trigger in triggers:
        for patterns in filter(None, (trigger.tools, trigger.except_tools)):
            for name, place in patterns.names.items():
                if name in tools:
                    continue
                if complete:
                    yield place.problem(f"there is no tool `{name}`", suggest(name, tools))
                elif near := _near_misses(name, tuple(real for real in tools if real not in patterns)):
                    severity = "error" if is_typo(name, near[0]) else "warning"
                    yield place.problem(f"there is no tool `{name}`", f"did you mean `{near[0]}`?", severity)
            for glob, place in patterns.globs.items():
                if complete and not any(fnmatchcase(name, glob) for name in tools):
                    yield place.problem(f"`{glob}` matches no tool", None, "warning")


def spelling_problems(policies: Iterable[Policy], tools: Collection[str]) -> Iterator[Problem]:
    """Report names that differ only by case or separators, such as `REFUND` and `refund`: one is probably no tool.

    A list that has both spellings is taken to mean both.
    """
    spellings: dict[str, dict[str, Located]] = {}
    meant: set[str] = set()
    for policy in policies:
        for trigger in () if policy.document.file.is_pack else (*policy.rules, *policy.sources):
            for patterns in filter(None, (trigger.tools, trigger.except_tools)):
                listed: set[str] = set()
                for name, place in patterns.names.items():
                    spellings.setdefault(key := _normalized(name), {}).setdefault(name, place)
                    (meant if key in listed else listed).add(key)
    for key, places in spellings.items():
        if len(places) > 1 and key not in meant and not any(name in tools for name in places):
            first, *others = places
            advice = "tool names must match exactly; if these are two tools, give the guard their definitions"
            for name in others:
                yield places[name].problem(f"`{name}` is spelt `{first}` in another rule", advice, "warning")


@lru_cache(maxsize=4096)
def _near_misses(written: str, tools: tuple[str, ...]) -> list[str]:
    return [real for real in tools if is_typo(written, real)] or get_close_matches(written, tools, n=1, cutoff=0.85)


def _pack_problems(policy: Policy, triggers: list[Trigger], tools: Collection[str]) -> Iterator[Problem]:
    pack, defaults = policy.document.file.root.source.name, repr(policy.document.file.model.vars)
    # A pack's own defaults name many tools that an agent lacks. A name that the user gave it should be real.
    for trigger in triggers:
        for written in trigger.tools.names if trigger.tools else ():
            if written not in tools and repr(written) not in defaults:
                for real in (real for real in tools if is_typo(written, real) and not trigger.covers(real)):
                    yield Problem(
                        f"there is no tool `{written}`", pack, help=f"did you mean `{real}`?", severity="warning"
                    )
    applies = (
        not all(HOOKS[hook].has_tool for hook in trigger.hooks) or any(map(trigger.covers, tools))
        for trigger in triggers
    )
    if tools and not any(applies):
        advice = "name your tools in its vars: `{use: " + pack + ", with: {tools: [...]}}`"
        yield Problem("the pack matches none of the known tools", pack, help=advice, severity="warning")
