"""What early stopping and a cost budget gain, on LCBench and on made-up curves. Needs the Python package installed."""

import argparse
import contextlib
import json
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from measured import DATA, EPOCHS, SCENARIOS, sample
from problem import cube, setting, vector
from race import speedup

import labloop
import tuning
from landscape import Array, Config, Space

SPACE, INPUTS, *_ = SCENARIOS["lcbench"]
# The budgets, in whole trainings and in trials of the mean cost.
TRAININGS = 20
MEAN_COSTS = 40
# The regret is read off at so many even shares of a budget.
READINGS = 40
STEPS = np.arange(1, EPOCHS + 1)
# How much of a made-up loss is left after so many of a curve's time constants.
SHAPES: dict[str, Callable[[Array], Array]] = {
    "exponential": lambda time: np.exp(-time),
    "power": lambda time: (1 + 3 * time) ** -0.8,
    "sigmoid": lambda time: 1 / (1 + time**3),
}


@dataclass
class Task:
    space: Space
    # The loss after each epoch, and the seconds that all of them take.
    train: Callable[[Config], tuple[Array, float]]
    best: float
    tolerance: float
    noise: float = 0
    # Of random settings.
    worst: float = 1
    mean_seconds: float = 1


@cache
def lcbench(name: str) -> Task:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    network = onnxruntime.InferenceSession(DATA / "yahpo/lcbench/model.onnx", options)
    code = json.loads((DATA / "yahpo/lcbench/encoding.json").read_text())["OpenML_task_id"][name]

    def train(config: Config) -> tuple[Array, float]:
        rows = [[epoch, *(config[key] for key in INPUTS.split()[1:])] for epoch in STEPS]
        inputs = {"x_cont": np.array(rows, np.float32), "x_cat": np.full((EPOCHS, 1), code, np.int32)}
        seconds, accuracy = network.run(None, inputs)[0].astype(float).T[:2]
        return 100 - accuracy, seconds[-1]

    optimum = tuning.whole("lcbench", name).search()[0]
    best = train({key: setting(SPACE[key], unit) for key, unit in zip(SPACE, optimum, strict=True)})[0].min()
    rng = np.random.default_rng(0)
    curves, seconds = zip(*(train(sample(SPACE, rng)) for _ in range(300)), strict=True)
    ends = np.array(curves)[:, -1]
    tolerance = max((np.quantile(ends, 0.9) - best) / 200, 0.05)
    return Task(SPACE, train, best, tolerance, worst=ends.max(), mean_seconds=statistics.mean(seconds))


def slow_starters(shape: str, rng: np.random.Generator) -> Task:
    """A bowl whose first axis is like a learning rate: above its best value, curves fall sooner and end worse."""
    centre, weights, pace = rng.uniform(0.15, 0.85, 5), rng.uniform(0.75, 4.5, 5), rng.uniform(1.5, 2.6)

    def curve(point: Array) -> Array:
        end = 0.9 - 0.8 * np.exp(-weights @ (point - centre) ** 2)
        return np.asarray(end + (1 - end) * SHAPES[shape](STEPS / np.exp(pace + 3.5 * (centre[0] - point[0]))))

    best = min(curve(np.r_[rate, centre[1:]])[-1] for rate in np.linspace(0, 1, 60))
    return Task(cube(5), lambda config: (curve(vector(config)), 1), best, 0.004, rng.choice([0, 0.003, 0.01]))


def by_epochs(task: Task, seed: int, is_on: bool) -> Array:
    """The best checkpoint so far, at each reading."""
    rule = {"max_step": EPOCHS} if is_on else None
    study = labloop.create(space=task.space, objectives={"y": "minimize"}, seed=seed, early_stopping=rule)
    rng = np.random.default_rng(seed)
    seen: list[float] = []

    while len(seen) < TRAININGS * EPOCHS:
        trial = study.ask()
        with contextlib.suppress(labloop.Stopped):
            for epoch, loss in enumerate(task.train(trial.config)[0], 1):
                seen.append(loss)
                trial.report(epoch, reading := loss + task.noise * rng.normal())
            study.tell(trial, reading)
    stride = TRAININGS * EPOCHS // READINGS
    return np.minimum.accumulate(seen)[stride - 1 :: stride][:READINGS]


def by_seconds(task: Task, seed: int, is_on: bool) -> Array:
    """The best result so far, at each reading. The search without costs knows how many trials it can expect."""
    budget = MEAN_COSTS * task.mean_seconds
    settings: dict[str, Any] = {"cost": "time", "cost_budget": budget} if is_on else {}
    study = labloop.create(space=task.space, objectives={"y": "minimize"}, seed=seed, **settings)
    losses, costs = [task.worst], [0.0]
    while sum(costs) < budget:
        trial = study.ask(remaining=None if is_on else max(round(MEAN_COSTS * (1 - sum(costs) / budget)), 1))
        curve, seconds = task.train(trial.config)
        study.tell(trial, {"y": curve[-1], "time": seconds})
        losses.append(curve[-1])
        costs.append(seconds)
    paid = np.searchsorted(np.cumsum(costs), np.linspace(0, budget, READINGS + 1)[1:], "right")
    return np.minimum.accumulate(losses)[paid - 1]


def gain(measure: str, name: str, seeds: int) -> float:
    """The budget needed without the feature over that needed with it, by the race's rule."""
    search = by_epochs if measure == "epochs" else by_seconds
    regrets: dict[bool, list[Array]] = {True: [], False: []}
    for seed in range(seeds):
        task = slow_starters(name, np.random.default_rng(seed)) if name in SHAPES else lcbench(name)
        for is_on, runs in regrets.items():
            runs.append(np.log(np.maximum(search(task, seed, is_on) - task.best, task.tolerance)))
    return float(speedup(*(np.exp(np.mean(runs, axis=0)) for runs in regrets.values())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["epochs", "seconds"])
    parser.add_argument("tasks", choices=["development", "test", "raced", "slow-starters"])
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    raced = [key.split("/")[1] for key in json.loads((DATA / "yahpo/index.json").read_text()) if "lcbench" in key]
    names = {"raced": raced, "slow-starters": list(SHAPES)}.get(args.tasks)
    names = names or tuning.tasks("lcbench", args.tasks == "test")
    with ProcessPoolExecutor() as pool:
        gains = list(pool.map(gain, [args.measure] * len(names), names, [args.seeds] * len(names)))
    print(*(f"{name} {value:.2f}x" for name, value in zip(names, gains, strict=True)), sep="\n")
    print(f"geometric mean {statistics.geometric_mean(gains):.2f}x")


if __name__ == "__main__":
    main()
