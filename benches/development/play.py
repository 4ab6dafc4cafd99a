"""Plays cases on all cores, through `benches/engine.rs` and by the race's own rules."""

import json
import os
import subprocess
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from optimizers import OPTIMIZERS
from race import campaign

import knowledge
from landscape import Array, Config
from sets import cases_of, optima

Tuning = dict[str, float]


@cache
def engine_path() -> str:
    """`ENGINE` names a build that is there already, such as an earlier commit's."""
    if path := os.environ.get("ENGINE"):
        return path
    build = ["cargo", "build", "--release", "--bench", "engine", "--message-format", "json-render-diagnostics"]
    messages = subprocess.run(build, cwd=Path(__file__).parent, check=True, stdout=subprocess.PIPE).stdout
    artifacts = [message for message in map(json.loads, messages.splitlines()) if message.get("executable")]
    return str(next(artifact["executable"] for artifact in artifacts if artifact["target"]["name"] == "engine"))


def table(name: str, problem: Any, results: list[tuple[Config, dict[str, float]]]) -> dict[str, Any]:
    """A related campaign as a study stores it."""
    parameters, metrics = list(problem.space), list(problem.objectives)
    rows = [[list(map(config.get, parameters)), list(map(values.get, metrics))] for config, values in results]
    return {"name": name, "parameters": parameters, "metrics": metrics, "rows": rows}


class Engine:
    def __init__(self, path: str) -> None:
        one_thread = os.environ | {"RAYON_NUM_THREADS": "1"}
        self.process = subprocess.Popen(
            [path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=one_thread
        )
        self.asked = 0

    def send(self, request: Any) -> None:
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def call(self, request: Any) -> Any:
        self.send(request)
        assert self.process.stdout
        return json.loads(self.process.stdout.readline())

    def create(self, settings: dict[str, Any], problem: Any, seed: int) -> "Engine":
        names = ("space", "objectives", "constraints", "budget", "belief", "start")
        fields = {name: getattr(problem, name) for name in names}
        related = [table(str(index), problem, results) for index, results in enumerate(problem.related)]
        self.send({"create": fields | settings | {"seed": seed, "related": related}})
        self.asked = 0
        return self

    def ask(self) -> tuple[int, Config]:
        self.asked += 1
        return self.asked - 1, self.call("ask")

    def tell(self, trial: int, metrics: dict[str, float] | None) -> None:
        self.send({"tell": {"trial": trial, "metrics": metrics}})


@cache
def engine_of_this_worker(path: str) -> Engine:
    return Engine(path)


@dataclass(frozen=True)
class Game:
    case: int  # its place in the set
    seed: int
    tuning: Tuning  # the constants that differ from the engine's own
    strategy: str = "auto"
    grade: str = ""  # of what is known beforehand
    is_test: bool = False

    def problem(self) -> Any:
        case = cases_of(self.is_test)[self.case]
        return knowledge.problem(case, self.grade, self.seed, self.is_test) if self.grade else case.problem(self.seed)


def log_regrets(path: str, game: Game) -> Array:
    """After each result: the log of the regret, in tolerances and at least one."""
    settings = {"strategy": game.strategy, "tuning": game.tuning}
    OPTIMIZERS["engine"] = partial(engine_of_this_worker(path).create, settings)
    run = campaign(game.problem(), "engine", game.seed)
    return np.asarray(np.log(np.maximum(np.array(run["regret"]) / run["tolerance"], 1)))


def play(games: list[Game]) -> list[Array]:
    # Loaded before the workers fork.
    cases_of(games[0].is_test)
    optima(games[0].is_test)
    with ProcessPoolExecutor() as pool:
        return list(pool.map(partial(log_regrets, engine_path()), games, chunksize=8))
