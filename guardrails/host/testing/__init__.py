"""The contract suite: scenarios that every adapter must pass. It needs pytest."""

import pytest

pytest.register_assert_rewrite("guardrails.host.testing.scenarios")

from guardrails.host.testing.driver import (  # noqa: E402
    FEATURES,
    USAGE,
    Driver,
    Script,
    SeenRequest,
    SeenResult,
    ToolDriver,
    ToolUse,
    Turn,
    UserReply,
)
from guardrails.host.testing.suite import ContractSuite  # noqa: E402

__all__ = [
    "FEATURES",
    "USAGE",
    "ContractSuite",
    "Driver",
    "Script",
    "SeenRequest",
    "SeenResult",
    "ToolDriver",
    "ToolUse",
    "Turn",
    "UserReply",
]
