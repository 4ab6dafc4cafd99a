"""Earlier campaigns for a case: on a real sibling of its task, or on a distorted copy of it."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from problem import active

from landscape import Array, Case, Config, Landscape
from tuning import Training

Generator = np.random.Generator
# The losses at points of the unit cube.
Task = Callable[[Array], Array]
Results = list[tuple[Config, dict[str, float]]]

# Laboratory data that was measured for several substrates or plates. The group is the particular one.
SIBLINGS = re.compile(r"(screens/coupling|screens/arylation|tables/oer)-(\d+)")
# A distorted copy is shifted by this share of each range, and has this much else in it.
SHIFTS = (0.03, 0.2)
ADMIXTURES = (0.1, 1.0)
SIZES = (16, 40, 40, 40, 100)


def as_task(landscape: Landscape) -> Task:
    return lambda units: landscape.losses(landscape.rows(units))


def sibling(case: Case, cases: list[Case], rng: Generator) -> Landscape | None:
    """The same space with another data set, substrate or plate, if the set has one."""
    own, match = case.landscape.losses, SIBLINGS.match(case.name)
    others: list[Task] = []
    for other in cases:
        losses, its_match = other.landscape.losses, SIBLINGS.match(other.name)
        if isinstance(own, Training) and isinstance(losses, Training):
            if losses.scenario == own.scenario and losses.task != own.task:
                others.append(replace(own, task=losses.task))
        elif match and its_match and match[1] == its_match[1] and match[2] != its_match[2]:
            others.append(losses)
    return replace(case.landscape, losses=others[rng.integers(len(others))]) if others else None


def unrelated(dimensions: int, rng: Generator) -> Task:
    """A smooth random function with a deviation of about one."""
    waves = 32
    frequencies = rng.normal(size=(dimensions, waves)) / (0.25 * np.sqrt(dimensions))
    phases = rng.uniform(0, 2 * np.pi, waves)
    return lambda units: np.sqrt(2 / waves) * np.cos(units @ frequencies + phases).sum(axis=1)


def distorted(landscape: Landscape, rng: Generator) -> Task:
    is_range = [spec["kind"] == "range" for spec in landscape.space.values()]
    shift = rng.uniform(*SHIFTS) * rng.normal(size=len(is_range)) * is_range
    admixture, other = rng.uniform(*ADMIXTURES), unrelated(len(is_range), rng)

    def losses(units: Array) -> Array:
        shifted = as_task(landscape)(np.clip(units + shift, 0, 1))
        return np.asarray(shifted + admixture * np.nanstd(shifted) * other(units))

    return losses


def results(case: Case, task: Task, is_reversed: bool, rng: Generator) -> Results:
    """Half at random, and half the best of five times as many, as a campaign leaves."""
    half, space = int(rng.choice(SIZES)) // 2, case.landscape.space
    units = rng.random((6 * half, len(space)))
    losses = task(units) * (-1 if is_reversed else 1)
    losses += case.noise * 3 * np.nanstd(losses) * rng.normal(size=len(losses))
    kept = [*range(half), *(half + np.argsort(losses[half:])[:half])]

    def config(row: Array) -> Config:
        cells = zip(space.items(), row, strict=True)
        settings = {name: spec["values"][int(at)] if "values" in spec else at for (name, spec), at in cells}
        return dict(active(space, settings))

    rows = case.landscape.rows(units)
    return [(config(rows[at]), {} if np.isnan(losses[at]) else {"loss": float(losses[at])}) for at in kept]
