"""Showing other people's text in a terminal."""


def printable(text: str) -> str:
    """`text` on one line, with control, format and unassigned characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def lower_start(message: str) -> str:
    """Another library's message in our style. `JSON input...` stays as it is."""
    return message if message[:2].isupper() else message[:1].lower() + message[1:]
