"""Learns the constants of `auto`: python learn.py GAMES. It prints new values for src/engine/tuning.rs.

One campaign is too noisy to judge by, so each game moves every constant at random, and one regression finds the slope
and the curvature along each. Run it again from the new values for a further step.
"""

import sys

import numpy as np

from landscape import Array
from measure import SHARES, area, effects
from play import Engine, Game, engine_path, play
from sets import development

# How far each constant is moved: far enough to show, and no further than is plausible.
STEPS = {
    "start_points": 0.8,
    "start_width": 0.12,
    "start_push": 0.6,
    "start_lean": 0.3,
    "lengthscale": 0.4,
    "lengthscale_growth": 0.3,
    "choice_stretch": 0.5,
    "shared_spread": 0.25,
    "own_spread": 0.15,
    "signal": 0.9,
    "signal_spread": 0.5,
    "noise": 1.5,
    "noise_spread": 0.7,
    "slopes": 1.3,
    "curvatures": 1.3,
    "trend_spread": 0.5,
    "bowl": 0.35,
    "bowl_variance": 1.3,
    "lean": 0.35,
    "lean_variance": 1.5,
    "bend": 0.15,
    "log_handicap": 2,
    "soft_tail_handicap": 2,
    "hard_tail_handicap": 2,
    "plateau_handicap": 2,
    "sigmoid_handicap": 2,
    "early_boldness": 0.3,
    "late_boldness": 0.3,
    "edge_cost": 0.45,
    "edge_by_decline": 0.2,
    "edge_by_crowding": 1.5,
    "edge_by_middle": 1.0,
    "edge_fade": 0.3,
}
# No move is longer than so many steps, which keeps every deviation positive.
LONGEST_MOVE = 1.8
# What is believed of the area along one constant, in steps, before the games. It keeps noise from moving them all.
SLOPE_DEVIATION = 0.02
CURVATURE = 0.014
CURVATURE_DEVIATION = 0.006


def drawn_cases(count: int, rng: np.random.Generator) -> list[int]:
    """Spread evenly, with each group getting its share."""
    groups = [case.group for case in development()]
    chances = np.cumsum([SHARES[group] / groups.count(group) for group in groups])
    return [int(case) for case in np.searchsorted(chances, chances[-1] * (np.arange(count) + rng.random()) / count)]


def best_move(cases: list[int], moves: Array, areas: Array) -> Array:
    """The least of a parabola along each constant."""
    deviations = np.repeat([SLOPE_DEVIATION, CURVATURE_DEVIATION], len(STEPS))
    unexpected = areas - CURVATURE * (moves**2).sum(axis=1)
    slopes, extra = np.split(effects(cases, np.hstack([moves, moves**2]), unexpected, deviations), 2)
    return np.asarray(np.clip(-slopes / (2 * np.maximum(CURVATURE + extra, CURVATURE)), -LONGEST_MOVE, LONGEST_MOVE))


def main() -> None:
    rng = np.random.default_rng()
    present = Engine(engine_path()).call("tuning")

    def moved(move: Array) -> dict[str, float]:
        return {name: present[name] + step * steps for (name, step), steps in zip(STEPS.items(), move, strict=True)}

    # Opposite moves share a seed, so that its luck cancels.
    pairs = drawn_cases(int(sys.argv[1]) // 2, rng)
    moves = np.clip(rng.normal(size=(len(pairs), len(STEPS))), -LONGEST_MOVE, LONGEST_MOVE)
    moves = np.vstack([moves, -moves])
    cases, seeds = 2 * pairs, 2 * rng.integers(2**31, size=len(pairs)).tolist()
    games = [Game(case, seed, moved(move)) for case, seed, move in zip(cases, seeds, moves, strict=True)]
    areas = np.array([area(curve) for curve in play(games)])
    for name, value in moved(best_move(cases, moves, areas)).items():
        print(f"{name}: {value:.2f},")


if __name__ == "__main__":
    main()
