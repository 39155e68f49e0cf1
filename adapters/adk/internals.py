"""The adapter uses private parts of ADK. A release that lacks one stops the import, so that no call goes unguarded."""

from collections.abc import Iterator
from contextlib import contextmanager

from google.adk import __version__

from guardrails.errors import GuardrailsError

_TESTED_VERSION = "2.17.1"
_STEP_HOOKS = "before_model after_model on_model_error before_tool after_tool on_tool_error".split()  # noqa: SIM905
_PLUGIN_HOOKS = ["on_user_message", "before_run", "on_event", "before_agent", *_STEP_HOOKS]


class UnsupportedAdkError(GuardrailsError, ImportError):
    def __init__(self, missing: str) -> None:
        super().__init__(
            f"google-adk {__version__} lacks `{missing}`, which the guard needs; install version {_TESTED_VERSION}"
        )


@contextmanager
def checked_internals() -> Iterator[None]:
    """Check ADK's attributes, and then the names that the block imports."""
    try:
        for owner, names in _needed():
            for name in names:
                getattr(owner, name)
        yield
    except AttributeError as error:
        raise UnsupportedAdkError(error.name or str(error)) from error
    except ImportError as error:
        if not (error.name or "").startswith("google."):
            raise
        raise UnsupportedAdkError(str(error).split("'")[1]) from error


def _needed() -> list[tuple[object, list[str]]]:
    from google.adk.agents.context import Context
    from google.adk.agents.invocation_context import InvocationContext
    from google.adk.agents.llm_agent import LlmAgent
    from google.adk.events import Event
    from google.adk.plugins import BasePlugin
    from google.adk.sessions import InMemorySessionService, Session
    from google.adk.tools.function_tool import FunctionTool

    session = Session(id="probe", app_name="probe", user_id="probe")
    invocation = InvocationContext(session_service=InMemorySessionService(), invocation_id="probe", session=session)
    chains = [f"canonical_{hook}_callbacks" for hook in _STEP_HOOKS]
    return [
        (BasePlugin, [f"{hook}_callback" for hook in _PLUGIN_HOOKS]),
        (invocation.plugin_manager, ["plugins", *(f"run_{hook}_callback" for hook in _PLUGIN_HOOKS)]),
        (invocation, ["_private_metadata", "_parent_invocation_id", "_event_queue", "_enqueue_event", "node_path"]),
        (Context(invocation), ["_invocation_context", "_node", "tool_confirmation"]),
        (LlmAgent(name="probe"), [*chains, "code_executor", "mode", "output_schema", "root_agent", "tools"]),
        (FunctionTool(_needed), ["func", "_get_declaration", "_ignore_params", "_require_confirmation"]),
        (Event(author="probe").node_info, ["path", "output_for"]),
    ]
