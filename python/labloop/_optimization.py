"""The loop of `Study.optimize`."""

from __future__ import annotations

import contextlib
import logging
import math
import queue
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from labloop._encoding import measured, reason
from labloop.errors import ConflictError, Error, InvalidError, Stopped, StorageError, StudyWarning
from labloop.trial import Experiment, Trial

if TYPE_CHECKING:
    from labloop.study import Study

log = logging.getLogger("labloop")
# How soon a Ctrl-C is noticed while trials run on threads.
POLL = 0.1
# A search explores less as its end nears. A call for fewer trials than this is taken to be one of many, and no end.
FEWEST_OF_A_WHOLE_SEARCH = 10


class Optimization:
    def __init__(
        self, study: Study, function: Experiment, trials: int | None, parallel: int, timeout: float | None
    ) -> None:
        status = study.call("status")
        if not callable(function):
            raise InvalidError(f"{function!r:.80} is not a function of a trial")
        if parallel < 1 or (trials or 0) < 0:
            raise InvalidError("`parallel` must be at least 1, and `trials` at least 0")
        if trials is None and timeout is None and status["budget"] is None and "cost_budget" not in status:
            raise InvalidError("the study has no budget, so give `trials` or `timeout`")
        self.study = study
        self.function = function
        self.parallel = parallel
        self.unstarted = trials
        self.is_the_end = (trials or 0) >= FEWEST_OF_A_WHOLE_SEARCH
        self.expected = min((count for count in (trials, status["remaining"]) if count is not None), default=None)
        self.deadline = math.inf if timeout is None else time.monotonic() + timeout
        self.running: set[Trial] = set()
        self.ended: queue.Queue[Trial] = queue.Queue()
        self.interrupts = 0
        self.is_in_function = False
        # What is raised once the running trials have ended.
        self.halt: BaseException | None = None
        self.logged: set[str] = set()

    def run(self, shows_progress: bool) -> None:
        # In a notebook without widgets, tqdm warns before it falls back to text.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from tqdm.auto import tqdm

        with self._counting_interrupts(), tqdm(total=self.expected, unit="trial", disable=not shows_progress) as bar:
            while self._fill_slots() and self.interrupts < 2:
                with contextlib.suppress(queue.Empty):
                    self.running.remove(self.ended.get(timeout=POLL))
                    if shows_progress and (best := self.study.call("status")["best"]):
                        bar.set_postfix(best["metrics"], refresh=False)
                    bar.update()
            for trial in self.running:
                self._write_off(trial)
        if self.halt:
            raise self.halt

    @contextlib.contextmanager
    def _counting_interrupts(self) -> Iterator[None]:
        """Ctrl-C must not come between a trial's opening, or its result, and the record of that."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, self._interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _interrupt(self, *_: Any) -> None:
        self.interrupts += 1
        self.halt = KeyboardInterrupt()
        if self.is_in_function:
            raise self.halt
        if self.parallel > 1 and self.interrupts == 1:
            log.warning("waiting for %d running trial(s); Ctrl-C again gives up on them", len(self.running))

    def _fill_slots(self) -> bool:
        """Tells whether any trial is running."""
        while len(self.running) < self.parallel and self.unstarted != 0 and not self.halt:
            if time.monotonic() >= self.deadline or not (trial := self._ask()):
                break
            self.running.add(trial)
            if self.parallel == 1:
                self._carry_out(trial)
            else:
                threading.Thread(target=self._carry_out, args=(trial,), daemon=True).start()
        return bool(self.running)

    def _ask(self) -> Trial | None:
        try:
            trial = self.study.ask(remaining=self.unstarted if self.is_the_end else None)
        except ConflictError as refusal:
            # Running trials may yet cost less than was set aside for them.
            if self.unstarted and not self.running:
                warnings.warn(f"{self.unstarted} trial(s) were not run: {refusal}", StudyWarning, stacklevel=5)
            return None
        except Error as error:
            self.halt = error
            return None
        if self.unstarted:
            self.unstarted -= 1
        return trial

    def _carry_out(self, trial: Trial) -> None:
        try:
            self._record(trial)
        except BaseException as error:
            self.halt = self.halt or error
        finally:
            self.ended.put(trial)

    def _record(self, trial: Trial) -> None:
        try:
            returned = self._call(trial)
        except Stopped:
            # The function may also have raised it by a rule of its own.
            self._write_off(trial)
        except BaseException as error:
            # Ctrl-C also ends the programs that a trial has started, which says nothing of its settings.
            if self.interrupts or not isinstance(error, Exception) or isinstance(error, StorageError):
                self._write_off(trial)
                raise
            self._fail(trial, reason(error), error)
        else:
            self._observe(trial, returned)

    def _call(self, trial: Trial) -> Any:
        self.is_in_function = self.parallel == 1
        try:
            return self.function(trial)
        finally:
            self.is_in_function = False

    def _observe(self, trial: Trial, returned: Any) -> None:
        metrics, left_out = measured(returned)
        try:
            self.study.tell(trial, metrics)
        except InvalidError as refusal:
            self._fail(trial, f"the function returned {returned!r:.300}, which is no result: {refusal!s:.300}", None)
        except StorageError as error:
            raise StorageError(f"{error}. Trial {trial.id} gave {metrics!r}; `tell` that once this is mended") from None
        else:
            if left_out:
                warnings.warn(f"left out, as no finite numbers: {', '.join(left_out)}", StudyWarning, stacklevel=1)

    def _fail(self, trial: Trial, cause: str, error: BaseException | None) -> None:
        is_new = cause not in self.logged
        self.logged.add(cause)
        log.warning("trial %d failed: %s", trial.id, cause, exc_info=error if is_new else None)
        # Someone else may have closed it meanwhile.
        with contextlib.suppress(ConflictError):
            self.study.fail(trial, cause)

    def _write_off(self, trial: Trial) -> None:
        """Unless it is closed already. A result that still comes is kept."""
        with contextlib.suppress(ConflictError):
            self.study.call("settle", trial=trial, as_="lost")
