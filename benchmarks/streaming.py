"""Streaming under `pack:secrets` and `pack:pii`: how much is held back, and how the cost grows."""

import statistics
import time
from pydoc_data.topics import topics

from benchmarks.harness import duration, table
from benchmarks.sensitive import benign_scalars
from guardrails import Guard

CHUNK = 4
SIZES = (20_000, 200_000)


def streamed(guard, text):
    """The characters held back after each chunk, and the processor time."""
    held, shown = [], 0

    def chunks():
        for start in range(0, len(text), CHUNK):
            held.append(start - shown)
            yield text[start : start + CHUNK]

    started = time.process_time()
    for piece in guard.stream(chunks()):
        shown += len(piece)
    return held, time.process_time() - started


def main():
    guard = Guard.load("pack:secrets", "pack:pii", audit=None, state="memory")
    mail = [value for _, value in benign_scalars() if isinstance(value, str) and value.count(" ") > 20]
    manual = [" ".join(each.split()) for each in topics["execmodel"].split("\n\n")]
    # A mask has another length than its finding, which would distort the count.
    clean = [each for each in mail if not guard.after_agent(each).changed]
    texts = {
        "AgentDojo's mail and pages, without findings": "\n\n".join(clean),
        "Python's manual": "\n\n".join(manual),
        "One line of digits, never released": "12345 ",
        "One line that names a secret, never released": "the password: is not one that we know ",
    }
    rows = []
    for name, text in texts.items():
        streamed(guard, text[:2_000])
        (_, short), (held, long) = (streamed(guard, (text * (size // len(text) + 1))[:size]) for size in SIZES)
        figures = ["all", "all"] if "never" in name else [statistics.median(held), statistics.quantiles(held, n=10)[-1]]
        rows.append((name, *figures, duration(long / len(held)), f"{long / short:.1f}x"))
    header = ("Text", "Median held back (target: under 64)", "90th percentile", "Per chunk", "Time for 10x the text")
    table(f"Streaming {SIZES[1]:,} characters in chunks of {CHUNK}", header, rows)


if __name__ == "__main__":
    main()
