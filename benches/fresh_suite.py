"""Problems that the engine was never tuned on, as a suite for the race harness (see docs/benchmarks.md).

They were written after tuning had ended. Whoever tunes on them has to write a new set.
"""

import csv
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from problem import Problem, choice, cube, integer, real, vector
from scipy.optimize import differential_evolution
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR

Config = dict[str, Any]
Function = Callable[[Any], Any]
LOSS = {"y": "minimize"}


def least(function: Function, dimensions: int) -> float:
    runs = (differential_evolution(function, [(0, 1)] * dimensions, rng=seed, maxiter=80) for seed in range(2))
    return float(min(run.fun for run in runs))


def textbook(function: Function, d: int, ends: tuple[float, float], best: float, budget: int, tolerance: float) -> Any:
    """Each seed mirrors some axes and stretches the domain, which moves the optimum within the cube."""

    def make(seed: int) -> Any:
        rng, width = np.random.default_rng([seed, 11]), ends[1] - ends[0]
        low, high = ends[0] - width * rng.uniform(0, 0.3, d), ends[1] + width * rng.uniform(0, 0.3, d)
        flip = rng.random(d) < 0.5

        def evaluate(config: Config) -> dict[str, float]:
            return {"y": float(function(low + (high - low) * np.abs(flip - vector(config))))}

        return Problem(cube(d), LOSS, evaluate, budget, best, 1e6, tolerance)

    return make


def levy(x: Any) -> Any:
    w = 1 + (x - 1) / 4
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    return np.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def camel(x: Any) -> Any:
    return (4 - 2.1 * x[0] ** 2 + x[0] ** 4 / 3) * x[0] ** 2 + x[0] * x[1] + 4 * (x[1] ** 2 - 1) * x[1] ** 2


def dixon_price(x: Any) -> Any:
    return (x[0] - 1) ** 2 + np.sum(np.arange(2, len(x) + 1) * (2 * x[1:] ** 2 - x[:-1]) ** 2)


def shekel(x: Any) -> Any:
    centres = np.array([[4, 4, 4], [1, 1, 1], [8, 8, 8], [6, 6, 6], [3, 7, 3]])
    return -np.sum(1 / (np.sum((x - centres) ** 2, axis=1) + [1, 2, 2, 4, 4]))


def reactor(levels: int, workers: int, noise: float, budget: int) -> Any:
    """A → B → C with Arrhenius rates. Each catalyst has its own activity, selectivity and decay."""

    def make(seed: int) -> Any:
        rng = np.random.default_rng([seed, 12])
        activity, side, stable = rng.normal(0, 0.8, levels), rng.normal(-2.2, 0.7, levels), rng.uniform(70, 130, levels)
        barriers = rng.uniform(5000, 8000), rng.uniform(7000, 11000)

        def product(u: Any, level: int) -> float:
            celsius, minutes, loading, excess = 30 + 110 * u[0], 0.5 + 19.5 * u[1], 0.5 + 4.5 * u[2], 1 + 3 * u[3]
            cold, alive = 1 / (celsius + 273) - 1 / 358, 1 / (1 + np.exp((celsius - stable[level]) / 8))
            forming = 0.1 * np.exp(activity[level] - barriers[0] * cold) * loading * alive * excess**0.5
            losing = 0.2 * np.exp(side[level] - barriers[1] * cold) * excess * (1 + 0.2 * loading**2)
            return float(100 * forming / (losing - forming) * (np.exp(-forming * minutes) - np.exp(-losing * minutes)))

        def best_of(level: int) -> float:
            return -least(lambda u: -product(u, level), 4)

        names = [f"catalyst{level}" for level in range(levels)]
        space = cube(4) | ({"catalyst": choice(names)} if levels > 1 else {})

        def evaluate(config: Config) -> dict[str, float]:
            level = names.index(config.get("catalyst", names[0]))
            return {"yield": product([config[f"x{axis + 1}"] for axis in range(4)], level)}

        best = max(map(best_of, range(levels)))
        goal = {"yield": "maximize"}
        return Problem(space, goal, evaluate, budget, best, 100, 0.5, noise={"yield": noise}, workers=workers)

    return make


