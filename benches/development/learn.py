"""Learns constants: python learn.py engine|belief|related GAMES. It prints new values for src/engine/tuning.rs.

One campaign is too noisy to judge by, so each game moves every constant at random, and one regression finds the slope
and the curvature along each. Run it again from the new values for a further step.
"""

import sys

import numpy as np

from knowledge import GRADES
from landscape import Array
from measure import SHARES, area, effects
from play import Engine, Game, engine_path, play
from sets import development
from steps import STEPS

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


def best_move(blocks: list[int], moves: Array, areas: Array) -> Array:
    """The least of a parabola along each constant. Games of one block are equally hard."""
    deviations = np.repeat([SLOPE_DEVIATION, CURVATURE_DEVIATION], moves.shape[1])
    unexpected = areas - CURVATURE * (moves**2).sum(axis=1)
    slopes, extra = np.split(effects(blocks, np.hstack([moves, moves**2]), unexpected, deviations), 2)
    return np.asarray(np.clip(-slopes / (2 * np.maximum(CURVATURE + extra, CURVATURE)), -LONGEST_MOVE, LONGEST_MOVE))


def main() -> None:
    topic, count = sys.argv[1], int(sys.argv[2]) // 2
    steps, shares = STEPS[topic], GRADES.get(topic, {"": 1.0})
    rng = np.random.default_rng()
    present = Engine(engine_path()).call("tuning")

    def moved(move: Array) -> dict[str, float]:
        return {name: present[name] + step * length for (name, step), length in zip(steps.items(), move, strict=True)}

    # Opposite moves share a seed, so that its luck cancels.
    cases = 2 * drawn_cases(count, rng)
    seeds = 2 * rng.integers(2**31, size=count).tolist()
    grades = 2 * rng.choice(list(shares), count, p=list(shares.values())).tolist()
    moves = np.clip(rng.normal(size=(count, len(steps))), -LONGEST_MOVE, LONGEST_MOVE)
    moves = np.vstack([moves, -moves])
    drawn = zip(cases, seeds, moves, grades, strict=True)
    games = [Game(case, seed, moved(move), grade=grade) for case, seed, move, grade in drawn]
    areas = np.array([area(curve) for curve in play(games)])
    # The seed draws what is known, and so how hard a game is.
    blocks = seeds if topic in GRADES else cases
    for name, value in moved(best_move(blocks, moves, areas)).items():
        print(f"{name}: {value:.2f},")


if __name__ == "__main__":
    main()
