"""What step callbacks are given, and may change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

from .models import ModelRequest, ModelResponse


@dataclass
class CallStep:
    """One query, from its start to its answer."""

    query: str
    instruction: str
    """The system prompt for this query."""
    session: str
    context: Mapping[str, Any]
    answer: str | None = None
    """Set for `on_call_step_end`."""
    logs: list[Any] = field(default_factory=list)


@dataclass
class _Step:
    call_step: CallStep = field(repr=False)

    @property
    def logs(self) -> list[Any]:
        """The call step's own, so that a run's entries are in the order in which they were written."""
        return self.call_step.logs


@dataclass
class ModelStep(_Step):
    kind: ClassVar[str] = "model"
    request: ModelRequest
    response: ModelResponse | None = None
    """Set for `on_step_end`."""


@dataclass
class ToolStep(_Step):
    kind: ClassVar[str] = "tool"
    tool: str
    args: dict[str, Any]
    call_id: str
    result: Any = None
    """Set for `on_step_end`."""


Step: TypeAlias = ModelStep | ToolStep
