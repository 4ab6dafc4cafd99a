"""Families of made-up losses on the unit cube. Each draw is a new function, so there is none to tune to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from problem import choice, cube
from scipy.special import expit

from landscape import SOLVED, Array, Case, Landscape

Generator = np.random.Generator
Loss = Callable[[Array], Any]
DRAWS = 10


def offsets(rng: Generator, d: int, mixed: float) -> Loss:
    """The offsets from a random centre, along random directions as far as they are `mixed`."""
    centre = rng.uniform(0.08, 0.92, d)
    turn = np.eye(d) + mixed * rng.normal(size=(d, d)) / np.sqrt(d)
    return lambda x: (x - centre) @ turn


def peak(rng: Generator, d: int) -> Loss:
    """A product of skewed bells, some with heavy tails, some of which peak at or beyond an edge."""
    centre = rng.uniform(-0.05, 1.05, d)
    below, above = rng.uniform(0.15, 0.6, (2, d))
    coupling = rng.uniform(-0.5, 0.5)
    is_heavy = rng.random() < 0.5

    def loss(x: Array) -> Any:
        gap = x[:, :d] - centre
        gap[:, 0] += coupling * gap[:, 1]
        z = gap / np.where(gap < 0, below, above)
        return -np.prod(1 / (1 + z * z) if is_heavy else np.exp(-0.5 * z * z), axis=1)

    return loss


def clogging(rng: Generator, d: int) -> Loss:
    inner, angle, limit = peak(rng, d), rng.uniform(0, 2 * np.pi), rng.uniform(-0.1, 0.25)
    return lambda x: np.where((x[:, :2] - 0.5) @ [np.cos(angle), np.sin(angle)] < limit, inner(x), np.nan)


def basins(rng: Generator, d: int) -> Loss:
    depths = np.array([1.0, 0.8, 0.65, 0.5])
    centres = rng.uniform(0.05, 0.95, (len(depths), d))
    widths = np.sqrt(d) * rng.uniform(0.06, 0.17, centres.shape)
    return lambda x: -np.exp(-0.5 * (((x[:, None] - centres) / widths) ** 2).sum(axis=2)) @ depths


def path(length: float, is_rough: bool = False) -> Callable[[Generator, int], Loss]:
    """Draws from a GP. Heavy-tailed frequencies make them rough."""
    waves = 72

    def draw(rng: Generator, d: int) -> Loss:
        stretch = np.sqrt(3 / rng.chisquare(3, waves)) if is_rough else 1
        frequencies = stretch * rng.normal(size=(d, waves)) / (length * rng.uniform(0.6, 1.6, (d, 1)))
        phases = rng.uniform(0, 2 * np.pi, waves)
        return lambda x: np.cos(x @ frequencies + phases).sum(axis=1)

    return draw


def ellipsoid(rng: Generator, d: int) -> Loss:
    z = offsets(rng, d, 0.6)
    return lambda x: z(x) ** 2 @ np.geomspace(1, 100, d)


def valley(rng: Generator, d: int) -> Loss:
    z = offsets(rng, d, 0)

    def loss(x: Array) -> Any:
        first, second = z(x)[:, :-1], z(x)[:, 1:]
        return (200 * (second - first - 2 * first**2) ** 2 + 9 * first**2).sum(axis=1)

    return loss


def ripples(rng: Generator, d: int) -> Loss:
    z, frequency = offsets(rng, d, 0.4), rng.uniform(20, 60)
    return lambda x: (5 * z(x) ** 2 + 0.1 * (1 - np.cos(frequency * z(x)))).sum(axis=1)


def wells(rng: Generator, d: int) -> Loss:
    """Two wells along each axis, one a little deeper."""
    middle, tilt = rng.uniform(0.42, 0.58, d), rng.uniform(-0.3, 0.3, d)

    def loss(x: Array) -> Any:
        z = 3.6 * (x - middle)
        return ((z * z - 1) ** 2 + tilt * z).sum(axis=1)

    return loss


def cusp(rng: Generator, d: int) -> Loss:
    z, weights = offsets(rng, d, 0.5), rng.uniform(0.3, 3, d)
    return lambda x: ((weights * z(x)) ** 2).sum(axis=1) ** 0.35


def corner(rng: Generator, d: int) -> Loss:
    """Most parameters are best at one end."""
    inner, rates = peak(rng, 2), rng.uniform(-3, 3, d - 2)
    return lambda x: inner(x) * expit(1 - rates * (x[:, 2:] - 0.5)).prod(axis=1)


def cliff(rng: Generator, d: int) -> Loss:
    """An error rate: chance level on a plateau, a cliff where training diverges, and a shallow bowl."""
    z, edge = offsets(rng, d, 0.3), rng.uniform(0.1, 0.35)

    def loss(x: Array) -> Any:
        bowl = z(x) ** 2 @ np.geomspace(12, 0.03, d)
        return np.where(z(x)[:, 0] > edge, 0.6, 0.04 + 0.56 * np.tanh(0.12 * bowl + 0.25 * bowl**2))

    return loss


def kinetics(rng: Generator, d: int) -> Loss:
    """The yield of B in A → B → C. The first axis is heat, and the others act as time and amounts do.
    A last column, if there is one, picks a catalyst with rates of its own."""
    ratios = np.exp(rng.uniform(np.log(2), np.log(20), d - 1))
    orders = rng.uniform(0.2, 1.2, (d - 1, 2)) * (rng.random((d - 1, 2)) < [0.9, 0.6])
    heats = rng.uniform(2, 6) * np.array([1, rng.uniform(1, 2)])
    rates = np.array([rng.uniform(-1.5, 0.5), rng.uniform(-4, -1)]) + rng.normal(0, 0.8, (8, 2))

    def loss(x: Array) -> Any:
        amounts = np.log(2 * (1 + (ratios - 1) * x[:, 1:d]) / (1 + ratios))
        catalyst = x[:, d].astype(int) if x.shape[1] > d else 0
        forming, decaying = np.exp(rates[catalyst] + heats * (x[:, :1] - 0.5) + amounts @ orders).T
        return forming * (np.exp(-forming) - np.exp(-decaying)) / (forming - decaying)

    return loss


def per_level(rng: Generator, d: int) -> Loss:
    """Each level has its own height, and its own optimum near a common one."""
    spread = rng.uniform(0.1, 0.45)
    centres = rng.uniform(0.2, 0.8, d) + rng.uniform(-spread, spread, (8, d))
    heights = rng.uniform(0.3, 1, len(centres))

    def loss(x: Array) -> Any:
        level = x[:, d].astype(int)
        return -heights[level] * np.exp(-((x[:, :d] - centres[level]) ** 2).sum(axis=1) / 0.15)

    return loss


def table(counts: tuple[int, ...]) -> Callable[[Generator, int], Loss]:
    """Yields from main effects, pairwise effects and the scatter of single measurements."""

    def draw(rng: Generator, _: int) -> Loss:
        def effect(*axes: int) -> Array:
            return rng.normal(size=[count if axis in axes else 1 for axis, count in enumerate(counts)])

        sizes = rng.uniform(0.3, 1.5, len(counts))
        logits = rng.uniform(-3, -0.5) + 0.25 * rng.normal(size=counts)
        for axis, size in enumerate(sizes):
            logits += size * effect(axis)
        for first, second in combinations(range(len(counts)), 2):
            logits += 0.45 * sizes[first] * sizes[second] * effect(first, second)
        return lambda x: -expit(0.8 * logits[tuple(x.astype(int).T)])

    return draw


@dataclass(frozen=True)
class Family:
    draw: Callable[[Generator, int], Loss]
    ranges: int
    budget: int
    choices: tuple[int, ...] = ()  # how many levels each has
    workers: int = 1
    noise: float = 0.0
    failure_rate: float = 0.0
    solved: float = SOLVED  # less where losses span orders of magnitude


FAMILIES = {
    "peak": Family(peak, 5, 40),
    "peak-noisy-parallel": Family(peak, 5, 54, workers=6, noise=0.03),
    "peak-random-failures": Family(peak, 4, 40, failure_rate=0.2),
    "peak-clogging": Family(clogging, 4, 45),
    "basins-3": Family(basins, 3, 40),
    "basins-6": Family(basins, 6, 70),
    "basins-noisy-parallel": Family(basins, 4, 60, workers=4, noise=0.03),
    "smooth-path-2": Family(path(0.18), 2, 30),
    "smooth-path-5": Family(path(0.4), 5, 60),
    "rough-path-noisy": Family(path(0.35, is_rough=True), 3, 50, workers=3, noise=0.025),
    "ellipsoid": Family(ellipsoid, 8, 60, solved=2e-4),
    "valley": Family(valley, 4, 50, solved=2e-4),
    "valley-long": Family(valley, 9, 100, solved=1e-4),
    "ripples-long": Family(ripples, 10, 100),
    "cusp-long": Family(cusp, 12, 100),
    "rough-path-long": Family(path(0.5, is_rough=True), 8, 100),
    "ripples": Family(ripples, 6, 60),
    "wells": Family(wells, 4, 50),
    "cusp": Family(cusp, 6, 60),
    "corner": Family(corner, 6, 30),
    "inert-3-of-14": Family(lambda rng, _: peak(rng, 3), 14, 50),
    "cliff": Family(cliff, 6, 25, noise=0.005),
    "kinetics": Family(kinetics, 4, 28, noise=0.02),
    "kinetics-catalysts": Family(kinetics, 3, 40, choices=(7,), workers=4, noise=0.02),
    "choice-moves-optimum": Family(per_level, 3, 50, choices=(5,)),
    "catalysts-noisy-parallel": Family(per_level, 2, 48, choices=(8,), workers=4, noise=0.02),
    "table": Family(table((10, 4, 4, 3, 3)), 0, 40, choices=(10, 4, 4, 3, 3)),
    "table-parallel": Family(table((6, 8, 6, 4)), 0, 48, choices=(6, 8, 6, 4), workers=4),
}


def shifted(loss: Loss, lower: float, ranges: int) -> Loss:
    return lambda x: loss(x - lower * (np.arange(x.shape[1]) < ranges))


def cases(rng: Generator) -> Iterator[Case]:
    for name, family in FAMILIES.items():
        choices = {f"choice{axis}": choice(list(range(count))) for axis, count in enumerate(family.choices)}
        for draw in range(DRAWS):
            # Half the ranges start above zero, so that a prior which trusts such ranges pays where it is wrong.
            lower = draw % 2 / 2
            losses = shifted(family.draw(rng, family.ranges), lower, family.ranges)
            landscape = Landscape(cube(family.ranges, lower, lower + 1) | choices, losses)
            optimum, span = landscape.landmarks()
            yield Case(
                f"synthetic/{name}-{draw}",
                landscape,
                optimum,
                span,
                family.budget,
                family.workers,
                family.noise,
                family.failure_rate,
                family.solved,
            )
