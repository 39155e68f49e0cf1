"""Judging a tool's output, wherever the host has put it: in the event, or in a file if it is long."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from guardrails.host import McpResult, ToolCall, as_text, text_block

from . import outputs
from .events import MAX_EVENT_BYTES, EventError, Json

_POINTER = re.compile(r"(?:Output has been|Full output) saved to:? ([^\0\n]+?\.(?:txt|json))\.?$", re.MULTILINE)
_POINTER_REACH = 8192
"""The host starts its message with the pointer. A search of a whole output could take quadratic time."""
_POINTER_FIELDS = ("persistedOutputPath", "persistedOutputSize")


async def judge(event: Json, call: ToolCall) -> Json:
    saved = _saved_copy(event) if call.binding.has_rules("after_tool", call.name) else None
    value, enclose = _opened(event, _whole_output(event, saved) if saved else event["tool_response"])
    decision = await call.after(value)
    if decision.response is None and not decision.changed:
        return {}
    answer = None
    if decision.response is None:
        output = enclose(decision.result)
        answer = _rewrite_saved(event, saved, output) if saved else outputs.rewritten(event, output)
    if answer is None and saved:
        _write(saved, as_text(decision.result))
    return answer or outputs.replaced(event, as_text(decision.result))


def _opened(event: Json, output: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The tool's own value, and how to make an output of a changed one."""
    if not outputs.is_mcp(event):
        return output, lambda value: value
    if isinstance(output, str):
        return McpResult({"content": [text_block(output)]}).value, as_text
    whole = output if isinstance(output, dict) else {"content": output}
    if not _is_blocks(whole.get("content")):
        return output, lambda value: [text_block(value)]
    result = McpResult(whole)
    return result.value, lambda value: result.holding(value)["content"]


def _is_blocks(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(block, dict) and "type" in block for block in value)


def _saved_copy(event: Json) -> Path | None:
    """The file that holds the whole of a long output."""
    output = event["tool_response"]
    if outputs.is_mcp(event):
        name = isinstance(output, str) and (pointer := _POINTER.search(output, 0, _POINTER_REACH)) and pointer[1]
    else:
        name = isinstance(output, dict) and "stdout" in output and output.get("persistedOutputPath")
    if not (isinstance(name, str) and (transcript := event.get("transcript_path"))):
        return None
    # An MCP server can write a pointer of its own, so only a file in the session's own folder counts.
    path, folder = Path(name).resolve(), Path(transcript).with_suffix("").resolve()
    return path if path.is_relative_to(folder) and path.parent.name == "tool-results" and path.is_file() else None


def _whole_output(event: Json, saved: Path) -> Any:
    if saved.stat().st_size > MAX_EVENT_BYTES:
        raise EventError(f"the saved output is larger than {MAX_EVENT_BYTES >> 20} MiB")
    text = saved.read_bytes().decode(errors="replace")
    if not outputs.is_mcp(event):
        return event["tool_response"] | {"stdout": text}
    try:
        blocks = json.loads(text)
    except ValueError:
        return text
    return blocks if blocks and _is_blocks(blocks) else text


def _rewrite_saved(event: Json, saved: Path, output: Any) -> Json | None:
    """Put the changed output in the file, so that the model can still read all of it."""
    original = event["tool_response"]
    if outputs.is_mcp(event):
        _write(saved, output if isinstance(output, str) else json.dumps(output, indent=2, ensure_ascii=False))
        # The host's own message may quote the start of the original.
        return outputs.rewritten(event, f"The result is too long to show. Read or search it in {saved}")
    if not (isinstance(output, dict) and isinstance(text := output.get("stdout"), str)):
        return None
    start = {"stdout": text[: len(original["stdout"])], "persistedOutputSize": _write(saved, text)}
    return outputs.rewritten(event, output | start, keep=_POINTER_FIELDS)


def _write(path: Path, text: str) -> int:
    return path.write_bytes(text.encode(errors="replace"))
