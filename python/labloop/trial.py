"""One experiment."""

import math
from collections.abc import Callable, KeysView, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, SupportsFloat

from labloop.errors import Stopped

Readings = SupportsFloat | Sequence[SupportsFloat] | Mapping[str, Any]
"""Values by metric name, or the objectives' alone."""


@dataclass(eq=False)
class Trial:
    """A trial as it was when it was fetched. `trial["x"]` is short for `trial.config["x"]`."""

    id: int
    config: dict[str, Any]
    """The settings. A parameter whose `when` does not hold is absent."""
    status: str = "pending"
    metrics: dict[str, float] = field(default_factory=dict)
    cause: str | None = None
    """Why it has no result."""
    achieved: dict[str, Any] = field(default_factory=dict)
    """Put the settings that were really reached here, where they differ. They are stored with the result."""
    _should_stop: Callable[[float, Readings], bool] | None = field(default=None, repr=False)

    def report(self, step: float, value: Readings) -> None:
        """Records the first objective at a step, such as an epoch.

        Raises `Stopped` if the trial should end now: early stopping has given up on it, or someone has cancelled it.
        Raises `FloatingPointError` if the value is not finite, which fails the trial.
        """
        if isinstance(value, SupportsFloat) and not math.isfinite(value):
            raise FloatingPointError(f"it diverged to {value} at step {step}")
        if self._should_stop and self._should_stop(step, value):
            raise Stopped(f"trial {self.id} is to stop at step {step}")

    def __getitem__(self, name: str) -> Any:
        return self.config[name]

    def __contains__(self, name: str) -> bool:
        return name in self.config

    def get(self, name: str, default: Any = None) -> Any:
        return self.config.get(name, default)

    def keys(self) -> KeysView[str]:
        return self.config.keys()


Experiment = Callable[[Trial], Readings]
