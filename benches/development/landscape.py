"""A loss over a space, and how it becomes a problem for the race harness."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from problem import Problem, position, setting

Array = NDArray[np.float64]
Config = dict[str, Any]
Space = dict[str, dict[str, Any]]

# As in the race: regret below this share of the span counts as solved.
SOLVED = 1 / 200
# The span reaches from the best loss to this quantile of random points.
POOR = 0.98
# A box leaves a range whole if its first step is more than this share of it.
COARSE_STEP = 0.2


@dataclass(frozen=True)
class Landscape:
    """`losses` takes a row for each point, of numbers and of the indices of levels. A failure is NaN."""

    space: Space
    losses: Callable[[Array], Array]
    least_tolerance: float = 0.0

    def row(self, config: Config) -> Array:
        def cell(name: str, spec: dict[str, Any]) -> float:
            if spec["kind"] == "choice":
                return float(spec["values"].index(config[name]))
            return float(config.get(name, spec["lower"]))

        return np.array([[cell(name, spec) for name, spec in self.space.items()]])

    def rows(self, units: Array) -> Array:
        """The rows at points of the unit cube."""

        def column(spec: dict[str, Any], unit: Array) -> Any:
            if spec["kind"] == "choice":
                return np.minimum(np.floor(unit * len(spec["values"])), len(spec["values"]) - 1)
            low, high = spec["lower"], spec["upper"]
            values = low * (high / low) ** unit if spec.get("log_scale") else low + unit * (high - low)
            return np.round(values) if spec.get("type") == "int" else values

        return np.column_stack([column(spec, unit) for spec, unit in zip(self.space.values(), units.T, strict=True)])

    def landmarks(self) -> tuple[float, float]:
        """The least loss, and the span."""
        _, least, poor = self.search()
        return least, poor - least

    def search(self) -> tuple[Array, float, float]:
        """The best point that a random search with shrinking steps finds, its loss, and a poor loss."""
        rng = np.random.default_rng(0)
        units = rng.random((1000, len(self.space)))
        losses = self.losses(self.rows(units))
        poor = np.nanquantile(losses, POOR)
        for step in np.geomspace(0.6, 0.004, 24):
            leaders = np.argsort(losses)[: 4 + int(40 * step)]
            parents = units[rng.choice(leaders, 160)]
            is_moved = rng.random(parents.shape) < rng.uniform(0.2, 1, (len(parents), 1))
            children = np.clip(parents + is_moved * step * rng.normal(size=parents.shape), 0, 1)
            units = np.vstack([units[leaders], children])
            losses = np.append(losses[leaders], self.losses(self.rows(children)))
        return units[np.nanargmin(losses)], float(np.nanmin(losses)), float(poor)

    def boxed(self, rng: np.random.Generator) -> "Landscape":
        """Keeps a random half or more of each range, which moves optima to its ends and away from them."""

        def narrowed(spec: dict[str, Any]) -> dict[str, Any]:
            has_few_values = spec.get("type") == "int" and position(spec, spec["lower"] + 1) > COARSE_STEP
            if spec["kind"] == "choice" or has_few_values:
                return spec
            width = rng.uniform(0.5, 1)
            start = rng.uniform(0, 1 - width)
            return spec | {"lower": setting(spec, start), "upper": setting(spec, start + width)}

        return replace(self, space={name: narrowed(spec) for name, spec in self.space.items()})


@dataclass(frozen=True)
class Case:
    """A landscape, and the conditions under which it is searched."""

    name: str
    landscape: Landscape
    optimum: float
    span: float
    budget: int
    workers: int
    noise: float  # as a share of the span
    failure_rate: float = 0.0
    solved: float = SOLVED

    @property
    def group(self) -> str:
        return self.name.split("/")[0]

    def problem(self, seed: int) -> Any:
        rng = np.random.default_rng([seed, 5])

        def evaluate(config: Config) -> dict[str, float] | None:
            loss = float(self.landscape.losses(self.landscape.row(config))[0])
            return None if np.isnan(loss) or rng.random() < self.failure_rate else {"loss": loss}

        tolerance = max(self.solved * self.span, self.landscape.least_tolerance)
        return Problem(
            self.landscape.space,
            {"loss": "minimize"},
            evaluate,
            self.budget,
            self.optimum,
            self.span,
            tolerance,
            noise={"loss": self.noise * self.span},
            workers=self.workers,
        )


def staged(name: str, landscape: Landscape, rng: np.random.Generator, noises: tuple[float, ...]) -> Case:
    """Draws a budget, a number of workers and one of the `noises`."""
    budget = int(np.clip(rng.uniform(0.75, 1.3) * (16 + 4 * len(landscape.space)), 20, 50))
    workers = int(rng.choice([1, 4, 8], p=[0.55, 0.35, 0.1]))
    return Case(name, landscape, *landscape.landmarks(), budget, workers, float(rng.choice(noises)))
