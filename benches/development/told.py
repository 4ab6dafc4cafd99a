"""Prints the speed-up that each grade of knowledge gives: python told.py development|test SEEDS [GRADE]…

Only real problems are played.
"""

import sys

from knowledge import BELIEFS, RELATED
from landscape import Array
from measure import speedup
from play import Game, play
from sets import cases_of


def curves(grade: str, is_test: bool, seeds: int) -> list[Array]:
    real = [index for index, case in enumerate(cases_of(is_test)) if case.group != "synthetic"]
    return play([Game(case, seed, {}, grade=grade, is_test=is_test) for seed, case in enumerate(seeds * real)])


def main() -> None:
    is_test = {"development": False, "test": True}[sys.argv[1]]
    seeds = int(sys.argv[2])
    ignorant = curves("none", is_test, seeds)
    for grade in sys.argv[3:] or [*BELIEFS, *RELATED]:
        print(f"{grade}: {speedup(curves(grade, is_test, seeds), ignorant):.2f}", flush=True)


if __name__ == "__main__":
    main()
