"""labloop for Optuna's users: a sampler for a script as it is, and a way to bring a study over."""

from labloop.optuna.mirror import load
from labloop.optuna.sampler import Sampler

__all__ = ["Sampler", "load"]
