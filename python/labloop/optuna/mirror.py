"""A labloop study that holds the trials of an Optuna study."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from labloop.errors import ConflictError, InvalidError, StudyWarning
from labloop.optuna.space import Space
from labloop.study import Study, create


def constraints(trial: FrozenTrial) -> dict[str, float]:
    """Each is met at 0 and below."""
    listed = dict(enumerate(trial.system_attrs.get("constraints") or ()))
    return {f"constraint_{name}": value for name, value in getattr(trial, "constraints", listed).items()}


def objectives(study: optuna.Study) -> dict[str, str]:
    count = len(study.directions)
    # Under Hyperband, a sampler gets a stand-in for the study that has no names.
    names = getattr(study, "metric_names", None) or (
        ["value"] if count == 1 else [f"value_{place}" for place in range(count)]
    )
    return {name: direction.name.lower() for name, direction in zip(names, study.directions, strict=True)}


class Mirror:
    def __init__(self, space: Space, settings: dict[str, Any], path: str | os.PathLike[str] | None = None) -> None:
        """`settings` are the flags of `create`."""
        self.space = space
        self.settings = settings
        self.study = create(path, **settings)
        self.copied: set[int] = set()
        # The id and the config of each of its pending trials, by Optuna's number.
        self.pending: dict[int, tuple[int, dict[str, Any]]] = {}

    def _call(self, verb: str, **flags: Any) -> Any:
        """Without warnings, which would speak of verbs that the user has not called."""
        return self.study._reply(verb, flags)[0]

    def ask(self, number: int, bounds: Mapping[str, Any], remaining: int | None) -> dict[str, Any] | None:
        """`None` once every point has been tried."""
        self._drop(number)
        try:
            trial = self._call("ask", bounds=bounds or None, remaining=remaining)
        except ConflictError:
            return None
        self.pending[number] = (trial["trial_id"], trial["config"])
        return dict(trial["config"])

    def hold(self, number: int, config: dict[str, Any]) -> None:
        """Makes a running trial pending here, at this config."""
        known = self.pending.get(number)
        if known and all(name in config and _is_same(value, config[name]) for name, value in known[1].items()):
            return
        self._drop(number)
        self.pending[number] = (self._call("submit", config=config)["trial_id"], config)

    def _drop(self, number: int) -> None:
        if known := self.pending.pop(number, None):
            self._call("cancel", trial=known[0])

    def copy(self, trial: FrozenTrial) -> None:
        """Follows a trial, as far as it has come."""
        if trial.number in self.copied or not trial.params:
            if trial.state.is_finished():
                self._drop(trial.number)
            return
        if not trial.state.is_finished():
            # Its own proposal holds the settings that the trial has yet to ask for.
            if trial.number not in self.pending:
                self.hold(trial.number, self._config(trial))
            return
        self.hold(trial.number, self._config(trial))
        self._close(self.pending.pop(trial.number)[0], trial)
        self.copied.add(trial.number)

    def _config(self, trial: FrozenTrial) -> dict[str, Any]:
        """A parameter that the trial never asked for has had no effect on it, so any value will do."""
        proposed = self.pending.get(trial.number, (0, {}))[1]
        internal = self.space.internal(trial.params, trial.distributions)
        return {
            name: axis.level(internal[name]) if name in internal else proposed.get(name, axis.middle())
            for name, axis in self.space.axes.items()
        }

    def _close(self, ours: int, trial: FrozenTrial) -> None:
        names = list(self.settings["objectives"])
        curve = sorted((step, value) for step, value in trial.intermediate_values.items() if math.isfinite(value))
        has_result = trial.state == TrialState.COMPLETE and all(map(math.isfinite, trial.values))
        has_diverged = len(curve) < len(trial.intermediate_values)
        is_stopped = trial.state == TrialState.PRUNED and bool(curve) and not has_diverged
        if not has_result and not is_stopped:
            self._call(
                "fail", trial=ours, reason=f"Optuna's trial {trial.number} is {trial.state.name}, with no finite value"
            )
            return
        for step, value in curve:
            self._call("progress", trial=ours, step=step, metrics=value, stop=is_stopped and step == curve[-1][0])
        if has_result:
            limited = {name: value for name, value in constraints(trial).items() if math.isfinite(value)}
            self._call("observe", trial=ours, metrics=dict(zip(names, trial.values, strict=True)) | limited)


def _is_same(proposed: Any, run: Any) -> bool:
    """Optuna reckons a step from the start of its range, which may leave a residue."""
    return bool(proposed == run) or (
        isinstance(run, float) and isinstance(proposed, float) and math.isclose(proposed, run)
    )


def settings(study: optuna.Study, space: Space, limited: Sequence[str]) -> dict[str, Any]:
    """The flags of `create`."""
    limits = [{"metric": name, "upper": 0} for name in limited]
    return {"space": space.definitions(), "objectives": objectives(study), "constraints": limits}


def load(study: optuna.Study, path: str | os.PathLike[str] | None = None, **more: Any) -> Study:
    """A new labloop study with the space, the goals and the trials of an Optuna study, which is only read.

    Pruned trials become stopped ones, and running ones pending. Objectives that have no names are `value`, or
    `value_0` and so on, and constraints `constraint_NAME`. `more` are further flags of `create`.
    """
    trials = study.get_trials(deepcopy=False)
    space = Space(keeps_constants=True)
    for trial in trials:
        space.learn(trial)
    if not space.axes:
        raise InvalidError("the Optuna study has no trial with a parameter yet, so its space is not known")
    limited = list(dict.fromkeys(name for trial in trials for name in constraints(trial)))
    mirror = Mirror(space, settings(study, space, limited) | more, path)
    for trial in trials:
        mirror.copy(trial)
    for difference in _differences(mirror, trials):
        warnings.warn(difference, StudyWarning, stacklevel=2)
    return mirror.study


def _differences(mirror: Mirror, trials: Sequence[FrozenTrial]) -> Iterator[str]:
    """What a script may have done that a declared space cannot say."""
    copies = zip((trial for trial in trials if trial.params), mirror.study.trials, strict=True)
    filled_in = {name for trial, copy in copies for name in copy.config if name not in trial.params}
    for name, axis in mirror.space.axes.items():
        distribution = axis.distribution
        if any(trial.distributions.get(name, distribution) != distribution for trial in trials):
            yield f"`{name}` has had several ranges, and now has one around them all; narrow it with bounds or rules"
        if name in filled_in:
            yield f"no choice tells which trials have `{name}`, so those without it were given {axis.middle()!r}"
        if isinstance(distribution, CategoricalDistribution) and axis.levels() != list(distribution.choices):
            yield f"the choices of `{name}` cannot be levels, so they go by the names {axis.levels()}"
