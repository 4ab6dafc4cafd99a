"""Prints the speed-up of `auto` over rivals on the development set: python compare.py SEEDS RIVAL…

A rival is a strategy, or constants as JSON.
"""

import json
import sys
from typing import Any

import numpy as np

from landscape import Array
from measure import SHARES, area, speedup
from play import Game, play
from sets import development


def curves(rival: str, seeds: int) -> list[Array]:
    """The mean log regrets of each case."""
    tuning: Any = json.loads(rival) if rival.startswith("{") else {}
    strategy = "auto" if tuning else rival
    count = len(development())
    played = play([Game(game // seeds, game, tuning, strategy) for game in range(count * seeds)])
    return [np.mean(played[case * seeds :][:seeds], axis=0) for case in range(count)]


def main() -> None:
    seeds = int(sys.argv[1])
    groups = {group: [at for at, case in enumerate(development()) if case.group == group] for group in SHARES}
    own = curves("auto", seeds)
    for rival in sys.argv[2:]:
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
