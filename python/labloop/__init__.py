"""Bayesian optimization of expensive experiments.

>>> study = labloop.create(space={"x": labloop.real(0, 5)}, objectives={"loss": "minimize"})
>>> study.optimize(lambda trial: (trial.config["x"] - 2) ** 2, trials=20)
>>> study.best.config
"""

import importlib
from types import ModuleType

from labloop._native import VERSION as __version__
from labloop.errors import (
    ConflictError,
    Error,
    InstrumentFault,
    InvalidError,
    NotReadyError,
    Stopped,
    StorageError,
    StudyWarning,
)
from labloop.instrument import serve
from labloop.parameters import choice, integer, real
from labloop.study import Study, create, open
from labloop.trial import Trial

__all__ = [
    "ConflictError",
    "Error",
    "InstrumentFault",
    "InvalidError",
    "NotReadyError",
    "Stopped",
    "StorageError",
    "Study",
    "StudyWarning",
    "Trial",
    "__version__",
    "choice",
    "create",
    "integer",
    "open",
    "real",
    "serve",
]


def __getattr__(name: str) -> ModuleType:
    """Imports `labloop.optuna` on first use, since only it needs Optuna."""
    if name == "optuna":
        return importlib.import_module("labloop.optuna")
    raise AttributeError(f"module 'labloop' has no attribute {name!r}")
