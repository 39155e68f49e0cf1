"""Follow a script's control flow, to find the folders that each command may run in and the variables that are set."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from guardrails.functions.shell.parse.grammar import FUNCTION, NO_COMMAND, REDIRECTS

MAX_CHOICES = 32
UNKNOWN = "$?"

_SUBSHELLS = ("(", "$(")
_BLOCKS = ("if", "while", "until", "case", "{", "wrap")
_BLOCK_ENDS = ("fi", "done", "esac", "}", "unwrap")
_NEXT_BRANCH = ("elif", "else", ";;", ";&", ";;&")

Folders = tuple[str, ...]


def _union(first: Folders, second: Folders) -> Folders:
    folders = first if first == second else tuple(dict.fromkeys(first + second))
    return folders if len(folders) <= MAX_CHOICES else (*folders[: MAX_CHOICES - 1], UNKNOWN)


@dataclass(slots=True)
class _Block:
    """The state of one block or subshell. A chain is a run of commands joined by `&&`, `||` and `|`."""

    opener: str
    current: Folders  # if every command of the chain so far has succeeded
    after_chain: Folders  # wherever the chain stops
    visited: Folders  # at any point of the block
    may_have_stopped: bool = False  # whether an earlier command of the chain may have failed
    may_be_skipped: bool = False  # whether the chain can go on without a `cd` having had its effect
    before_or: Folders = ()  # `current` before the chain's `||`
    assigned: set[str] = field(default_factory=set)  # the variables that are set for the rest of this branch
    assigned_in_chain: set[str] = field(default_factory=set)  # those set only if the chain has got this far
    assigned_in_branches: set[str] | None = None  # those that every earlier branch sets
    covers_all_cases: bool = False  # whether it has an `else`

    @property
    def assigned_in_all_branches(self) -> set[str]:
        return self.assigned if self.assigned_in_branches is None else self.assigned & self.assigned_in_branches


class FlowTracker:
    def __init__(self, start: str, *, in_order: bool) -> None:
        """`in_order` is false if commands may run in another order than written, as in a function or a trap."""
        self._in_order = in_order
        self._blocks = [_Block("", (start,), (start,), (start,))]

    @property
    def folders(self) -> Folders:
        return self._blocks[-1].current

    @property
    def assigned(self) -> set[str]:
        """The variables that are set at the top level."""
        return self._blocks[0].assigned

    def is_assigned(self, name: str) -> bool:
        return any(name in block.assigned or name in block.assigned_in_chain for block in self._blocks)

    def assign(self, names: Iterable[str]) -> None:
        block = self._blocks[-1]
        if not block.may_be_skipped:
            (block.assigned_in_chain if block.may_have_stopped else block.assigned).update(names)

    def operator(self, token: str) -> None:
        block = self._blocks[-1]
        if token in _NEXT_BRANCH:
            block.assigned_in_branches, block.assigned = block.assigned_in_all_branches, set()
            block.covers_all_cases = token == "else"
        if token in _SUBSHELLS or token in _BLOCKS:
            self._blocks.append(_Block(token, block.current, block.current, block.current))
        elif token == ")" and block.opener in _SUBSHELLS:
            self._blocks.pop()
            self._blocks[-1].may_have_stopped |= block.opener == "("
        elif token in _BLOCK_ENDS:
            self._blocks.pop()
            self.assign(block.assigned_in_all_branches if token == "}" or block.covers_all_cases else ())
            self.change(block.visited, certain=False)
        elif token in ("||", "!"):
            block.before_or = block.current if token == "||" and not block.may_be_skipped else ()
            block.current, block.may_be_skipped = _union(block.current, block.after_chain), True
            block.assigned_in_chain.clear()
        elif token in (NO_COMMAND, FUNCTION):
            block.may_have_stopped = True
        elif token not in ("&&", "|", REDIRECTS):
            # After `&`, or in another branch, the latest `cd` may have had no effect.
            follows = token in (";", "then", "do") and self._in_order
            block.current = block.after_chain = block.after_chain if follows else block.visited
            block.may_have_stopped = block.may_be_skipped = False
            block.assigned_in_chain.clear()
            block.before_or = ()

    def change(self, reached: Folders, *, certain: bool, succeeds: bool = False) -> None:
        """Record a change of folder. It is `certain` if it applies to this shell, and `succeeds` if it cannot fail."""
        block = self._blocks[-1]
        certain &= not block.may_be_skipped
        block.may_have_stopped |= not (certain and succeeds)
        block.current = _union(reached, ()) if certain else _union(block.current, reached)
        block.after_chain = _union(block.after_chain, reached) if block.may_have_stopped else block.current
        block.visited = _union(block.visited, reached)
        block.before_or = ()

    def may_fail(self) -> None:
        block = self._blocks[-1]
        block.may_have_stopped, block.before_or = True, ()

    def exit(self) -> None:
        """After `cd a || exit`, the script goes on only if the `cd` succeeded."""
        block = self._blocks[-1]
        if block.before_or:
            block.current = block.after_chain = block.before_or
