"""Cases from YAHPO Gym's surrogates of real training runs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from measured import DATA, SCENARIOS, network
from problem import flat, setting

from landscape import Array, Case, Config, Landscape, Space, staged

RACED = {"189354", "7593", "3945", "189873", "12", "1501"}
# As in the race: a tenth of a point of accuracy is not worth having.
LEAST_TOLERANCE = 0.1
NOISES = (0.0, 0.0, 0.0, 0.005)


@dataclass(frozen=True)
class Training:
    """The error in percent, with the parameters that are not `searched` at their `fixed` values."""

    scenario: str
    task: str
    searched: Space
    fixed: Config

    def __call__(self, rows: Array) -> Array:
        def config(row: Array) -> Config:
            cells = zip(self.searched.items(), row, strict=True)
            return {name: spec["values"][int(cell)] if "values" in spec else cell for (name, spec), cell in cells}

        return np.asarray(100 - network(self.scenario, self.task)([self.fixed | config(row) for row in rows]))


def tasks(scenario: str, is_test: bool) -> list[str]:
    """Every third task is set aside for the test, and the race's are in neither set."""
    codes = json.loads((DATA / f"yahpo/{scenario}/encoding.json").read_text())
    names = sorted(set(codes.get("task_id") or codes["OpenML_task_id"]) - RACED - {"#na#"})
    return [name for index, name in enumerate(names) if (index % 3 == 0) == is_test]


def whole(scenario: str, task: str) -> Landscape:
    space = SCENARIOS[scenario][0]
    return Landscape(space, Training(scenario, task, space, {}), LEAST_TOLERANCE)


def few_of_xgboost(task: str, rng: np.random.Generator) -> Landscape:
    """What most people tune: a handful of the trees' parameters."""
    ranges = {name: spec for name, spec in flat(SCENARIOS["rbv2_xgboost"][0]).items() if spec["kind"] == "range"}
    fixed = {name: setting(spec, rng.uniform(0.3, 0.7)) for name, spec in ranges.items()}
    fixed |= {"booster": "gbtree", "impute": "impute.mean"}
    names = rng.choice([name for name in ranges if not name.endswith("_drop")], rng.integers(4, 8), replace=False)
    space = {str(name): ranges[name] for name in names}
    return Landscape(space, Training("rbv2_xgboost", task, space, fixed), LEAST_TOLERANCE)


def cases(is_test: bool, rng: np.random.Generator) -> Iterator[Case]:
    for task in tasks("lcbench", is_test):
        landscape = whole("lcbench", task)
        yield staged(f"networks/{task}", landscape, rng, NOISES)
        for box in range(0 if is_test else 2):
            yield staged(f"networks/{task}-{box}", landscape.boxed(rng), rng, NOISES)
    # A third of its test tasks is enough to match the other groups.
    for index, task in enumerate(tasks("rbv2_xgboost", is_test)[:: 3 if is_test else 1]):
        landscape = few_of_xgboost(task, rng) if index % 2 else whole("rbv2_xgboost", task)
        yield staged(f"boosting/{task}", landscape, rng, NOISES)
