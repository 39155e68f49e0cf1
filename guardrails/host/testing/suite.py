"""The scenarios as one pytest class."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from guardrails import Guard
from guardrails.host.testing.driver import Driver
from guardrails.host.testing.scenarios import approvals, faults, history, model, placeholders, state, tools
from guardrails.host.testing.scene import Scene, Stage


class ContractSuite:
    """Subclass it under a name that starts with `Test`, and list your `drivers`."""

    drivers: Sequence[type[Driver]] = ()

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        needed = set(getattr(metafunc.function, "needs", ()))
        able = [driver for driver in self.drivers if needed <= {*driver.hooks, *driver.features}]
        metafunc.parametrize("driver", able, ids=[driver.name for driver in able])

    @pytest.fixture
    def stage(self, driver: type[Driver], tmp_path: Path) -> Iterator[Stage]:
        scenes: list[Scene] = []

        def stage(policy: str, *turns: Any, options: dict[str, Any] | None = None, **script: Any) -> Scene:
            path, log = tmp_path / "policy.yaml", tmp_path / "decisions.jsonl"
            path.write_text(textwrap.dedent(policy), encoding="utf-8")
            settings: dict[str, Any] = {"audit": log, "state": tmp_path / "state.db", **(options or {})}
            scenes.append(Scene(driver, Guard.load(path, **settings), log, *turns, **script))
            return scenes[-1]

        yield stage
        for scene in scenes:
            scene.host.close()
            scene.guard.close()


for _module in (tools, model, history, state, placeholders, approvals, faults):
    for _name, _test in vars(_module).items():
        if _name.startswith("test_"):
            setattr(ContractSuite, _name, staticmethod(_test))
