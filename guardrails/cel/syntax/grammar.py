"""Generate `parse_table.json` from cel-python's grammar and our amendments: `python -m guardrails.cel.syntax.grammar`.

The table is checked in because computing it takes longer than the rest of a guard's startup. A test checks that it is
up to date.
"""

import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lark import Lark
from lark.parsers.lalr_analysis import Shift

TABLE_FILE = Path(__file__).with_name("parse_table.json")


def _grammar() -> Lark:
    package = find_spec("celpy")
    assert package is not None
    files = (Path(str(package.origin)).with_name("cel.lark"), Path(__file__).with_name("grammar.lark"))
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    return Lark(text, start="expr", parser="lalr", lexer="basic", keep_all_tokens=True, maybe_placeholders=False)


def make_table() -> dict[str, Any]:
    """Build the table. In each state, a number is a shift to that state and `[rule, length]` is a reduction.

    State 0 is the start state.
    """
    grammar = _grammar()
    terminals = sorted(grammar.terminals, key=lambda each: (-each.priority, -len(each.pattern.value), each.name))
    symbols = {each.name: each.pattern.value for each in terminals if each.pattern.type == "str"}
    patterns = {each.name: each.pattern.to_regexp() for each in terminals if each.name not in symbols}
    patterns["SYMBOL"] = "|".join(map(re.escape, symbols.values()))
    table = grammar.parser.parser.parser.parse_table
    # Lark's state numbers vary between runs, so renumber the states in the order they are reached.
    order, states = [table.start_states["expr"]], []
    for state in order:
        row: dict[str, Any] = {}
        for name, (action, target) in sorted(table.states[state].items()):
            if action is Shift and target not in order:
                order.append(target)
            move = order.index(target) if action is Shift else [str(target.origin.name), len(target.expansion)]
            row[symbols.get(name, str(name))] = move
        states.append(row)
    return {
        "patterns": patterns,
        "symbols": list(symbols.values()),
        "ignored": sorted(map(str, grammar.ignore_tokens)),
        "accept": order.index(table.end_states["expr"]),
        "states": states,
    }


if __name__ == "__main__":
    TABLE_FILE.write_text(json.dumps(make_table(), separators=(",", ":")) + "\n", encoding="utf-8")
