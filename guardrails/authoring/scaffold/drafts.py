"""A generated policy and its tests: loading them for a trial, and saving them."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from guardrails.authoring.sandbox import Application, Sandbox, load_index
from guardrails.authoring.scaffold.editor_schemas import SCHEMAS, schema_path
from guardrails.errors import GuardrailsError
from guardrails.policy.files import is_test_file

SCHEMA_FOLDER = ".schemas"


class PolicyDraft(NamedTuple):
    policy: str
    tests: str


def try_out(policy: str, application: Application) -> Sandbox:
    """A sandbox guard that enforces the policy text `policy`."""
    with TemporaryDirectory() as folder:
        Path(folder, "draft.yaml").write_text(policy, encoding="utf-8")
        return Sandbox(load_index(["draft.yaml"], application, Path(folder), enforce=True), 0.0)


def save(draft: PolicyDraft, path: Path) -> list[Path]:
    """Write the policy, its tests and the editor schemas. Nothing is written if the policy or test file exists."""
    if path.suffix not in (".yaml", ".yml") or is_test_file(path):
        raise GuardrailsError(f"`{path}` is not a name for a policy; end it in `.yaml`, without `_test`")
    files = {path: ("policy", draft.policy), path.with_stem(f"{path.stem}_test"): ("test", draft.tests)}
    for each in files:
        if each.exists() or each.is_symlink():
            raise GuardrailsError(f"`{each}` already exists, so nothing was written; choose another name with `-o`")
    (path.parent / SCHEMA_FOLDER).mkdir(parents=True, exist_ok=True)
    for kind in SCHEMAS:
        if not (copy := path.parent / SCHEMA_FOLDER / schema_path(kind).name).exists():
            copy.write_bytes(schema_path(kind).read_bytes())
    for each, (kind, text) in files.items():
        with each.open("x", encoding="utf-8") as file:
            file.write(f"# yaml-language-server: $schema={SCHEMA_FOLDER}/{schema_path(kind).name}\n{text}")
    return list(files)
