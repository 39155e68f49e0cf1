"""Keeping the model's text from the caller until it is judged."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers._streaming import _StreamingCallbackHandler


@contextmanager
def held_back() -> Iterator[None]:
    """Model calls in this block are hidden from the handlers that feed streams. Tracing still sees them.

    LangGraph's `nostream` tag would leave the tokens in `astream_events`. The judged reply is streamed whole, as the
    node's output.
    """
    config = var_child_runnable_config.get() or {}
    callbacks = config.get("callbacks")
    if not (isinstance(callbacks, BaseCallbackManager) and callbacks.handlers):
        yield
        return
    callbacks = callbacks.copy()
    for handler in [each for each in callbacks.handlers if isinstance(each, _StreamingCallbackHandler)]:
        callbacks.remove_handler(handler)
    token = var_child_runnable_config.set({**config, "callbacks": callbacks})
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
