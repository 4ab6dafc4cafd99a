"""Prints the worth of each ingredient of `auto` on the development set: python ablate.py GAMES.

Two games share a seed, and each has the ingredients that the other lacks. So every game tells of every ingredient, and
a figure is its mean worth with a random half of the others.
"""

import sys

import numpy as np

from learn import drawn_cases
from measure import area
from play import Game, Tuning, play
from sets import development

# A log variance, and a handicap, that switch a thing off.
OFF = -14.0
NEVER = 1e3
WITHOUT: dict[str, Tuning] = {
    "start": {"start_points": 7, "start_width": 1, "start_push": 0},
    "trend": {"slopes": OFF, "curvatures": OFF, "bowl": 0, "bowl_variance": OFF},
    "amounts": {"start_lean": 0, "lean": 0, "wide_lean": 0, "lean_variance": OFF, "bend": 0},
    "warps": {f"{warp}_handicap": NEVER for warp in ("soft_tail", "hard_tail", "plateau", "sigmoid")},
    "boldness": {"early_boldness": 0, "late_boldness": 0, "closing_boldness": 0},
    "edges": {"edge_cost": 0, "edge_by_decline": 0, "edge_by_crowding": 0, "edge_by_middle": 0},
    "wide": {"wide_bowl": 0, "wide_edges": 0, "wide_lengthscale": 0},
}


def tuning(signs: list[int]) -> Tuning:
    """Without the ingredients whose sign is negative."""
    lacking = [constants for constants, sign in zip(WITHOUT.values(), signs, strict=True) if sign < 0]
    return {name: value for constants in lacking for name, value in constants.items()}


def main() -> None:
    rng = np.random.default_rng()
    cases = drawn_cases(int(sys.argv[1]) // 2, rng)
    seeds = rng.integers(2**31, size=len(cases)).tolist()
    signs = rng.choice([-1, 1], (len(cases), len(WITHOUT)))
    pairs = zip(cases, seeds, signs, strict=True)
    games = [Game(case, seed, tuning(side * row)) for case, seed, row in pairs for side in (1, -1)]
    first, second = np.reshape([area(curve) for curve in play(games)], (-1, 2)).T
    is_real = np.array([development()[case].group != "synthetic" for case in cases])
    for label, rows in {"all": np.full(len(cases), True), "real": is_real, "made-up": ~is_real}.items():
        savings = (second - first)[rows]
        worths = np.exp(np.linalg.lstsq(signs[rows], savings)[0])
        cells = ", ".join(f"{name} {worth:.3f}" for name, worth in zip(WITHOUT, worths, strict=True))
        print(f"{label}, ± {savings.std() / np.sqrt(len(savings)):.3f}: {cells}")


if __name__ == "__main__":
    main()
