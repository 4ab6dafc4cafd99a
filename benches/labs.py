"""Measures descriptors, mixtures, pools and related campaigns through the CLI (see docs/benchmarks.md).

Usage: python benches/labs.py BINARY descriptors YIELDS.csv DESCRIPTORS.csv | BINARY rules|related
"""

import csv
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median
from typing import Any

BINARY, EXAMPLES = os.path.abspath(sys.argv[1]), Path(__file__).resolve().parent.parent / "examples"


def call(verb: str, **flags: Any) -> Any:
    words = [(f"--{name}", value if isinstance(value, str) else json.dumps(value)) for name, value in flags.items()]
    done = subprocess.run([BINARY, *verb.split(), *sum(words, ())], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["result"]


def new_study() -> None:
    os.environ["LABLOOP_STATE"] = tempfile.mkdtemp(dir=".") + "/study"


def descriptors(yields: str, table: str) -> None:
    """The mean best yield on the arylation table, in batches of five."""
    names, rows = ("base", "ligand", "solvent", "concentration", "temperature"), Path(yields).read_text().splitlines()
    measured = {tuple(row[name] for name in names): float(row["yield"]) for row in csv.DictReader(rows)}
    levels = {name: sorted({key[axis] for key in measured}) for axis, name in enumerate(names)}
    numbers = {
        name: list(map(float, rest)) for name, *rest in list(csv.reader(Path(table).read_text().splitlines()))[1:]
    }
    for described in (False, True):
        space: dict[str, Any] = {name: {"kind": "choice", "values": levels[name]} for name in names}
        for name in names[3:]:
            space[name]["values"] = sorted(map(json.loads, levels[name]))
        if described:
            space["ligand"]["descriptors"] = {ligand: numbers[ligand] for ligand in levels["ligand"]}
        runs = []
        for seed in range(20):
            new_study()
            call("create", space=space, objectives={"yield": "maximize"}, seed=seed, budget=50)
            seen = []
            for _ in range(10):
                for config in (candidate["config"] for candidate in call("suggest", q=5)):
                    seen.append(measured[tuple(str(config[name]) for name in names)])
                    call("submit", config=config, metrics={"yield": seen[-1]})
            runs.append(seen)
        print(f"descriptors {described}:", [round(mean(max(run[:n]) for run in runs), 1) for n in (10, 20, 30, 50)])


def rules() -> None:
    """`suggest` after a new result at 100 trials, for a mixture of ten and a pool of 100,000."""
    names = [f"x{axis}" for axis in range(10)]
    pool = [",".join(f"{random.random():.4f}" for _ in names) for _ in range(100_000)]
    Path("pool.csv").write_text("\n".join([",".join(names), *pool]))
    space = {name: {"kind": "range", "lower": 0, "upper": 1} for name in names}
    cases: dict[str, Any] = {"mixture": {"rules": [" + ".join(names) + " == 1"]}, "pool": {"pool": "pool.csv"}}
    for label, flags in cases.items():
        new_study()
        call("create", space=space, objectives={"y": "minimize"}, seed=1, **flags)
        times = []
        for _ in range(110):
            began = time.perf_counter()
            config = call("suggest")[0]["config"]
            times.append(1000 * (time.perf_counter() - began))
            loss = sum((value - axis / 45) ** 2 for axis, value in enumerate(config.values()))
            call("submit", config=config, metrics={"y": loss})
        print(f"{label}: {median(times[100:]):.0f} ms, at worst {max(times[100:]):.0f}")


def related() -> None:
    """`ask` with ten parameters, after one related campaign of 40 results and after ten of 1,000."""
    names = [f"x{axis}" for axis in range(10)]
    space = {name: {"kind": "range", "lower": 0, "upper": 1} for name in names}

    def loss(point: list[float], shift: float) -> float:
        return sum(math.sin(3 * (value + shift) + axis) / (1 + axis) for axis, value in enumerate(point))

    for campaigns, rows in ((1, 40), (10, 1000)):
        new_study()
        call("create", space=space, objectives={"y": "minimize"}, seed=1)
        for campaign in range(campaigns):
            points = [[random.random() for _ in names] for _ in range(rows)]
            with open("earlier.csv", "w", newline="") as file:
                table = [[*point, loss(point, campaign / 20)] for point in points]
                csv.writer(file).writerows([[*names, "y"], *table])
            call("import", csv="earlier.csv", related=f"earlier-{campaign}")
        times = []
        for _ in range(100):
            began = time.perf_counter()
            trial = call("ask")
            times.append(1000 * (time.perf_counter() - began))
            call("observe", trial=trial["trial_id"], metrics={"y": loss(list(trial["config"].values()), 0.1)})
        print(f"{campaigns} of {rows}: first {times[0]:.0f} ms, median {median(times):.0f}, at worst {max(times):.0f}")


if __name__ == "__main__":
    random.seed(1)
    home, paths = os.getcwd(), [os.path.abspath(path) for path in sys.argv[3:]]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        globals()[sys.argv[2]](*paths)
        os.chdir(home)
