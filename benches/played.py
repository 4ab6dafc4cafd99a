"""Runs one problem of the race's real suite as a campaign whose agent is at a chat-completions address.

    played.py play LABLOOP PROBLEM URL OUT    one campaign; its study and its result go into OUT
    played.py table OUT ALONE                 each beside the runs of `race.py ours` in the folder ALONE

The race's folder has to be on PYTHONPATH. Time is simulated as in the race, and stands still while the agent thinks.
"""

import heapq
import json
import runpy
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import race

SEED = 0
# With a slot free and no turn under way for so many seconds, the agent is waiting for results.
QUIET = 2.0
SUITE = race.HERE / "real"


def toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


class Campaign:
    def __init__(self, labloop: str, name: str, url: str, out: Path) -> None:
        self.labloop = labloop
        self.problem = runpy.run_path(str(SUITE / "suite.py"))["PLAIN"][name](SEED)
        self.file = out / f"{name.replace('/', '-')}.toml"
        settings = {
            "name": "played",
            "seed": SEED,
            "budget": self.problem.budget,
            "context": json.loads((SUITE / "beliefs.json").read_text())[name]["context"],
            "space": self.problem.space,
            "objectives": self.problem.objectives,
            "oracle": {"kind": "manual", "parallel": self.problem.workers},
            "agent": {"provider": "openai", "model": "relayed", "base_url": url, "deadline": "30m"},
        }
        self.file.write_text("".join(f"{key} = {toml(value)}\n" for key, value in settings.items()))
        self.call("create", campaign=str(self.file))

    def call(self, verb: str, **flags: Any) -> Any:
        command = [self.labloop, verb, "--state", str(self.file.with_suffix(".labloop"))]
        for name, value in flags.items():
            command += [f"--{name}", value if isinstance(value, str) else json.dumps(value)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["result"]

    def settled(self) -> list[dict[str, Any]]:
        """The trials that hold a slot, once nothing more will start."""
        quiet_since = time.monotonic()
        while True:
            turns = [event["event"] for event in self.call("events") if event["event"] in ("woken", "deliberated")]
            trials = self.call("trials")
            running = [trial for trial in trials if trial["status"] == "pending" and "slot" in trial]
            is_full = len(running) == self.problem.workers
            if turns[-1:] == ["woken"] or not running:
                quiet_since = time.monotonic()
            elif is_full or time.monotonic() > quiet_since + QUIET:
                return running
            time.sleep(0.3)

    def regrets(self) -> list[float]:
        rng = np.random.default_rng([SEED, 99])
        ends: list[tuple[float, int]] = []
        clock = 0.0
        results: list[Any] = []
        while len(results) < self.problem.budget:
            configs = {trial["trial_id"]: trial["config"] for trial in self.settled()}
            for trial in sorted(configs.keys() - {trial for _, trial in ends}):
                heapq.heappush(ends, (clock + rng.lognormal(0, 0.5), trial))
            clock, trial = heapq.heappop(ends)
            truth = self.problem.evaluate(configs[trial])
            results.append(truth)
            if truth is None:
                self.call("fail", trial=trial, reason="the experiment failed")
                continue
            noise = self.problem.noise
            readings = {metric: value + noise.get(metric, 0) * rng.normal() for metric, value in truth.items()}
            self.call("observe", trial=trial, metrics=readings)
        return [self.problem.regret(results[: count + 1]) for count in range(len(results))]


def play(labloop: str, name: str, url: str, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    campaign = Campaign(labloop, name, url, out)
    with subprocess.Popen([labloop, "run", campaign.file, "--no-ui"], stdout=subprocess.DEVNULL):
        regret = campaign.regrets()
    agent = campaign.call("status")["agent"]
    run = {"problem": name, "seed": SEED, "tolerance": campaign.problem.tolerance, "regret": regret}
    run |= {"calls": agent["calls"], "tokens": agent["input_tokens"] + agent["output_tokens"]}
    with open(out / "played.jsonl", "a") as runs:
        runs.write(json.dumps(run) + "\n")


def table(out: Path, alone: Path) -> None:
    runs = race.load(out, alone)
    gains = []
    print("| problem | played | engine alone: best, median, worst | speed-up | calls | tokens |")
    for name, played in sorted(runs["played"].items()):
        run = played[SEED]
        finals = [other["regret"][-1] for other in runs["ours"][name].values()]
        spread = ", ".join(f"{regret:.2g}" for regret in np.percentile(finals, [0, 50, 100]))
        gains.append(race.speedup(race.curve(played), race.curve(runs["ours"][name])))
        cost = f"{run['calls']} | {round(run['tokens'], -3):,}"
        print(f"| {name} | {run['regret'][-1]:.2g} | {spread} | {gains[-1]:.1f} | {cost} |")
    print(f"geometric mean of the speed-ups: {np.exp(np.mean(np.log(gains))):.2f}")


if __name__ == "__main__":
    if sys.argv[1] == "play":
        play(sys.argv[2], sys.argv[3], sys.argv[4], Path(sys.argv[5]))
    else:
        table(Path(sys.argv[2]), Path(sys.argv[3]))
