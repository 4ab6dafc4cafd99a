"""labloop's engine behind Optuna's interface for samplers."""

import secrets
import threading
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.trial import FrozenTrial, TrialState

from labloop.optuna.mirror import Mirror, constraints, objectives, settings
from labloop.optuna.space import Axis, Range, Space, hull, snapped
from labloop.parameters import real
from labloop.study import create

# The ranges of so many last trials are taken to be those that the script asks for now.
RECENT = 5


class Search:
    """What a sampler knows of one study."""

    def __init__(self, flags: dict[str, Any]) -> None:
        self.flags = flags
        self.space = Space()
        self.limited: dict[str, None] = {}
        self.learnt: set[int] = set()
        self.mirror: Mirror | None = None
        # By the number of a running trial, in Optuna's values.
        self.proposals: dict[int, dict[str, Any]] = {}

    def learn(self, trials: Sequence[FrozenTrial]) -> None:
        for trial in trials:
            if trial.number not in self.learnt:
                self.space.learn(trial)
                self.limited |= dict.fromkeys(constraints(trial))
                if trial.state.is_finished():
                    self.learnt.add(trial.number)
                    self.proposals.pop(trial.number, None)

    def propose(
        self, study: optuna.Study, trials: Sequence[FrozenTrial], own: FrozenTrial, remaining: int | None
    ) -> dict[str, Any] | None:
        """`None` once every point has been tried."""
        wanted = settings(study, self.space, list(self.limited)) | self.flags
        if self.mirror is None or self.mirror.settings != wanted:
            self.mirror = Mirror(self.space, wanted)
        for trial in trials:
            if trial.number != own.number:
                self.mirror.copy(trial)
        config = self.mirror.ask(own.number, self._bounds(wanted["space"], trials, own), remaining)
        if config is None:
            return None
        self.proposals[own.number] = {name: self.space.axes[name].value(level) for name, level in config.items()}
        return self.proposals[own.number]

    def _bounds(self, definitions: dict[str, Any], trials: Sequence[FrozenTrial], own: FrozenTrial) -> dict[str, Any]:
        """The space holds every range that there has been, and a script may since have narrowed one."""
        recent = [trial for trial in trials[-2 * RECENT :] if trial.state.is_finished()][-RECENT:]
        bounds = {}
        for name, axis in self.space.axes.items():
            asked = [trial.distributions.get(name) for trial in recent]
            ranges = [distribution for distribution in asked if isinstance(distribution, Range)]
            if definitions[name]["kind"] != "range" or not ranges or not isinstance(axis.distribution, Range):
                continue
            current = reduce(hull, ranges)
            if (current.low, current.high) != (axis.distribution.low, axis.distribution.high):
                bounds[name] = [current.low, current.high]
        for name, value in own.system_attrs.get("fixed_params", {}).items():
            if name in self.space.axes and _has(self.space.axes[name].distribution, value):
                axis = self.space.axes[name]
                level = axis.level(axis.distribution.to_internal_repr(value))
                bounds[name] = [level] * (2 if definitions[name]["kind"] == "range" else 1)
        return bounds


def _has(distribution: BaseDistribution, value: Any) -> bool:
    try:
        return distribution._contains(distribution.to_internal_repr(value))
    except ValueError:
        return False


class Sampler(BaseSampler):
    """Lets labloop choose the parameters of an Optuna study: `optuna.create_study(sampler=Sampler(seed=1))`.

    It learns the space, and which parameters depend on which choices, from the trials as they run. It also learns
    from failed, pruned and running trials, and heeds constraints. A parameter is drawn at random the first time that
    a trial asks for it, except in the very first trial, which takes the middle of each range.

    `constraints_func` is as for Optuna's own samplers. `n_trials` is how many trials the study will have in all; with
    it, the search explores less towards the end.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        n_trials: int | None = None,
    ) -> None:
        self._seed = secrets.randbits(32) if seed is None else seed
        self._constraints_func = constraints_func
        self._n_trials = n_trials
        self._random = RandomSampler(seed=self._seed)
        self._searches: dict[str, Search] = {}
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_searches", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _searches={}, _lock=threading.RLock())

    def _search(self, study: optuna.Study) -> tuple[Search, list[FrozenTrial]]:
        # Under Hyperband, `study` shows only the trials of one bracket.
        trials = study._storage.get_all_trials(study._study_id, deepcopy=False)
        began = trials[0].datetime_start if trials else None
        search = self._searches.setdefault(f"{study.study_name} {began}", Search({"seed": self._seed}))
        search.learn(trials)
        return search, trials

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        if not self._searches:
            # Objectives that labloop cannot take are refused before anything has run.
            create(space={"x": real(0, 1)}, objectives=objectives(study))

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        with self._lock:
            return {name: axis.distribution for name, axis in self._search(study)[0].space.axes.items()}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock:
            search, trials = self._search(study)
            for name, distribution in search_space.items():
                search.space.widen(name, distribution)
            remaining = None if self._n_trials is None else max(self._n_trials - trial.number, 1)
            proposal = search.propose(study, trials, trial, remaining)
        if proposal is None:
            return {
                name: self._random.sample_independent(study, trial, name, search_space[name]) for name in search_space
            }
        return {name: value for name, value in proposal.items() if name in search_space}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        if isinstance(param_distribution, Range):
            with self._lock:
                proposed = self._search(study)[0].proposals.get(trial.number, {}).get(param_name)
            # A range that depends on other parameters may have other steps than were expected.
            if isinstance(proposed, int | float) and param_distribution.low <= proposed <= param_distribution.high:
                return snapped(proposed, param_distribution)
            if trial.number == 0:
                return Axis(param_distribution).middle()
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(
        self, study: optuna.Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func is not None:
            _process_constraints_after_trial(self._constraints_func, study, trial, state)

    def reseed_rng(self) -> None:
        self._random.reseed_rng()
