"""A Python function as an instrument of a campaign."""

import json
import logging
import os
import traceback
from pathlib import Path

from labloop import _native
from labloop._encoding import encode, measured, reason
from labloop.errors import InstrumentFault, InvalidError, Stopped
from labloop.trial import Experiment, Trial

log = logging.getLogger("labloop")
# As much as a command's stderr leaves in the study.
TRACEBACK_LENGTH = 2000


def serve(
    function: Experiment,
    *,
    lab: str,
    name: str,
    spool: str | os.PathLike[str] | None = None,
    amqp: str | None = None,
    group: str | None = None,
    heartbeat: str = "5s",
) -> None:
    """Runs `function(trial)` for each experiment that the campaign on `lab` gives the instrument `name`, until Ctrl-C.

    The function runs on this thread and returns the metrics. An exception fails the trial, except `InstrumentFault`.
    No experiment starts twice, and a result waits in `spool` (by default `LAB-NAME.spool`) until the study has it.
    The broker is `amqp`, or else LABLOOP_AMQP_URL. The other arguments are those of `labloop worker`.
    """
    worker = _native.Worker(lab, name, Path(spool or f"{lab}-{name}.spool"), amqp, group, heartbeat)
    try:
        while True:
            if call := worker.next():
                _carry_out(function, call)
    except KeyboardInterrupt:
        return
    finally:
        worker.close()


def _carry_out(function: Experiment, call: _native.Call) -> None:
    number, config = call.trial()
    trial = Trial(number, json.loads(config), _should_stop=lambda step, value: call.reach(step, encode(value)))
    try:
        metrics, left_out = measured(function(trial))
        result = encode(metrics)
    except Stopped:
        call.stopped()
    except InstrumentFault as fault:
        call.faulted(reason(fault))
    except Exception as error:
        call.failed(reason(error), traceback.format_exc()[-TRACEBACK_LENGTH:].encode(errors="replace").decode())
    except BaseException as interruption:
        call.interrupted(f"its function was ended by {reason(interruption)}")
        raise
    else:
        try:
            call.achieve(encode(trial.achieved))
        except InvalidError as error:
            log.warning("trial %d: `achieved` was left out: %s", number, error)
        call.measured(result)
        if left_out:
            log.warning("trial %d: left out, as no finite numbers: %s", number, ", ".join(left_out))
