"""What labloop raises, and what an experiment may raise to it."""


class Error(Exception):
    """A request was refused, and nothing changed."""


class InvalidError(Error, ValueError):
    """The request is wrong, and would be at any time."""


class ConflictError(Error):
    """The request does not fit the state of a trial or of the study, such as a budget that is spent."""


class NotReadyError(Error):
    """The request needs more results."""


class StorageError(Error, OSError):
    """The study could not be read or written."""


class Stopped(Exception):
    """Raised by `Trial.report` in a trial that should end now. `optimize` and `serve` catch it."""


class InstrumentFault(Exception):
    """Raise this in a served function if the instrument is at fault, and not the settings.

    The trial is lost and teaches nothing, and the instrument is held until someone releases it.
    """


class StudyWarning(UserWarning):
    """A request was carried out, and there is something to know about it."""


def of_kind(kind: str, message: str) -> Error:
    kinds = {"conflict": ConflictError, "not_ready": NotReadyError, "storage": StorageError}
    return kinds.get(kind, InvalidError)(message)
