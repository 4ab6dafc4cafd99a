"""Beliefs of graded quality about where a case's optimum lies, and the opening points that go with them."""

from typing import Any

import numpy as np
from problem import setting

from landscape import Array, Config, Space

Generator = np.random.Generator
Belief = dict[str, Any]

# People have an opinion on most parameters, and sometimes only on which way is better.
COVERED = 0.7
DIRECTIONS = 0.15
# As shares of a range: a believed interval's width, and by how much a wrong one misses.
WIDTHS = (0.2, 0.55)
MISSES = (0.03, 0.3)
FAR_END = 0.3
OPENING_POINTS = 4


def interval(optimum: float, is_right: bool, rng: Generator) -> tuple[float, float]:
    width = rng.uniform(*WIDTHS)
    lower = optimum - width * rng.random()
    if not is_right:
        miss = rng.uniform(*MISSES)
        lower = optimum + miss if rng.random() > optimum else optimum - miss - width
    lower = float(np.clip(lower, 0, 1 - width))
    return lower, lower + width


def levels(values: list[Any], optimum: float, is_right: bool, rng: Generator) -> list[Any]:
    best = min(int(optimum * len(values)), len(values) - 1)
    others = rng.permutation([index for index in range(len(values)) if index != best])
    count = max(1, round(rng.uniform(*WIDTHS) * len(values)))
    return [values[index] for index in ([best, *others] if is_right else others)[:count]]


def graded(space: Space, optimum: Array, reliability: float, rng: Generator) -> Belief:
    """Each entry is right with the chance `reliability`. At zero, each points to the far end."""
    belief: Belief = {}
    for (name, spec), unit in zip(space.items(), optimum, strict=True):
        is_right = rng.random() < reliability
        if rng.random() > COVERED or len(spec.get("values", "range")) < 2:
            continue
        if spec["kind"] == "choice":
            belief[name] = levels(spec["values"], unit, is_right, rng)
        elif rng.random() < DIRECTIONS:
            belief[name] = {"better": "higher" if (unit > 0.5) == is_right else "lower"}
        else:
            far_end = (1 - FAR_END, 1) if unit < 0.5 else (0, FAR_END)
            belief[name] = [setting(spec, end) for end in (interval(unit, is_right, rng) if reliability else far_end)]
    return belief


def opening(space: Space, belief: Belief, rng: Generator) -> list[Config]:
    """Points within the believed ranges and levels. The engine fills in the other parameters."""

    def value(spec: dict[str, Any], within: list[Any]) -> Any:
        if spec["kind"] == "choice":
            return within[rng.integers(len(within))]
        return setting(spec | {"lower": within[0], "upper": within[1]}, rng.uniform(0.1, 0.9))

    # Conditional parameters are left out, since together they may exist nowhere.
    places = {name: said for name, said in belief.items() if isinstance(said, list) and "when" not in space[name]}
    return [{name: value(space[name], within) for name, within in places.items()} for _ in range(OPENING_POINTS)]
