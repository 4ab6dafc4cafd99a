"""Times every verb through the CLI, HTTP and MCP, at 100, 1,000 and 10,000 trials of ten parameters.

Usage: python benches/speed.py target/release/labloop. Prints a Markdown table of medians, in milliseconds.
"""

import json
import math
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

import requests

BINARY, SIZES, NAMES = os.path.abspath(sys.argv[1]), (100, 1000, 10_000), [f"x{axis}" for axis in range(10)]
Json = dict[str, Any]
Call = Callable[[str, Json], Any]
CAMPAIGN = (
    "budget = 1\nseed = 1\n[space]\n"
    + "".join(f'{name} = {{ kind = "range", lower = 0, upper = 1 }}\n' for name in NAMES)
    + '[objectives]\ny = "min"\n[oracle]\nkind = "manual"\n'
)
times: dict[str, dict[tuple[str, int], list[float]]] = defaultdict(lambda: defaultdict(list))


def point() -> Json:
    return {name: round(random.random(), 6) for name in NAMES}


def loss(config: Json) -> Json:
    x = list(config.values())
    return {"y": sum(math.sin(3 * a + 2 * b) * (1 + a) for a, b in zip(x, x[1:], strict=False)) + random.gauss(0, 0.05)}


def cli(verb: str, flags: Json) -> Any:
    flags = {"csv": "out.csv", "overwrite": True} if verb == "export" else flags
    words = [[f"--{name}"] + ([] if value is True else [text(value)]) for name, value in flags.items()]
    return subprocess.run([BINARY, *verb.split(), *sum(words, [])], capture_output=True).stdout


def text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def servers() -> Iterator[tuple[str, Call]]:
    with subprocess.Popen([BINARY, "serve", "--listen", "0"], stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        url, session = re.findall(r"http://[^/]+", server.stderr.readline())[0], requests.Session()
        session.headers["Authorization"] = "Bearer speed"
        yield "HTTP", lambda verb, flags: session.post(f"{url}/api/{verb}", json=flags).content
        server.terminate()
    with subprocess.Popen([BINARY, "mcp", "--operator"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mcp:

        def send(method: str, params: Json) -> Any:
            assert mcp.stdin and mcp.stdout
            mcp.stdin.write(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
            )
            mcp.stdin.flush()
            return json.loads(mcp.stdout.readline())["result"]

        client = {"name": "speed", "version": "1"}
        send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        yield "MCP", lambda verb, flags: send("tools/call", {"name": verb, "arguments": flags})["content"][0]["text"]


def timed(key: tuple[str, int], call: Call, verb: str, flags: Json, row: str = "") -> Any:
    began = time.perf_counter()
    printed = call(verb, flags)
    times[row or verb][key].append(1000 * (time.perf_counter() - began))
    envelope = json.loads(printed)
    assert envelope["ok"], envelope
    return envelope["result"]


def exercise(key: tuple[str, int], call: Call) -> None:
    def run(verb: str, row: str = "", **flags: Any) -> Any:
        return timed(key, call, verb, flags, row)

    for _ in range(10):
        trial = run("ask")
        run("observe", trial=trial["trial_id"], metrics=loss(trial["config"]))
    for _ in range(3):
        for verb in (
            "status",
            "trials",
            "events",
            "export",
            "pareto",
            "suggest",
            "incumbent",
            "diagnostics",
            "landscape",
        ):
            run(verb)
        for verb in ("predict", "score"):
            run(verb, configs=[point()])
    changes = "other changes (the slowest)"
    for verb, flags in (("fail", {"reason": "r"}), ("cancel", {}), ("settle", {"as": "lost"})):
        run(verb, changes, trial=run("submit", config=point())["trial_id"], **flags)
    run("amend", changes, trial=1, metrics={"y": 0}, reason="r")
    run("retract", changes, trial=trial["trial_id"], reason="r")
    for verb in ("stop", "pause", "resume"):
        run(verb, changes)
    edits: Json = {"budget": 999, "bounds": {}, "constraints": [], "objectives": {"y": "min"}, "acqf": "noisy_logei"}
    for name, value in (
        edits | {"strategy": "auto", "space": {"x0": {"kind": "range", "lower": 0, "upper": 1}}}
    ).items():
        run(f"set-{name}", changes, **{name: value})


def main() -> None:
    os.environ |= {"LABLOOP_STATE": "campaign.labloop", "LABLOOP_TOKEN": "speed"}
    for size in SIZES:
        os.chdir(tempfile.mkdtemp(dir=os.getcwd()))
        Path("campaign.toml").write_text(CAMPAIGN)
        rows = [config | loss(config) for config in (point() for _ in range(size))]
        Path("in.csv").write_text("\n".join([",".join(rows[0])] + [",".join(map(str, row.values())) for row in rows]))
        key = ("CLI", size)
        timed(key, cli, "create", {"campaign": "campaign.toml"}, "create (start-up)")
        timed(key, cli, "import", {"csv": "in.csv"})
        cli("set-budget", {"budget": 999})
        exercise(key, cli)
        for interface, call in servers():
            exercise((interface, size), call)
        timed(key, cli, "report", {})
        timed(key, cli, "backup", {"out": "copy"})
        timed(key, cli, "set-kernel", {"kernel": "matern32"})
        cli("stop", {})
        timed(key, cli, "run campaign.toml", {}, "run: resume, end and report")
    columns = [(interface, size) for interface in ("CLI", "HTTP", "MCP") for size in SIZES]
    print("| ms | " + " | ".join(f"{interface} {size:,}" for interface, size in columns) + " |\n" + "|---" * 10 + "|")
    for row, cells in times.items():
        pick = max if "slowest" in row else median
        print(f"| {row} | " + " | ".join(f"{pick(cells[key]):.0f}" if key in cells else "" for key in columns) + " |")
    for size in SIZES:
        rounds = [sum(pair) for pair in zip(times["ask"]["CLI", size], times["observe"]["CLI", size], strict=True)]
        first, *later = rounds
        print(f"{size}: a round takes {mean(later):.0f} ms, at worst {max(later):.0f}, the first {first:.0f}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    random.seed(1)
    with tempfile.TemporaryDirectory(dir="target") as scratch:
        home = os.getcwd()
        os.chdir(scratch)
        main()
        os.chdir(home)
