import math
import pickle
from pathlib import Path

import optuna
import pytest
from optuna.testing import pytest_samplers
from optuna.trial import TrialState

import labloop
from labloop.optuna import Sampler

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


class TestOptunasOwnCases(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        return lambda: Sampler(seed=1)


def bowl(trial):
    return sum((trial.suggest_float(name, -5, 5) - 1) ** 2 for name in "abc")


def branching(trial):
    if trial.suggest_categorical("model", ["tree", "svc", None]) == "svc":
        return math.log10(trial.suggest_float("C", 1e-3, 1e3, log=True) / 10) ** 2
    return 1 + abs(trial.suggest_int("depth", 1, 50) - 7) / 10


def searched(objective, trials, sampler=None, **settings):
    study = optuna.create_study(sampler=sampler or Sampler(seed=1), **settings)
    study.optimize(objective, n_trials=trials)
    return study


def test_one_changed_line_beats_the_default_sampler_and_repeats_with_a_seed():
    ours = searched(bowl, 25)
    assert ours.best_value < searched(bowl, 25, optuna.samplers.TPESampler(seed=1)).best_value / 5
    assert [trial.params for trial in searched(bowl, 10).trials] == [trial.params for trial in ours.trials[:10]]


def test_conditions_are_learnt_from_the_trials():
    study = searched(branching, 25)
    assert study.best_value < 0.01
    space = labloop.optuna.load(study).call("status")["space"]
    assert space["C"]["when"] == {"model": ["svc"]}


def test_a_constraint_is_heeded():
    sampler = Sampler(seed=1, constraints_func=lambda trial: [3 - trial.params["a"]])
    study = searched(bowl, 35, sampler)
    assert study.best_params["a"] >= 3
    assert study.best_value < 5


def test_several_objectives_fill_a_front():
    def two(trial):
        x, off = trial.suggest_float("x", 0, 1), trial.suggest_float("off", -1, 1) ** 2
        return x + off, x - off

    front = searched(two, 25, directions=["minimize", "maximize"]).best_trials
    assert sum(abs(trial.params["off"]) < 0.1 for trial in front) >= 8


def test_running_trials_are_not_proposed_again():
    study = searched(bowl, 7)
    running = [study.ask() for _ in range(4)]
    for trial in running:
        bowl(trial)
    points = [list(trial.params.values()) for trial in running]
    assert min(math.dist(a, b) for a in points for b in points if a is not b) > 0.1


def training(trial):
    x = trial.suggest_float("x", 0, 10)
    if x > 9:
        raise MemoryError
    for epoch in range(10):
        loss = abs(x - 3) + 0.5**epoch
        trial.report(loss, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


@pytest.mark.parametrize("pruner", [optuna.pruners.MedianPruner(2), optuna.pruners.HyperbandPruner(max_resource=10)])
def test_pruned_and_failed_trials_teach_the_search(pruner):
    study = optuna.create_study(study_name="a", sampler=Sampler(seed=1), pruner=pruner)
    study.optimize(training, n_trials=25, catch=MemoryError)
    assert study.best_value < 0.1
    assert len(study.get_trials(states=[TrialState.FAIL])) <= 2


def test_the_search_leaves_a_region_where_every_trial_is_pruned():
    def objective(trial):
        x, y = (trial.suggest_float(name, 0, 1) for name in "xy")
        for epoch in range(10):
            loss = x + (y - 0.5) ** 2 + 0.5**epoch
            trial.report(loss, epoch)
            if x > 0.5 and epoch == 4:
                raise optuna.TrialPruned
        return loss

    assert len(searched(objective, 20).get_trials(states=[TrialState.PRUNED])) <= 5


def test_a_stored_study_goes_on_with_a_pickled_sampler_and_on_threads():
    study = searched(bowl, 10, storage="sqlite:///a.db", study_name="a")
    resumed = optuna.load_study(
        study_name="a", storage="sqlite:///a.db", sampler=pickle.loads(pickle.dumps(study.sampler))
    )
    resumed.optimize(bowl, n_trials=20, n_jobs=3)
    assert resumed.best_value < 0.2


@pytest.fixture
def past():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(1), pruner=optuna.pruners.MedianPruner(2))
    study.enqueue_trial({"x": 9.5})
    study.optimize(training, n_trials=15, catch=MemoryError)
    study.ask().suggest_float("x", 0, 10)
    return study


def test_load_brings_every_trial_over(past):
    study = labloop.optuna.load(past, "a.labloop")
    ours = {"COMPLETE": "observed", "PRUNED": "stopped", "FAIL": "failed", "RUNNING": "pending"}
    assert [(t.status, t.config) for t in study.trials] == [(ours[t.state.name], t.params) for t in past.trials]
    assert {trial.status for trial in study.trials} == set(ours.values())
    assert study.best.metrics == {"value": past.best_value}


def test_optunas_csv_needs_no_map_and_no_pruned_value_counts_as_a_result(past):
    past.trials_dataframe().to_csv("trials.csv")
    study = labloop.create(space={"x": labloop.real(0, 10)}, objectives={"loss": "minimize"})
    with pytest.warns(labloop.StudyWarning):
        study.call("import", csv=Path("trials.csv"))
    results = [(trial.config, trial.metrics["loss"]) for trial in study.trials if trial.status == "observed"]
    assert results == [(trial.params, trial.value) for trial in past.get_trials(states=[TrialState.COMPLETE])]


def test_optunas_frame_of_a_conditional_space_and_two_objectives_needs_no_map():
    past = searched(
        lambda trial: (branching(trial), trial.number),
        12,
        optuna.samplers.RandomSampler(1),
        directions=["minimize"] * 2,
    )
    space = labloop.optuna.load(past).call("status")["space"]
    study = labloop.create(space=space, objectives={"error": "minimize", "size": "minimize"})
    study.tell(past.trials_dataframe())
    ours = [(trial.config, [trial.metrics["error"], trial.metrics["size"]]) for trial in study.trials]
    assert ours == [(trial.params, trial.values) for trial in past.trials]


def test_load_keeps_constants_and_says_what_a_space_cannot_hold():
    def objective(trial):
        least = trial.suggest_int("least", 1, 10)
        trial.suggest_int("most", least, 10)
        trial.suggest_int("constant", 3, 3)
        trial.suggest_categorical("level", [1, "1"])
        return trial.suggest_float("y", 0, 1) if trial.suggest_float("x", 0, 1) > 0.5 else 2

    with pytest.warns(labloop.StudyWarning) as caught:
        study = labloop.optuna.load(searched(objective, 40, optuna.samplers.RandomSampler(1)))
    assert [str(warning.message).split("`")[1] for warning in caught] == ["most", "level", "y"]
    assert study.ask()["constant"] == 3


def test_a_seed_may_be_any_whole_number():
    study = searched(lambda trial: bowl(trial) + trial.suggest_int("seed", 0, 2**63 - 1) * 0, 12)
    assert len({trial.params["seed"] for trial in study.trials}) > 3


def test_too_many_objectives_are_refused_before_anything_runs():
    with pytest.raises(ValueError, match="1 to 4"):
        searched(lambda trial: pytest.fail("it ran"), 1, directions=["minimize"] * 5)


def test_an_infinite_loss_in_optunas_export_is_a_failure():
    past = searched(
        lambda trial: trial.suggest_float("x", 0, 1) if trial.number else trial.suggest_float("x", 0, 1) + math.inf, 2
    )
    study = labloop.create(space={"x": labloop.real(0, 1)}, objectives={"loss": "minimize"})
    study.tell(past.trials_dataframe())
    assert [trial.status for trial in study.trials] == ["failed", "observed"]
