"""Find the commands that a line of bash would run.

`parse` reads words and simple commands, and uses tree-sitter to find how they nest. `commands` describes each command,
its options and the commands that it wraps. `files` finds the files that they access.
"""
