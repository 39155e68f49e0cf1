"""The syntax tree. Each node spans the characters from `start` to `end` of its source."""

from collections.abc import Iterator, Sequence
from typing import Any


class Node:
    __slots__ = ("children", "depth", "end", "start")

    def __init__(self, start: int, end: int, children: Sequence["Node"] = ()) -> None:
        self.start = start
        self.end = end
        self.children = children
        self.depth: int = 1 + max([child.depth for child in children]) if children else 1

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, in source order."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


class Literal(Node):
    __slots__ = ("value",)

    def __init__(self, start: int, end: int, value: Any) -> None:
        super().__init__(start, end)
        self.value = value


class NamedNode(Node):
    __slots__ = ("name",)

    def __init__(self, start: int, end: int, name: str, children: Sequence[Node] = ()) -> None:
        super().__init__(start, end, children)
        self.name = name


class Ident(NamedNode):
    __slots__ = ()


class Select(NamedNode):
    """`child.name`, and `child["name"]` too."""

    __slots__ = ()


class OptionalSelect(NamedNode):
    """`child.?name`, and `child[?"name"]` too."""

    __slots__ = ()


class Has(NamedNode):
    """`has(child.name)`."""

    __slots__ = ()


class Call(NamedNode):
    """A function (`size`), an operator (`_+_`), or a method (`.size`), whose first child is the receiver."""

    __slots__ = ()


class Logic(NamedNode):
    """A whole chain of `&&`, or of `||`."""

    __slots__ = ()


class Conditional(Node):
    __slots__ = ()


class ListOf(Node):
    __slots__ = ()


class MapOf(Node):
    """A map literal. Its children alternate between keys and values."""

    __slots__ = ()


class IfPresent(Node):
    """`?child` in a list or map literal: left out when the optional is empty."""

    __slots__ = ()


class Macro(NamedNode):
    """A comprehension or binding. `variables` are bound from the first child, and are in scope in the others."""

    __slots__ = ("variables",)

    def __init__(self, start: int, end: int, name: str, variables: Sequence[str], children: Sequence[Node]) -> None:
        super().__init__(start, end, name, children)
        self.variables = variables


def path_of(node: Node) -> tuple[str, ...] | None:
    """`("a", "b")` for `a.b`; `None` for anything but a variable and its fields."""
    names = []
    while type(node) is Select:
        names.append(node.name)
        node = node.children[0]
    return (node.name, *reversed(names)) if type(node) is Ident else None


def label_of(node: Node) -> str | None:
    """How a message refers to the node, if it is a variable or a field of one."""
    path = path_of(node)
    return f"`{'.'.join(path)}`" if path else None
