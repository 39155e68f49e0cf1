"""Runs each scenario on every host that has what its `needs` mark names: hooks and features."""

import pytest

from guardrails.audit.reading import decisions
from guardrails.events import HOOKS
from support.hosts import all_hosts
from support.hosts.base import FEATURES, Call, Script, Turn


def pytest_generate_tests(metafunc):
    if "host_class" in metafunc.fixturenames:
        needs = {need for mark in metafunc.definition.iter_markers("needs") for need in mark.args}
        assert needs <= {*HOOKS, *FEATURES}
        able = [host for host in all_hosts() if needs <= {*host.hooks, *host.features}]
        metafunc.parametrize("host_class", able, ids=[host.name for host in able])


class Scene:
    """A guard, a script and a host, with what came of them."""

    def __init__(self, host_class, guard, script, log):
        self.guard, self.script, self._log = guard, script, log
        self.host = host_class(guard, script)

    def send(self, text="hello", session="s1", user="u1", stream=False):
        return self.host.send(text, session=session, user=user, stream=stream)

    @property
    def ran(self):
        return self.script.ran

    @property
    def requests(self):
        return self.script.requests

    @property
    def shown(self):
        """The tool results in the model's latest request."""
        return [result.value for result in self.requests[-1].results]

    @property
    def records(self):
        return list(decisions(self._log))

    @property
    def log(self):
        """Each decision as `hook tool effect rules`."""
        rows = ([each["hook"], each["tool"], each["effect"], *each["rules"]] for each in self.records)
        return [" ".join(filter(None, row)).replace("policy/", "") for row in rows]


def _turn(given):
    if isinstance(given, str):
        return Turn(given)
    if isinstance(given, Call):
        return Turn(calls=(given,))
    return Turn(calls=tuple(given)) if isinstance(given, list) else given


@pytest.fixture
def stage(host_class, load, tmp_path):
    """Set a scene. A turn is text, a call, a list of parallel calls, a `Turn` or an exception."""
    scenes = []

    def stage(policy, *turns, options=None, **script):
        log = tmp_path / "decisions.jsonl"
        guard = load(policy, **{"audit": log, **(options or {})})
        scenes.append(Scene(host_class, guard, Script(list(map(_turn, turns)), **script), log))
        return scenes[-1]

    yield stage
    for scene in scenes:
        scene.host.close()


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*names): the hooks and features that a host must have for a scenario")
