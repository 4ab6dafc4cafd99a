"""Trials as a data frame, with the columns that `import` knows them by."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas


def frame(status: Mapping[str, Any], trials: Sequence[Mapping[str, Any]]) -> pandas.DataFrame:
    columns: dict[str, Any] = {}
    for name, parameter in status["space"].items():
        # pandas would turn the level `None` into NaN, and whole numbers beside it into fractions.
        kind = object if None in parameter.get("values", ()) else None
        columns[name] = pandas.Series([trial["config"].get(name) for trial in trials], dtype=kind)
    goals = [goal["metric"] for goal in [*status["objectives"], *status["constraints"]]]
    for name in dict.fromkeys([*goals, *(name for trial in trials for name in trial["metrics"])]):
        values = pandas.Series([trial["metrics"].get(name) for trial in trials], dtype=float)
        columns[f"metric_{name}" if name in columns else name] = values

    def own(*fields: str) -> dict[str, Any]:
        return {f"trial_{name}" if name in columns else name: [trial.get(name) for trial in trials] for name in fields}

    return pandas.DataFrame(own("trial_id", "status") | columns | own("source", "cause", "opened_at"))
