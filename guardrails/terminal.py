"""Showing other people's text in a terminal."""


def printable(text: str) -> str:
    """`text` on one line, with control, format and unassigned characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
