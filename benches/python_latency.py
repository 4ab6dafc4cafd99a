"""The race's latency.py, with the Python package as the optimizer `python`. It takes the same arguments."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import latency
from optimizers import OPTIMIZERS
from problem import Config, Metrics, Problem

import labloop


class Package:
    """On a study in a file, so that each call waits for the disk."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self.folder = tempfile.TemporaryDirectory()
        path = Path(self.folder.name) / "latency.labloop"
        self.study = labloop.create(
            path, space=problem.space, objectives=problem.objectives, seed=seed, budget=problem.budget
        )

    def add(self, config: Config, metrics: Metrics) -> None:
        self.study.tell(config, metrics)

    def add_pending(self, config: Config) -> None:
        self.study.call("submit", config=config)

    def ask(self) -> tuple[labloop.Trial, dict[str, Any]]:
        trial = self.study.ask()
        return trial, trial.config

    def tell(self, trial: labloop.Trial, metrics: Metrics) -> None:
        self.study.tell(trial, metrics)


OPTIMIZERS["python"] = Package
sys.exit(latency.main())
