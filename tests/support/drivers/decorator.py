"""`@guard.tool`, on functions and on objects with an async `__call__`."""

import asyncio
import inspect

from guardrails.host import current_scope
from guardrails.host.testing import SeenResult, ToolDriver


class Functions(ToolDriver):
    name = "decorator"
    features = frozenset({"ask", "nobody", "approver", "context", "conversion", "raises", "scope", "sessions"})

    def __init__(self, guard, script):
        super().__init__(guard, script)
        approver = script.approver and (lambda decision: script.approver(decision.tool, decision.args))
        options = {"approver": approver, "context": script.context, "session": lambda: self._session}
        self._tools = {
            tool.__name__: guard.tool(name=tool.__name__, **options)(self.shaped(tool)) for tool in script.tools
        }

    def shaped(self, tool):
        return tool

    def call(self, call, *, session, user):
        self._session = None if current_scope().session else session
        result = self._tools[call.name](**call.args)
        return SeenResult(asyncio.run(result) if inspect.iscoroutine(result) else result)


class AsyncObjects(Functions):
    name = "decorator-async-object"

    def shaped(self, tool):
        class AsyncTool:
            __signature__ = inspect.signature(tool)

            async def __call__(self, **args):
                await asyncio.sleep(0)
                return tool(**args)

        return AsyncTool()


class FunctionsThatReturnCoroutines(AsyncObjects):
    name = "decorator-returns-coroutine"

    def shaped(self, tool):
        inner = super().shaped(tool)

        def start(**args):
            return inner(**args)

        start.__signature__ = inspect.signature(tool)
        return start


DRIVERS = [Functions, AsyncObjects, FunctionsThatReturnCoroutines]
