"""Infers a space from Optuna's trials, which define theirs as they run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from labloop.parameters import Parameter, choice, integer, real

Range = FloatDistribution | IntDistribution
# A whole number with at most so many values, such as a count of layers, may decide which other parameters exist.
MOST_LEVELS_OF_A_PARENT = 32
# labloop's whole numbers end here. A wider range, as of a seed, is searched as a real one.
LARGEST_WHOLE = 10**15


def snapped(value: float, distribution: Range) -> float:
    """The nearest value that a distribution has."""
    inside = min(max(value, distribution.low), distribution.high)
    if distribution.step:
        inside = min(
            distribution.low + round((inside - distribution.low) / distribution.step) * distribution.step,
            distribution.high,
        )
    return int(inside) if isinstance(distribution, IntDistribution) else float(inside)


def hull(first: Range, second: Range) -> Range:
    """A range that holds both."""
    low, high = min(first.low, second.low), max(first.high, second.high)
    log = first.log and second.log
    step = first.step if first.step == second.step and _is_on_step(second.low, first) else None
    if isinstance(first, IntDistribution) and isinstance(second, IntDistribution):
        return IntDistribution(int(low), int(high), log=log, step=int(step or 1))
    return FloatDistribution(low, high, log=log, step=step)


def _is_on_step(value: float, distribution: Range) -> bool:
    steps = (value - distribution.low) / (distribution.step or math.inf)
    return math.isclose(steps, round(steps), abs_tol=1e-8)


def _levels(choices: Sequence[Any]) -> list[Any]:
    """The choices themselves if a table could hold them and tell them apart, and otherwise their places and names."""
    are_plain = all(value is None or isinstance(value, str | int | float) and value == value for value in choices)
    if are_plain and not any(value in (math.inf, -math.inf) for value in choices):
        spellings = {_spelling(value) for value in choices}
        if len(spellings) == len(set(choices)) == len(choices):
            return list(choices)
    return [f"{place}: {value!r:.100}" for place, value in enumerate(choices)]


def _spelling(value: Any) -> float | str:
    text = "null" if value is None else str(value).strip().lower()
    try:
        return float(text)
    except ValueError:
        return text


@dataclass
class Axis:
    """One of Optuna's parameters."""

    distribution: BaseDistribution

    def levels(self) -> list[Any] | None:
        """Those that another parameter could depend on."""
        distribution = self.distribution
        if isinstance(distribution, CategoricalDistribution):
            return _levels(distribution.choices)
        if isinstance(distribution, IntDistribution):
            values = range(distribution.low, distribution.high + 1, distribution.step)
            return None if values[MOST_LEVELS_OF_A_PARENT:] else list(values)
        return None

    def level(self, internal: float) -> Any:
        """labloop's value for Optuna's internal one."""
        if isinstance(self.distribution, Range):
            return snapped(internal, self.distribution)
        return (self.levels() or [])[int(internal)]

    def value(self, level: Any) -> Any:
        """Optuna's value for labloop's."""
        if isinstance(self.distribution, Range):
            return snapped(level, self.distribution)
        return self.distribution.to_external_repr((self.levels() or []).index(level))

    def middle(self) -> Any:
        distribution = self.distribution
        if not isinstance(distribution, Range):
            return self.level(0)
        low, high = distribution.low, distribution.high
        return self.level(math.sqrt(low) * math.sqrt(high) if distribution.log else low / 2 + high / 2)

    def definition(self, is_a_parent: bool) -> Parameter:
        distribution = self.distribution
        if is_a_parent or not isinstance(distribution, Range):
            return choice(self.levels() or [])
        if distribution.single():
            return choice([self.middle()])
        if isinstance(distribution, IntDistribution) and max(-distribution.low, distribution.high) > LARGEST_WHOLE:
            return real(float(distribution.low), float(distribution.high), log=distribution.log)
        if isinstance(distribution, IntDistribution):
            step = distribution.step if distribution.step > 1 else None
            return integer(distribution.low, distribution.high, log=distribution.log, step=step)
        return real(distribution.low, distribution.high, log=distribution.log, step=distribution.step)


@dataclass
class Space:
    """All that the trials so far have suggested, in the order in which they first did."""

    # Optuna asks no sampler for a parameter that has one value.
    keeps_constants: bool = False
    axes: dict[str, Axis] = field(default_factory=dict)
    # Which parameters each whole trial had, with the internal values of those that could be parents.
    branches: dict[frozenset[tuple[str, float | None]], None] = field(default_factory=dict)

    def learn(self, trial: FrozenTrial) -> None:
        for name, distribution in trial.distributions.items():
            self.widen(name, distribution)
            if isinstance(distribution, Range) and name in self.axes:
                self._hold(name, trial.params[name])
        if trial.state != TrialState.COMPLETE and not trial.intermediate_values:
            return
        values = self.internal(trial.params, trial.distributions)
        discrete = {name: value if self.axes[name].levels() else None for name, value in values.items()}
        self.branches[frozenset(discrete.items())] = None

    def widen(self, name: str, distribution: BaseDistribution) -> None:
        known = self.axes.get(name)
        if known is None:
            if self.keeps_constants or not distribution.single():
                self.axes[name] = Axis(distribution)
        elif isinstance(known.distribution, Range) and isinstance(distribution, Range):
            known.distribution = hull(known.distribution, distribution)

    def _hold(self, name: str, value: float) -> None:
        """An enqueued trial may lie outside its own range."""
        known = self.axes[name].distribution
        if isinstance(known, Range) and not known.low <= value <= known.high and (value > 0 or not known.log):
            self.widen(name, type(known)(value, value, log=known.log))  # type: ignore[arg-type]

    def internal(self, params: Mapping[str, Any], distributions: Mapping[str, BaseDistribution]) -> dict[str, float]:
        return {name: distributions[name].to_internal_repr(params[name]) for name in self.axes if name in params}

    def definitions(self) -> dict[str, Parameter]:
        branches = [dict(branch) for branch in self.branches]
        conditions = {name: self._condition(name, branches) for name in self.axes}
        parents = {parent for condition in conditions.values() for parent in condition}
        return {
            name: axis.definition(name in parents) | {"when": conditions[name] or None}
            for name, axis in self.axes.items()
        }

    def _condition(self, name: str, branches: list[dict[str, float | None]]) -> dict[str, list[Any]]:
        """The earlier parameter whose value has told, in every trial so far, whether this one exists."""
        having = [branch for branch in branches if name in branch]
        lacking = [branch for branch in branches if name not in branch]
        if not having or not lacking:
            return {}
        candidates = []
        for parent, axis in self.axes.items():
            if parent == name:
                break
            present = {branch.get(parent) for branch in having}
            absent = {branch.get(parent) for branch in lacking}
            if None not in present and not present & absent and axis.levels():
                levels = [axis.level(value) for value in sorted(value for value in present if value is not None)]
                candidates.append((len(present | absent), parent, levels))
        if not candidates:
            return {}
        # With few trials, a parameter of many levels tells them apart by chance.
        _, parent, levels = min(candidates, key=lambda candidate: candidate[0])
        return {parent: levels}
