"""Formatting text for a terminal, including untrusted text."""


def printable(text: str) -> str:
    """`text` on one line, with control, format and unassigned characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def lower_start(message: str) -> str:
    """Lowercase the first letter of a library's message, unless it starts with an acronym such as `JSON`."""
    return message if message[:2].isupper() else message[:1].lower() + message[1:]
