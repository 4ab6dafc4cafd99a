import math
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
from conftest import COMMAND, command

import labloop

LINE = {"space": {"x": labloop.real(0, 5)}, "objectives": {"y": "minimize"}, "seed": 1}


def statuses(study):
    return [trial.status for trial in study.trials]


def eventually(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_finds_a_minimum_and_shows_its_progress(capsys):
    study = labloop.create(**LINE)
    study.optimize(lambda trial: (trial["x"] - 2) ** 2, trials=15)
    assert study.best["x"] == pytest.approx(2, abs=0.05)
    assert "15/15" in capsys.readouterr().err


def test_an_exception_or_a_value_that_is_no_result_fails_only_its_trial():
    outcomes = iter([lambda: 1 / 0, lambda: math.nan, lambda: None, lambda: {"z": 1}, lambda: {"y": 1, "model": print}])
    study = labloop.create(**LINE, budget=5)
    with pytest.warns(labloop.StudyWarning):
        study.optimize(lambda trial: next(outcomes)(), progress=False)
    assert statuses(study) == ["failed"] * 4 + ["observed"]
    assert "ZeroDivisionError" in study.trials[0].cause


def test_parallel_trials_run_together_at_different_points():
    study = labloop.create(**LINE)
    together = threading.Barrier(4, timeout=60)

    def experiment(trial):
        together.wait()
        return trial["x"]

    study.optimize(experiment, 12, parallel=4, progress=False)
    assert statuses(study) == ["observed"] * 12
    assert len({trial["x"] for trial in study.trials}) == 12


def test_it_needs_some_end():
    with pytest.raises(labloop.InvalidError, match="`trials` or `timeout`"):
        labloop.create(**LINE).optimize(lambda trial: 0)


INTERRUPTED = """
import sys, time, labloop, os
def experiment(trial):
    if trial.id > 2:
        open(f"began{trial.id}", "w")
        while not os.path.exists("go"):
            time.sleep(0.02)
    return 1.0
try:
    labloop.open("a.labloop").optimize(experiment, 20, parallel=int(sys.argv[1]), progress=False)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize(("parallel", "last"), [(1, ["lost"]), (2, ["observed", "observed"])])
def test_ctrl_c_keeps_every_result_and_leaves_nothing_pending(start, parallel, last):
    study = labloop.create("a.labloop", **LINE)
    process = start(sys.executable, "-c", INTERRUPTED, str(parallel))
    eventually(Path(f"began{2 + parallel}").exists)
    process.send_signal(signal.SIGINT)
    time.sleep(0.5)
    Path("go").touch()
    assert process.communicate(timeout=60)[0] == "interrupted\n"
    assert statuses(study) == ["observed", "observed", *last]
    study.optimize(lambda trial: 0.0, 1, progress=False)
    assert study.best.metrics == {"y": 0}


def test_report_ends_hopeless_trials_early():
    study = labloop.create(**LINE, early_stopping={"max_step": 30})
    epochs = []

    def train(trial):
        for epoch in range(1, 31):
            epochs.append(epoch)
            loss = abs(trial["x"] - 2) + 0.5**epoch
            trial.report(epoch, loss)
        return loss

    study.optimize(train, 12, progress=False)
    assert set(statuses(study)) == {"observed", "stopped"}
    assert len(epochs) < 0.8 * 12 * 30
    assert study.best["x"] == pytest.approx(2, abs=0.3)


def test_a_cost_budget_ends_the_search_and_buys_more_of_the_cheap_trials():
    space = {"x": labloop.real(0, 1), "size": labloop.real(1, 100, log=True)}

    def experiment(trial):
        return {"y": math.sin(9 * trial["x"]) + trial["x"], "hours": trial["size"]}

    study = labloop.create(space=space, objectives={"y": "minimize"}, cost="hours", cost_budget=300, seed=1)
    study.optimize(experiment, progress=False)
    costs = [trial.metrics["hours"] for trial in study.trials]
    assert sum(costs[:-1]) < 300 <= sum(costs)
    assert study.call("status")["cost_spent"] == pytest.approx(sum(costs))
    heedless = labloop.create(space=space, objectives={"y": "minimize"}, seed=1)
    heedless.optimize(experiment, len(costs), progress=False)
    assert heedless.to_frame()["hours"].sum() > 1.3 * sum(costs)


def test_python_steers_a_study_while_the_wheels_command_runs_it(start):
    Path("job.sh").write_text("while [ ! -e go ]; do sleep 0.05; done; echo loss: $1")
    # The package must not be taken for these.
    for name in ("labloop.py", "signal.py"):
        Path(name).write_text("raise SystemExit('the wrong module')")
    study = labloop.create("a.labloop", **LINE)
    oracle = {"kind": "command", "command": ["sh", "job.sh", "{x}"], "metrics": {"y": r"loss: (\S+)"}}
    file = study.write_campaign(oracle, budget=4)
    assert command("doctor", file)["ok"]
    run = start(COMMAND, "run", file, "--no-ui")
    eventually(lambda: study.call("status")["pending"] == 1)
    study.call("set-bounds", bounds={"x": [4, 5]})
    Path("go").touch()
    assert run.wait(120) == 0
    assert all(trial.metrics["y"] == trial["x"] for trial in study.trials)
    assert [trial["x"] >= 4 for trial in study.trials[1:]] == [True] * 3
    with pytest.raises(labloop.Error, match="never overwritten"):
        study.write_campaign(oracle)


def test_a_misspelt_cost_does_not_lift_the_cost_budget():
    study = labloop.create(**LINE, cost="hours", cost_budget=10)
    with (
        pytest.warns(labloop.StudyWarning),
        pytest.raises(labloop.InvalidError, match="no result has the cost `hours`"),
    ):
        study.optimize(lambda trial: {"y": 1, "huors": 3}, 50, progress=False)
    assert statuses(study) == ["observed"] * 3


def test_a_curve_that_diverges_fails_its_trial():
    study = labloop.create(**LINE)
    study.optimize(lambda trial: trial.report(1, math.nan), 1, progress=False)
    assert "diverged to nan at step 1" in study.trials[0].cause


def test_a_refused_ask_waits_for_the_running_trials_and_a_cost_budget_ends_endless_failures():
    study = labloop.create(**LINE, cost="hours", cost_budget=10)
    with pytest.raises(labloop.InvalidError, match="no result has the cost"):
        study.optimize(lambda trial: time.sleep(0.02) or 1 / 0, parallel=3, progress=False)
    assert set(statuses(study)) == {"failed"}
