import json

import pytest
from jsonschema import Draft202012Validator

from guardrails.authoring.scaffold.editor_schemas import SCHEMAS, generate, schema_path
from guardrails.policy.files import is_test_file, yaml_files
from guardrails.policy.source.located import Source
from guardrails.policy.source.yaml_reader import read_yaml
from support.shared import ROOT

RULE = {"id": "r", "effect": "deny"}


def complaints(kind, document):
    schema = json.loads(schema_path(kind).read_bytes())
    return [error.message for error in Draft202012Validator(schema).iter_errors(document)]


@pytest.mark.parametrize("kind", SCHEMAS)
def test_the_shipped_schema_is_current(kind):
    Draft202012Validator.check_schema(generate(kind))
    assert json.loads(schema_path(kind).read_bytes()) == generate(kind), (
        "run `python -m guardrails.authoring.scaffold.editor_schemas`"
    )


@pytest.mark.parametrize("path", yaml_files(ROOT / "policies"), ids=lambda path: path.name)
def test_every_shipped_file_fits(path):
    assert complaints("test" if is_test_file(path) else "policy", read_yaml(Source.read(path)).value) == []


@pytest.mark.parametrize(
    ("kind", "key", "document"),
    [
        ("policy", "rules", lambda key: {key: [RULE]}),
        ("policy", "when", lambda key: {"rules": [RULE | {key: "true"}]}),
        ("policy", "with", lambda key: {"include": [{"use": "pack:loops", key: {}}]}),
        ("policy", "tool", lambda key: {"state": {"n": {"type": "count", "from": {key: "pay"}}}}),
        ("test", "enforce", lambda key: {key: True, "tests": []}),
        ("test", "args", lambda key: {"tests": [{"steps": [{"tool": "pay", key: {}}]}]}),
        ("test", "effect", lambda key: {"tests": [{"tool": "pay", "expect": {"shadow": {key: "deny"}}}]}),
    ],
)
def test_a_misspelt_key_is_refused(kind, key, document):
    assert complaints(kind, document(key)) == []
    assert complaints(kind, document(key[:-1]))


def test_the_files_of_init_name_schemas_that_they_fit(cli, tmp_path):
    cli("init")
    paths = yaml_files(tmp_path / "policies")
    assert len(paths) == 2
    for path in paths:
        source = Source.read(path)
        named = source.text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
        Draft202012Validator(json.loads((path.parent / named).read_bytes())).validate(read_yaml(source).value)