def rows(name: str) -> list[list[str]]:
    with open(os.path.join(os.environ["REACTION_DATA"], name), newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@cache
def emulator(name: str, skip: int, level: int | None, inputs: tuple[int, ...], output: int) -> Any:
    """Kernel regression through measured reactions, so that any setting has a value."""
    table = rows(name)[skip:]
    names = sorted({row[level] for row in table}) if level is not None else ["only"]
    x = np.array([[float(row[column]) for column in inputs] for row in table])
    x, y = (x - x.min(0)) / np.ptp(x, axis=0), np.array([float(row[output]) for row in table])
    hot = np.array([[level is None or row[level] == each for each in names] for row in table]) * 0.5
    known = np.hstack([x, hot])
    weights = KernelRidge(kernel="rbf", gamma=1.5, alpha=0.02).fit(known, 100 * y / y.max()).dual_coef_

    def value(u: Any, index: int) -> float:
        return float(weights @ np.exp(-1.5 * ((known - np.r_[u, 0.5 * np.eye(len(names))[index]]) ** 2).sum(1)))

    def best_of(index: int) -> float:
        return -least(lambda u: -value(u, index), len(inputs))

    def evaluate(config: Config) -> dict[str, float]:
        u = [config[f"x{axis + 1}"] for axis in range(len(inputs))]
        return {"yield": value(u, names.index(config.get("catalyst", "only")))}

    space = cube(len(inputs)) | ({"catalyst": choice(names)} if level is not None else {})
    best = max(map(best_of, range(len(names))))
    return Problem(space, {"yield": "maximize"}, evaluate, 30, best, 100, 0.3, noise={"yield": 1})


def screen(seed: int) -> Any:
    """Ligand, base and solvent for one pair of substrates of the Suzuki table, a different pair for each seed."""
    table = rows("perera_suzuki_edbo.csv")[1:]
    pairs = sorted({(row[1], row[2]) for row in table})
    measured = {tuple(row[3:6]): float(row[6]) for row in table if (row[1], row[2]) == pairs[seed % len(pairs)]}
    space = {f"factor{axis}": choice(sorted({key[axis] for key in measured})) for axis in range(3)}

    def evaluate(config: Config) -> dict[str, float]:
        return {"yield": measured[tuple(config[name] for name in space)]}

    return Problem(space, {"yield": "maximize"}, evaluate, 30, max(measured.values()), 100, 1)


def tuning(loader: Any, model: Any, space: Config, scoring: str, bound: float, tolerance: float) -> Any:
    """`bound` is a round number a little better than any setting is expected to reach."""
    features, target = loader(return_X_y=True)
    features, target = scale(features), scale(target) if scoring == "r2" else target

    def evaluate(config: Config) -> dict[str, float]:
        return {"y": float(1 - cross_val_score(model(**config), features, target, cv=3, scoring=scoring).mean())}

    return lambda _: Problem(space, LOSS, evaluate, 25, bound, 1, tolerance)


def spring(_: int) -> Any:
    """The lightest coil spring within limits on deflection, stress and surge."""

    def evaluate(config: Config) -> dict[str, float]:
        wire, coil, turns = config["wire"], config["coil"], config["turns"]
        shear = (4 * coil**2 - wire * coil) / (12566 * (coil - wire) * wire**3) + 1 / (5108 * wire**2)
        limits = {"give": 71785 * wire**4 / (coil**3 * turns), "shear": shear}
        return {"y": (turns + 2) * coil * wire**2, "surge": coil**2 * turns / (140.45 * wire)} | limits

    space = {"wire": real(0.05, 0.2), "coil": real(0.25, 1.3), "turns": real(2, 15)}
    limits = [{"metric": name, "upper": 1} for name in ("give", "shear", "surge")]
    return Problem(space, LOSS, evaluate, 35, 0.012665, 0.2, 1e-4, constraints=limits)


def piston(_: int) -> Any:
    """The shortest cycle of a piston. Every parameter is best at an end of its range."""
    low, high = np.array([30, 0.005, 0.002, 1000, 9e4, 290, 340]), np.array([60, 0.02, 0.01, 5000, 11e4, 296, 360])

    def cycle(u: Any) -> Any:
        mass, area, start, stiffness, pressure, ambient, filling = low + (high - low) * u
        force, gas = pressure * area + 19.62 * mass - stiffness * start / area, pressure * start * ambient / filling
        volume = area / (2 * stiffness) * (np.sqrt(force**2 + 4 * stiffness * gas) - force)
        return 2 * np.pi * np.sqrt(mass / (stiffness + area**2 * gas / volume**2))

    return Problem(cube(7), LOSS, lambda config: {"y": float(cycle(vector(config)))}, 25, least(cycle, 7), 1, 1e-3)


KERNEL = {"C": real(1e-2, 1e4, log=True), "gamma": real(1e-5, 10, log=True)}
BOOSTING = {
    "learning_rate": real(1e-3, 1, log=True),
    "max_depth": integer(1, 8),
    "min_samples_leaf": integer(1, 60),
    "subsample": real(0.2, 1),
}


def boosting(**config: Any) -> Any:
    return GradientBoostingRegressor(n_estimators=20, random_state=0, **config)


PROBLEMS = {
    "functions/levy5": textbook(levy, 5, (-8, 8), 0, 50, 0.02),
    "functions/camel2": textbook(camel, 2, (-2, 2), -1.031628, 30, 0.003),
    "functions/dixon-price6": textbook(dixon_price, 6, (-4, 4), 0, 50, 0.1),
    "functions/shekel3": textbook(shekel, 3, (0, 10), -1.184025, 40, 0.01),
    "reactors/4-noisy": reactor(1, 4, 1.5, 36),
    "reactors/8-noisy": reactor(1, 8, 3, 48),
    "reactors/catalysts": reactor(5, 4, 1.5, 44),
    "measured/reizman": lambda _: emulator("reizman_suzuki_case_1.csv", 2, 1, (2, 3, 4), 5),
    "measured/fullerenes": lambda _: emulator("olympus_fullerenes.csv", 0, None, (0, 1, 2), 3),
    "measured/screens": screen,
    "tuning/svc": tuning(load_breast_cancer, SVC, KERNEL, "accuracy", 0.015, 0.002),
    "tuning/svc-wine": tuning(load_wine, SVC, KERNEL | {"kernel": choice(["rbf", "sigmoid"])}, "accuracy", 0, 0.004),
    "tuning/svr": tuning(load_diabetes, SVR, KERNEL | {"C": real(1e-2, 100, log=True)}, "r2", 0.49, 0.002),
    "tuning/boosting": tuning(load_diabetes, boosting, BOOSTING, "r2", 0.5, 0.002),
    "design/spring": spring,
    "design/piston": piston,
}
