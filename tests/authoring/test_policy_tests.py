import json
import subprocess
import sys
from xml.etree import ElementTree

import jsonschema
import pytest

from guardrails.authoring.scaffold.editor_schemas import SCHEMAS, generate, schema_path
from guardrails.authoring.testing.runner import run_tests
from guardrails.authoring.testing.suites import find_test_files
from guardrails.policy.files import is_test_file, policy_files, yaml_files
from guardrails.policy.source.located import Source
from guardrails.policy.source.yaml_reader import read_yaml
from support.shared import ROOT

POLICY = """
name: shop
vars: {limit: 100}
state:
  paid: {type: count, from: {tool: pay}}
rules:
  - {id: big, tool: refund, when: args.amount > vars.limit, effect: deny}
  - {id: once, tool: pay, when: state.paid >= 1, effect: ask}
  - {id: trial, tool: wipe, effect: deny, mode: shadow}
"""
SMALL = "tool: refund, args: {amount: 1}"
TOOLS = "tools: [{name: refund, parameters: {properties: {amount: {type: integer}}}}, {name: pay}, {name: wipe}]"


@pytest.fixture
def run(cli, write):
    def run(case, *options, head=""):
        write(POLICY)
        write(f"{head}\ntests:\n  - {case}\n", "policy_test.yaml")
        return cli("test", *options)

    return run


@pytest.mark.parametrize(
    "case",
    [
        "{" + SMALL + ", vars: {limit: 0}, expect: {effect: deny, rules: shop/big}}",
        "{tool: refund, expect: {effect: deny, fails: big}}",
        "{tool: wipe, expect: {effect: allow, shadow: deny}}",
        "steps: [{tool: pay}, {tool: pay}, {approve: true, expect: allow}, {approve: true, expect: {reason: no such}}]",
        "steps: [{tool: pay}, {tool: pay}, {wait: 25h, approve: true, expect: {effect: deny, reason: expired}}]",
    ],
)
def test_a_true_expectation_passes_and_leaves_no_files(run, home, case):
    assert run(case)[0] == 0
    assert not home.exists()


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("{" + SMALL + "}", "expects nothing"),
        ("{" + SMALL + ", expect: {shadow: {}}}", "expects nothing"),
        ("{" + SMALL + ", expect: deny}", "args.amount  =>  1"),
        ("{" + SMALL + ", expect: {rules: bigg}}", "did you mean `big`"),
        ("{" + SMALL + ", expect: {args: {amount: true}}}", "`args.amount` is `1`"),
        ("{tool: refund, expect: deny}", "shop/big could not be evaluated"),
        ("{tool: refund, args: {amount: x}, expect: deny}", "no rule denied this"),
        ("{tool: refnd, expect: allow}", "did you mean `refund`"),
        ("{tool: wipe, expect: deny}", "only in shadow"),
        ("{tool: pay, repeat: 3, expect: allow}", "state.paid  =>  1"),
        ("{approve: true, expect: deny}", "nothing to answer"),
        ("steps: [{tool: refund, args: {amount: 101}}, {tool: pay, expect: allow}]", "this step was denied"),
    ],
)
def test_a_test_does_not_pass_by_accident(run, case, said):
    code, output = run(case, head=TOOLS)
    assert (code, said in output) == (1, True), output


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("{tool: pay, expct: allow}", "did you mean `expect`"),
        ("{tool: pay, expect: alow}", "did you mean `allow`"),
        ("{tool: pay, vars: {limt: 1}, expect: allow}", "did you mean `limit`"),
        ("{tool: pay, text: hi, expect: allow}", "has no `text`"),
        ("{tool: pay, wait: soon, expect: allow}", "not a length of time"),
    ],
)
def test_a_mistake_in_the_file_is_pointed_at(run, case, said):
    code, output = run(case)
    assert (code, said in output, "policy_test.yaml:2:" in output) == (2, True, True), output


def test_finding_no_tests_is_a_failure(cli):
    assert cli("test")[0] == 1


def test_coverage_counts_both_outcomes_and_untested_policies(run, write, tmp_path):
    write("rules: [{id: x, effect: deny}]", "other.yaml")
    code, output = run("{" + SMALL + ", expect: allow}", "--coverage", "50", "--json", "--junit", "out.xml")
    assert (code, json.loads(output)["coverage"]["percent"]) == (1, pytest.approx(100 / 6))
    assert ElementTree.parse(tmp_path / "out.xml").getroot().get("failures") == "1"


@pytest.mark.parametrize(("options", "code"), [([], 5), (["--guardrails"], 1)])
def test_pytest_collects_only_when_asked(run, options, code):
    run("{" + SMALL + ", expect: deny}")
    plugin = ["--disable-plugin-autoload", "-p", "guardrails.authoring.pytest_plugin"]
    done = subprocess.run([sys.executable, "-m", "pytest", *plugin, *options], capture_output=True, text=True)
    assert (done.returncode, "expected effect" in done.stdout) == (code, bool(options))


def test_every_shipped_policy_has_passing_tests_that_cover_it():
    assert [path for path in policy_files(ROOT / "policies") if not find_test_files([str(path)])] == []
    report = run_tests([str(ROOT / "policies")])
    assert [*map(str, report.failed), *map(str, report.broken.values())] == []
    assert [each for each in report.coverage.rules if each.missing] == []


@pytest.mark.parametrize("kind", SCHEMAS)
def test_schemas_are_current_and_accept_every_shipped_file(kind):
    schema = json.loads(schema_path(kind).read_text("utf-8"))
    assert schema == generate(kind), "run python -m guardrails.authoring.scaffold.editor_schemas"
    validator = jsonschema.Draft202012Validator(schema)
    assert not validator.is_valid({"rulez": []})
    for path in yaml_files(ROOT / "policies"):
        if is_test_file(path) == (kind == "test"):
            validator.validate(read_yaml(Source.read(path)).value)
