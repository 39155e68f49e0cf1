import os
import sys

if sys.argv[1:2] == ["hook"]:
    from guardrails.cli import hook_client

    if (code := hook_client.run(sys.argv[2:])) is not None:
        os._exit(code)  # the output is flushed, and an orderly shutdown would add milliseconds to every event

from guardrails.cli import main

sys.exit(main())
