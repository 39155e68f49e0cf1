"""npm packages for tests. They are installed once, inside the virtual environment, with no lock file."""

import fcntl
import os
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest


def installed(*packages):
    """The folder whose `node_modules` has `packages`, each `name@version`. Skips the test if they cannot be had."""
    give_up = pytest.fail if os.environ.get("GUARDRAILS_REQUIRE_SERVICES") == "1" else pytest.skip
    if not (shutil.which("node") and shutil.which("npm")):
        give_up("node and npm are not installed")
    folder = Path(sys.prefix) / "npm" / sha256(" ".join(packages).encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "installed").open("a+") as done:
        fcntl.flock(done, fcntl.LOCK_EX)  # against other test workers
        if not os.fstat(done.fileno()).st_size:
            options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", "--fetch-retries=0"]
            command = ["npm", "install", "--prefix", folder, "--fetch-timeout=60000", *options, *packages]
            if (run := subprocess.run(command, capture_output=True, text=True)).returncode:
                give_up(f"npm could not install {', '.join(packages)}: {run.stderr[-300:]}")
            done.write("\n".join(packages))
    return folder
