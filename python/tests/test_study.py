import html
import multiprocessing
import pickle
import random
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas
import pytest
from conftest import command

import labloop

ROOT = Path(__file__).parents[2]
LINE = {"space": {"x": labloop.real(0, 1)}, "objectives": {"y": "minimize"}, "seed": 1}


def test_a_study_in_a_file_is_the_one_that_the_command_sees(folder):
    study = labloop.create("a.labloop", **LINE)
    trial = study.ask()
    assert study.tell(trial, np.float32(0.5)).metrics == {"y": 0.5}
    assert command("submit", "--state", "a.labloop", "--config", '{"x": 1}', "--metrics", '{"y": 0.25}')["ok"]
    assert study.best.config == labloop.open(folder / "a.labloop").best.config == {"x": 1}
    assert [trial.id for trial in study.trials] == [1, 2]


def test_a_study_without_a_path_leaves_no_file(folder):
    study = labloop.create(**LINE)
    study.tell({"x": 0.5}, {"y": 1})
    assert study.best.id == 1
    assert not list(folder.iterdir())


def test_each_kind_of_refusal_is_an_exception_of_its_own():
    study = labloop.create("a.labloop", **LINE, budget=1)
    with pytest.raises(labloop.NotReadyError):
        study.call("incumbent")
    with pytest.raises(labloop.InvalidError, match="temperature"):
        study.call("set-bounds", bounds={"temperature": [0, 1]})
    with pytest.raises(labloop.InvalidError, match="bugdet"):
        labloop.create(**LINE, bugdet=3)
    trial = study.ask()
    for unfit in (float("nan"), "high", object(), None, [1, 2]):
        with pytest.raises(labloop.InvalidError):
            study.tell(trial, unfit)
    with pytest.raises(labloop.ConflictError, match="budget"):
        study.ask()
    with pytest.raises(labloop.Error, match="exists"):
        labloop.create("a.labloop", **LINE)
    with pytest.raises(labloop.Error, match="b.labloop"):
        labloop.open("b.labloop")

    with sqlite3.connect("a.labloop") as database:
        database.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'no room'); END")
    with pytest.raises(labloop.StorageError, match="no room"):
        study.tell(trial, 1.0)
    assert study.trials[0].status == "pending"


def test_none_is_a_level_and_an_inactive_parameter_is_absent():
    space = {
        "model": labloop.choice(["tree", "svc"]),
        "depth": labloop.choice([2, 4, None], when={"model": ["tree"]}),
        "C": labloop.real(0.1, 10, log=True, when={"model": ["svc"]}),
    }
    study = labloop.create(space=space, objectives={"y": "maximize"}, seed=1)
    study.optimize(lambda trial: float(trial.get("depth", 0) is None), 12, progress=False)
    assert study.best.config == {"model": "tree", "depth": None}


@pytest.mark.parametrize("seed", range(5))
def test_a_frame_carries_any_results_to_another_study(seed):
    rng = random.Random(seed)
    space = {
        "rate": labloop.real(1e-9, 1e3, log=True),
        "size": labloop.choice([1, 8, None]),
        "status": labloop.choice(["a,b", '=say "hi"', "NA", "Ünï"]),
        "flag": labloop.choice([True, False]),
        "count": labloop.integer(1, 9, when={"flag": [True]}),
    }
    first, second = (labloop.create(space=space, objectives={"y": "minimize"}, seed=seed) for _ in range(2))
    first.optimize(lambda trial: rng.gauss(0, 1) * 10 ** rng.randint(-9, 9), 8, progress=False)
    second.tell(first.to_frame())
    assert [(t.config, t.metrics) for t in second.trials] == [(t.config, t.metrics) for t in first.trials]


def test_a_filled_in_frame_closes_its_trials_once():
    study = labloop.create(**LINE)
    for _ in range(3):
        study.ask()
    frame = study.to_frame()
    frame.loc[:1, "y"] = [4.0, 2.0]
    frame["purity"] = [0.9, None, None]
    for _ in range(2):
        with pytest.warns(labloop.StudyWarning, match="no result"):
            study.tell(frame)
        assert [trial.status for trial in study.trials] == ["observed", "observed", "pending"]
    assert study.trials[0].metrics == {"y": 4, "purity": 0.9}
    study.tell(pandas.DataFrame({"x": [0.123], "y": [1]}))
    assert (study.best.id, study.best.config) == (4, {"x": 0.123})


def test_several_objectives_have_a_front():
    study = labloop.create(space=LINE["space"], objectives={"a": "minimize", "b": "minimize"})
    for x, values in [(0.1, (1, 3)), (0.2, (3, 1)), (0.3, (4, 4))]:
        study.tell({"x": x}, values)
    assert sorted(trial.id for trial in study.front) == [1, 2]
    with pytest.raises(labloop.Error, match="pareto"):
        _ = study.best


def test_a_notebook_shows_the_report_with_text_as_text():
    study = labloop.create(space={"c": labloop.choice(['"><img src=x>', "b"])}, objectives={"y": "minimize"})
    study.tell({"c": '"><img src=x>'}, 1)
    shown = study._repr_html_()
    assert shown.count("<") == 2
    assert "<!doctype html>" in html.unescape(shown)
    assert "<img src=x>" not in study.report()


def test_other_threads_run_while_the_engine_does():
    study = labloop.create(**LINE)
    study.tell(pandas.DataFrame({"x": np.linspace(0, 1, 60), "y": np.sin(np.linspace(0, 9, 60))}))
    go, ran = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and ran.set())
    thread.start()
    usual = sys.getswitchinterval()
    # This thread then keeps the GIL until it gives it up.
    sys.setswitchinterval(1000)
    try:
        go.set()
        study.ask()
        assert ran.is_set()
    finally:
        sys.setswitchinterval(usual)
        thread.join()


def five_trials(study):
    study.optimize(lambda trial: trial["x"], 5, progress=False)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_forked_processes_share_a_study():
    study = labloop.create("a.labloop", **LINE)
    five_trials(study)
    workers = [multiprocessing.get_context("fork").Process(target=five_trials, args=(study,)) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(120)
        worker.kill()
    assert [trial.status for trial in pickle.loads(pickle.dumps(study)).trials] == ["observed"] * 15


def test_the_stubs_are_current():
    written = subprocess.run(
        [sys.executable, ROOT / "scripts/python-stubs"], capture_output=True, text=True, check=True
    )
    assert written.stdout == (ROOT / "python/labloop/_verbs.pyi").read_text(), "run scripts/python-stubs"
