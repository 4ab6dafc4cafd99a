"""A function of 200 parameters, of which ten matter, as a suite for the race harness (see docs/benchmarks.md)."""

from typing import Any

import numpy as np
from problem import Problem, cube, vector


def ten_of_200(seed: int) -> Any:
    rng = np.random.default_rng(seed)
    active, centre = rng.choice(200, 10, replace=False), rng.uniform(0.1, 0.9, 10)

    def evaluate(config: dict[str, Any]) -> dict[str, float]:
        offset = vector(config)[active] - centre
        return {"y": float(np.sum(np.geomspace(1, 10, 10) * (offset**2 + 0.05 * np.sin(6 * offset) ** 2)))}

    return Problem(cube(200), {"y": "minimize"}, evaluate, budget=100, optimum=0, worst_regret=100, tolerance=0.01)


PROBLEMS = {"ten-of-200": ten_of_200}
