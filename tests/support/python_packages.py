"""Python programs for tests whose dependencies must not constrain ours. They get an environment of their own."""

import fcntl
import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest


def python_with(*packages):
    """An interpreter that has `packages`, each `name==version`. Skips the test if they cannot be had."""
    folder = Path(sys.prefix) / "others" / sha256(" ".join(packages).encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    python = folder / "bin" / "python"
    with (folder / "installed").open("a+") as done:
        fcntl.flock(done, fcntl.LOCK_EX)  # against other test workers
        if not os.fstat(done.fileno()).st_size:
            for command in ([sys.executable, "-m", "venv", folder], [python, "-m", "pip", "install", *packages]):
                if (run := subprocess.run(command, capture_output=True, text=True)).returncode:
                    give_up = pytest.fail if os.environ.get("GUARDRAILS_REQUIRE_SERVICES") == "1" else pytest.skip
                    give_up(f"could not install {', '.join(packages)}: {run.stderr[-300:]}")
            done.write("\n".join(packages))
    return python
