"""Limits on the size and complexity of shell text."""

MAX_LENGTH = 1_000_000
MAX_DEPTH = 32
MAX_COMMANDS = 5_000
MAX_PIPELINE = 64
MAX_BRACE_WORDS = 10_000
MAX_FILES = 20_000
MAX_WORK = 4 * MAX_LENGTH


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"the command nests more than {MAX_DEPTH} deep")


def check_commands(count: int) -> None:
    if count > MAX_COMMANDS:
        raise ValueError(f"the command has more than {MAX_COMMANDS:,} parts")


def check_files(count: int) -> None:
    if count > MAX_FILES:
        raise ValueError(f"the command names more than {MAX_FILES:,} files")


class Budget:
    """Limits how much one command line may grow through braces, variables and wrappers."""

    def __init__(self) -> None:
        self._characters = MAX_WORK
        self._brace_words = MAX_BRACE_WORDS

    def spend(self, characters: int) -> None:
        self._characters -= characters
        if self._characters < 0:
            raise ValueError(f"the command expands to more than {MAX_WORK:,} characters")

    def check_brace_words(self, count: int) -> None:
        if count > self._brace_words:
            raise ValueError(f"braces in the command expand to more than {MAX_BRACE_WORDS:,} words")

    def spend_brace_words(self, count: int) -> None:
        self.check_brace_words(count)
        self._brace_words -= count
