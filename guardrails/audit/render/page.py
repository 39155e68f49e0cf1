"""The page that the report and the console share. They differ only in the script that supplies its data."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any


def page(title: str, source_script: str, data: Any = None) -> str:
    """`source_script` defines the object `source`."""
    style, script = asset("report.css"), '"use strict";\n' + source_script + asset("overview.js") + asset("report.js")
    policy = "default-src 'none'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; "
    policy += f"style-src {source_hash(style)}; script-src {source_hash(script)}"
    if data is None:
        policy += "; connect-src 'self'"
    return Template(asset("report.html")).substitute(
        title=title,
        policy=policy,
        style=style,
        script=script,
        # Escape `<` so that the data cannot close its script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def asset(name: str, package: str = __package__) -> str:
    return (files(package) / name).read_text(encoding="utf-8")


def source_hash(text: str) -> str:
    """How a content security policy names an inline script or style."""
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
