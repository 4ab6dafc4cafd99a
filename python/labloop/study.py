"""A study, in a file or in memory."""

from __future__ import annotations

import html
import json
import os
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from labloop import _native
from labloop._encoding import encode
from labloop._optimization import Optimization
from labloop._verbs import Verbs
from labloop.errors import InvalidError, StudyWarning
from labloop.trial import Experiment, Readings, Trial

if TYPE_CHECKING:
    import pandas

Location = str | os.PathLike[str]
REPORT_HEIGHT = 720


def create(
    path: Location | None = None, *, space: Mapping[str, Any], objectives: Mapping[str, str], **settings: Any
) -> Study:
    """Creates a study, which lives in memory unless it has a path. It never overwrites a file.

    `settings` are the other flags of the verb `create`, such as `seed`, `budget`, `constraints`, `rules`, `belief`,
    `start`, `early_stopping`, `cost` and `cost_budget`.
    """
    file = None if path is None else _absolute(path)
    return Study(_native.Study.create(file, encode({"space": space, "objectives": objectives, **settings})), file)


def open(path: Location) -> Study:
    """Opens a study's file. Other processes, and `labloop run`, may use it at the same time."""
    return Study(_native.Study.open(_absolute(path)), _absolute(path))


def _absolute(path: Location) -> Path:
    return Path(path).expanduser().absolute()


class Study(Verbs):
    """Made by `create` and `open`. Any number of threads may use it."""

    def __init__(self, native: _native.Study, path: Path | None) -> None:
        self.path = path
        self._opened = (os.getpid(), native)

    @property
    def _handle(self) -> _native.Study:
        # SQLite's locks do not survive a fork.
        if self.path and self._opened[0] != os.getpid():
            self._opened = (os.getpid(), _native.Study.open(self.path))
        return self._opened[1]

    def _call(self, verb: str, flags: dict[str, Any]) -> Any:
        result, messages = self._reply(verb, flags)
        for message in messages:
            warnings.warn(message, StudyWarning, stacklevel=3)
        return result

    def _reply(self, verb: str, flags: dict[str, Any]) -> tuple[Any, list[str]]:
        result, messages = self._handle.call(verb, encode(flags))
        return json.loads(result), messages

    def _trial(self, view: Mapping[str, Any]) -> Trial:
        should_stop = partial(self._should_stop, view["trial_id"])
        details = {name: view[name] for name in ("status", "metrics", "cause", "achieved") if name in view}
        return Trial(view["trial_id"], view["config"], _should_stop=should_stop, **details)

    def _should_stop(self, trial: int, step: float, value: Readings) -> bool:
        return bool(self._call("progress", {"trial": trial, "step": step, "metrics": value})["status"] != "pending")

    def ask(self, **flags: Any) -> Trial:
        """Opens a trial at the engine's next point. `flags` are those of the verb, such as `bounds`."""
        return self._trial(self._call("ask", flags))

    @overload
    def tell(self, trial: Trial | int | Mapping[str, Any], metrics: Readings) -> Trial: ...
    @overload
    def tell(self, trial: pandas.DataFrame) -> dict[str, Any]: ...
    def tell(self, trial: Any, metrics: Readings | None = None) -> Trial | dict[str, Any]:
        """Records a result: of a trial, of the trial with this id, or of a new one with this config.

        A bare number will do for one objective. A data frame alone is imported: a row with the `trial_id` of an open
        trial, as `to_frame` has it, closes that trial, and any other adds a result.
        """
        if metrics is None and hasattr(trial, "columns"):
            return dict(self._call("import", {"csv": trial, "decimal": "point", "map": self._further_metrics(trial)}))
        if isinstance(trial, Mapping):
            return self._trial(self._call("submit", {"config": trial, "metrics": [] if metrics is None else metrics}))
        achieved = trial.achieved if isinstance(trial, Trial) else None
        return self._trial(self._call("observe", {"trial": trial, "metrics": metrics, "achieved": achieved}))

    def _further_metrics(self, frame: pandas.DataFrame) -> dict[str, str] | None:
        """In a frame of trials, every column of numbers is a metric. `import` by itself reads only the goals."""
        if "trial_id" not in frame.columns:
            return None
        ignored = self._reply("import", {"csv": frame, "decimal": "point", "dry_run": True})[0]["ignored_columns"]
        numbers = frame.select_dtypes("number").dropna(axis="columns", how="all")
        return {name: name for name in ignored if name in numbers and not name.startswith("Unnamed: ")}

    def fail(self, trial: Trial | int, reason: str) -> Trial:
        """Records that an experiment failed, so that the search learns to avoid such settings."""
        return self._trial(self._call("fail", {"trial": trial, "reason": reason}))

    def optimize(
        self,
        function: Experiment,
        trials: int | None = None,
        *,
        parallel: int = 1,
        timeout: float | None = None,
        progress: bool = True,
    ) -> None:
        """Calls `function(trial)` for so many more trials, or until the budget or `timeout` seconds are spent.

        The function returns the metrics. If it raises an exception, that is logged and the trial has failed. With
        `parallel` above 1 it runs on so many threads, which pays for work that releases the GIL.

        After Ctrl-C nothing new starts, every finished result is kept, and `KeyboardInterrupt` is raised. A trial
        that was cut short is `lost`. Trials on threads are waited for, unless Ctrl-C comes again.
        """
        Optimization(self, function, trials, parallel, timeout).run(progress)

    @property
    def best(self) -> Trial:
        """The feasible trial with the best result. Several objectives have a `front` in its place."""
        # Only `incumbent` says why there is none, and it fits a model if there is one.
        return self._trial(self.call("status")["best"] or self.call("incumbent"))

    @property
    def front(self) -> list[Trial]:
        """The feasible trials that no other beats on every objective."""
        return [self._trial(view) for view in self.call("pareto")]

    @property
    def trials(self) -> list[Trial]:
        """All trials, oldest first."""
        return [self._trial(view) for view in self.call("trials")]

    def to_frame(self) -> pandas.DataFrame:
        """A row for each trial, and a column for each parameter and metric."""
        from labloop._frames import frame

        return frame(self.call("status"), self.call("trials"))

    def write_campaign(self, oracle: Mapping[str, Any], **settings: Any) -> Path:
        """Writes the file with which `labloop run` takes this study over, beside it, and gives its path.

        `oracle` is the file's `[oracle]` table, and `settings` are other keys of it, such as a new `budget`.
        """
        if self.path is None or self.path.suffix != ".labloop":
            raise InvalidError(
                "`labloop run` looks for a study in a file that ends in .labloop; create it with such a path"
            )
        file = self.path.with_suffix(".toml")
        self._handle.write_campaign(file, encode({**settings, "oracle": oracle}))
        return file

    def report(self) -> str:
        """The report, as a page of HTML that needs no other file."""
        return self._handle.report()

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {REPORT_HEIGHT}px; border: 0"
        page = html.escape(self.report())
        sandbox = "allow-scripts allow-downloads"
        return f'<iframe title="labloop report" sandbox="{sandbox}" style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        status = self.call("status")
        return f"<labloop.Study in {self.path or 'memory'}: {status['observed']} observed, {status['pending']} pending>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.path is None:
            raise InvalidError("a study in memory cannot go to another process; create it with a path")
        return open, (self.path,)
