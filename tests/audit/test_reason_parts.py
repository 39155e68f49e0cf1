"""A reason that quotes part of a masked value does not put that part in the log."""

import json

import pytest

from guardrails.audit import AuditLog


@pytest.mark.parametrize(
    ("reason", "args", "logged"),
    [
        ("${url(args.x).getHost()} is blocked", {"x": "https://clinic.example/a"}, "[REDACTED:path] is blocked"),
        ("`${shell(args.x).commands[0].args[0]}` is secret", {"x": "cat asthma"}, "`[REDACTED:path]` is secret"),
        ("`no ${args.x.split('=')[1]}`.", {"x": "file=/srv/ann.pdf"}, "`no [REDACTED:path]`."),
        ("starts with ${args.password.substring(0, 9)}.", {"password": "Tr0ub4dor&3"}, "starts with [REDACTED:path]."),
        ("this file is secret", {"x": "read this file"}, "this file is secret"),
        ("`${emails(args.to)[0].domain}` is outside", {"to": "ann@example.org"}, "`example.org` is outside"),
    ],
)
def test_parts_of_secrets_and_masked_paths_are_masked(load, tmp_path, reason, args, logged):
    log = AuditLog(tmp_path / "log.jsonl", mask_paths=["args.x"])
    load(json.dumps({"rules": [{"id": "a", "effect": "deny", "reason": reason}]}), audit=log).before_tool("t", args)
    assert json.loads((tmp_path / "log.jsonl").read_text().splitlines()[-1])["reason"] == logged
