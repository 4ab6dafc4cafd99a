"""How busy 64 AMQP workers are kept, and where the time between two experiments goes.

Usage: LABLOOP_AMQP_URL=amqp://… python benches/workers.py target/release/labloop
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import uuid
from datetime import datetime
from pathlib import Path
from statistics import mean

WORKERS, TRIALS, SECONDS = 64, 640, 10


def main(binary: str, folder: Path) -> None:
    lab = uuid.uuid4().hex
    template = (Path(__file__).parent.parent / "docker/campaign.toml").read_text()
    campaign = folder / "campaign.toml"
    campaign.write_text(template.replace('"demo"', f'"{lab}"').replace("budget = 30", f"budget = {TRIALS}"))
    logs = [folder / f"w{index}.log" for index in range(WORKERS)]
    options = ["worker", "--lab", lab, "--simulator", "suzuki", "--delay", f"{SECONDS}s"]
    workers = [
        subprocess.Popen([binary, *options, "--name", log.stem, "--spool", folder / log.stem], stderr=log.open("w"))
        for log in logs
    ]
    try:
        environment = os.environ | {"LABLOOP_LOG": "debug"}
        run = subprocess.run([binary, "run", campaign, "--no-ui"], env=environment, capture_output=True, text=True)
    finally:
        for worker in workers:
            worker.terminate()
            worker.wait()
    assert json.loads(run.stdout)["result"]["observed"] == TRIALS

    def stamp(line: str) -> float:
        return datetime.fromisoformat(line.split()[0]).timestamp()

    def spans(kind: str) -> list[tuple[float, float]]:
        found = (re.search(rf"DEBUG {kind} seconds=(\S+)", line) for line in run.stderr.splitlines())
        return [(stamp(match.string) - float(match[1]), stamp(match.string)) for match in found if match]

    def overlap(some: list[tuple[float, float]], start: float, end: float) -> float:
        return sum(max(0, min(last, end) - max(first, start)) for first, last in some)

    runs, gaps = [], []
    for log in logs:
        times = [stamp(line) for line in log.read_text().splitlines() if re.search(r"trial \d+ (starts|ended)", line)]
        runs += list(zip(times[::2], times[1::2], strict=True))
        gaps += list(zip(times[1:-1:2], times[2::2], strict=True))
    first, last_start, last_end = min(runs)[0], max(runs)[0], max(end for _, end in runs)
    for name, end in (("until the last start", last_start), ("until the last result", last_end)):
        print(f"busy {name}: {overlap(runs, first, end) / WORKERS / (end - first):.1%}")
    total = mean(end - start for start, end in gaps)
    engine, writes = (mean(overlap(some, *gap) for gap in gaps) for some in (spans("proposal"), spans("commit")))
    print(f"from a result to the next start: {1000 * total:.0f} ms, at worst {1000 * max(b - a for a, b in gaps):.0f}")
    print(f"engine {1000 * engine:.0f} ms, the study's synced writes {1000 * writes:.0f} ms", end="")
    print(f", the rest {1000 * (total - engine - writes):.0f} ms; {len(spans('proposal'))} batches")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="target") as scratch:
        main(sys.argv[1], Path(scratch))
