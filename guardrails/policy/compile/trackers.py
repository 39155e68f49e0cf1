"""What the state layer is told about a policy's tracker: its earlier names, what may be secret, and its origin."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from guardrails.cel.errors import CelSyntaxError
from guardrails.cel.syntax.nodes import Node, OptionalSelect, Select
from guardrails.cel.syntax.parser import parse
from guardrails.policy.compile.expressions import Expression
from guardrails.policy.source.includes import Document
from guardrails.policy.source.located import Located
from guardrails.state import Origin, Tracker, fingerprint
from guardrails.state.trackers.concealment import is_secret_name

if TYPE_CHECKING:
    from guardrails.policy.rules import Policy, PolicyTracker

_NEVER_SECRET = {"session", "tool", "now", "vars"}
_NODE_PARTS = ("name", "value", "variables")
_USER_ID = "context.user.id"


def stored_tracker(
    document: Document, name: str, window: float | None, per: Expression, values: Sequence[Expression | None]
) -> Tracker:
    model = document.file.model.state[name]
    source = " ".join(per.text.split())
    may_be_secret = any(path[0] not in _NEVER_SECRET for path in per.references) and not _same(per.tree, _USER_ID)
    return Tracker(
        f"{document.name}/{name}",
        model.type,
        source,
        window,
        renamed_from=_earlier_names(document, name),
        # Not decided by `secret` alone, since a tracker must find its digests after that key is removed.
        screen_keys=may_be_secret,
        secret_keys=may_be_secret and (model.secret or _names_a_secret([per])),
        secret_values=model.secret or (model.type in ("set", "text") and _names_a_secret(values)),
        means_per=partial(_same, per.tree),
    )


def origin_of(tracker: "PolicyTracker", policy: "Policy", loaded: Sequence["Policy"]) -> Origin:
    """Where a tracker was defined, so that the state layer can detect a rename.

    Packs and files included under another name are shared, so their trackers are attributed to the root files.
    """
    file = policy.document.file
    is_shared = file.is_pack or policy.name != file.model.name
    owners = [each for each in loaded if each.document.is_root] if is_shared else [policy]
    sources = [
        [each.hooks, each.outcome, [" ".join(part.text.split()) for part in each.expressions()], _tools(each.place)]
        for each in policy.sources
        if each.tracker is tracker
    ]
    rules = [rule.id for owner in owners for rule in owner.document.file.model.rules]
    files = sorted({owner.document.file.identity for owner in owners})
    parts = [tracker.stored.span, sources], rules, _defs_read(tracker.per, policy)
    return Origin(files, *(fingerprint(part)[:16] for part in parts))


def _defs_read(per: Expression, policy: "Policy") -> dict[str, Any]:
    found, pending = {}, [per]
    while pending:
        for path in pending.pop().references:
            if path[0] == "defs" and path in policy.named and path[1] not in found:
                pending.append(policy.named[path])
                found[path[1]] = _shape(policy.named[path].tree)
    return found


def _tools(place: Located) -> list[str]:
    return [str(place.children[key].value) if key in place.children else "" for key in ("tool", "except_tool")]


def _earlier_names(document: Document, name: str) -> tuple[str, ...] | None:
    model = document.file.model
    # With `as`, the file's own name is not the one in use.
    policies = model.renamed_from if document.name == model.name else None
    names = model.state[name].renamed_from
    if policies is None and names is None:
        return () if model.state[name].start_empty else None
    earlier = [
        each if "/" in each else f"{policy}/{each}"
        for policy in [document.name, *(policies or ())]
        for each in [name, *(names or ())]
    ]
    return tuple(dict.fromkeys(earlier))[1:]


def _names_a_secret(expressions: Iterable[Expression | None]) -> bool:
    """Whether one of them reads a field such as `args.password`, whose value need not look like a secret."""
    nodes = (node for expression in expressions if expression for node in expression.tree.walk())
    return any(is_secret_name(node.name) for node in nodes if isinstance(node, Select | OptionalSelect))


def _same(tree: Node, source: str) -> bool:
    try:
        return _shape(tree) == _shape(parse(source))
    except CelSyntaxError:
        return False


def _shape(tree: Node) -> list[Any]:
    """The tree without its positions, so that brackets, spacing and the style of quotes make no difference."""
    return [
        [type(node).__name__, len(node.children), *(repr(getattr(node, part, None)) for part in _NODE_PARTS)]
        for node in tree.walk()
    ]
