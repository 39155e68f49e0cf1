"""The commands that a line of bash would run.

`scanner` reads words and `reader` reads simple commands; `grammar` has tree-sitter say how those nest. `commands` then
describes each one, with `options` for its flags and `wrappers` for what it runs in turn.
"""

from guardrails.functions.shell.commands.command_list import Command, Shell, parse_shell

__all__ = ["Command", "Shell", "parse_shell"]
