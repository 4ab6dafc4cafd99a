"""The development set, on which the engine is tuned, and the test set, on which it never is."""

from functools import cache
from pathlib import Path

import joblib
import numpy as np

import laboratories
import synthetic
import tuning
from landscape import Array, Case

# Interpolating the tables and finding the optima takes minutes. Delete this folder after changing a case.
stored = joblib.Memory(Path(__file__).parents[2] / "target/development", verbose=0).cache


@stored  # type: ignore[untyped-decorator]
def real_cases(is_test: bool) -> list[Case]:
    rng = np.random.default_rng(int(is_test))
    measured = laboratories.test(rng) if is_test else laboratories.development(rng)
    cases = [*measured, *tuning.cases(is_test, rng)]
    # Where a box holds nothing but a plateau, there is nothing to find.
    return [case for case in cases if case.span > 10 * case.landscape.least_tolerance]


@cache
def development() -> list[Case]:
    return [*real_cases(is_test=False), *synthetic.cases(np.random.default_rng(0))]


@cache
def cases_of(is_test: bool) -> list[Case]:
    return list(real_cases(is_test=True)) if is_test else development()


@cache
@stored  # type: ignore[untyped-decorator]
def optima(is_test: bool) -> dict[str, Array]:
    """By the name of the case, in the unit cube."""
    return {case.name: case.landscape.search()[0] for case in cases_of(is_test)}
