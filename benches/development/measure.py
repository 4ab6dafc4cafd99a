"""What makes one set of campaigns better than another."""

import numpy as np
from race import recent

from landscape import Array

# How much each group of cases counts. The made-up functions keep the engine good at narrow peaks.
SHARES = {"tables": 0.26, "screens": 0.08, "networks": 0.12, "boosting": 0.12, "synthetic": 0.42}
# The shares of the budget at which curves of different lengths are compared.
MARKS = np.linspace(0, 1, 61)[1:]
# Nobody judges a campaign by this first share of its budget.
OPENING = 0.2


def area(curve: Array) -> float:
    """A weighted mean of the log regret. A tenth less is worth about a tenth of the experiments."""
    counts = np.arange(1, len(curve) + 1)
    return float(np.average(curve, weights=(counts >= OPENING * len(curve)) / np.sqrt(counts)))


def pooled(curves: list[Array]) -> Array:
    """The mean log regret at each of the marks."""
    stretched = [np.interp(MARKS * len(curve), np.arange(1, len(curve) + 1), curve) for curve in curves]
    return np.asarray(np.mean(stretched, axis=0))


def speedup(own: list[Array], other: list[Array]) -> float:
    """The race's measure on pooled curves, without its rounding to whole experiments."""
    levels = [recent(np.exp(pooled(curves))) for curves in (own, other)]
    target = max(level[-1] for level in levels)
    own_need, other_need = (np.interp(-target, -level, MARKS) for level in levels)
    return float(other_need / own_need)


def effects(cases: list[int], features: Array, areas: Array, deviations: Array) -> Array:
    """Each feature's effect on the area within a case, under a normal prior."""
    table = np.column_stack([features, areas])
    for case in set(cases):
        rows = np.equal(cases, case)
        table[rows] -= table[rows].mean(axis=0)
    features, areas = table[:, :-1], table[:, -1]
    precision = features.T @ features / areas.var() + np.diag(deviations**-2.0)
    return np.asarray(np.linalg.solve(precision, features.T @ areas / areas.var()))
