"""The roots of the errors that this library raises on purpose."""


class GuardrailsError(Exception):
    """Something that the user can put right; the message names the cause."""


class AnswerError(GuardrailsError):
    """That person may not answer the question, or it is closed."""


class ReportedError(GuardrailsError):
    """An error whose message is a finished report of several lines, already safe to print."""
