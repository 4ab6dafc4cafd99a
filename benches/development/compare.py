"""Prints the speed-up of `auto` over rivals on the development set: python compare.py SEEDS [RIVAL]…

A rival is a strategy, an ingredient to leave out, or constants as JSON. Without any, it is `gp` and each ingredient.
"""

import json
import sys
from typing import Any

import numpy as np

from landscape import Array
from measure import SHARES, area, speedup
from play import Game, play
from sets import development

# A log variance, and a handicap, that switch a thing off.
OFF = -14.0
NEVER = 1e3
WITHOUT = {
    "start": {"start_points": 7, "start_width": 1, "start_push": 0},
    "trend": {"slopes": OFF, "curvatures": OFF, "bowl": 0, "bowl_variance": OFF},
    "amounts": {"start_lean": 0, "lean": 0, "lean_variance": OFF, "bend": 0},
    "warps": {f"{warp}_handicap": NEVER for warp in ("soft_tail", "hard_tail", "plateau", "sigmoid")},
    "boldness": {"early_boldness": 0, "late_boldness": 0, "closing_boldness": 0},
    "edges": {"edge_cost": 0, "edge_by_decline": 0, "edge_by_crowding": 0, "edge_by_middle": 0},
}


def curves(rival: str, seeds: int) -> list[Array]:
    """The mean log regrets of each case."""
    tuning: Any = json.loads(rival) if rival.startswith("{") else WITHOUT.get(rival, {})
    strategy = "auto" if tuning else rival
    count = len(development())
    played = play([Game(game // seeds, game, tuning, strategy) for game in range(count * seeds)])
    return [np.mean(played[case * seeds :][:seeds], axis=0) for case in range(count)]


def main() -> None:
    seeds = int(sys.argv[1])
    groups = {group: [at for at, case in enumerate(development()) if case.group == group] for group in SHARES}
    own = curves("auto", seeds)
    for rival in sys.argv[2:] or ["gp", *WITHOUT]:
        other = curves(rival, seeds)
        log_gain, variance, cells = 0.0, 0.0, []
        for group, cases in groups.items():
            gain = speedup([own[case] for case in cases], [other[case] for case in cases])
            gaps = [area(other[case]) - area(own[case]) for case in cases]
            log_gain += SHARES[group] * np.log(gain)
            variance += SHARES[group] ** 2 * float(np.var(gaps)) / len(gaps)
            cells.append(f"{group} {gain:.2f}")
        print(f"{rival}: {np.exp(log_gain):.2f} ± {np.sqrt(variance):.2f} ({', '.join(cells)})", flush=True)


if __name__ == "__main__":
    main()
