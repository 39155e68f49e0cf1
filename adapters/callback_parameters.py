"""The parameters of each hook's callback, as Google ADK names them. The native loop uses the same names."""

CALLBACK_PARAMETERS = {
    "before_agent": ("callback_context",),
    "after_agent": ("callback_context",),
    "before_model": ("callback_context", "llm_request"),
    "after_model": ("callback_context", "llm_response"),
    "on_model_error": ("callback_context", "llm_request", "error"),
    "before_tool": ("tool", "args", "tool_context"),
    "after_tool": ("tool", "args", "tool_context", "tool_response"),
    "on_tool_error": ("tool", "args", "tool_context", "error"),
}
