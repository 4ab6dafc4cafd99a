"""Shorter ways to write the parameters of a space. Each gives the plain dictionary that the campaign file has."""

from collections.abc import Iterable
from typing import Any

Parameter = dict[str, Any]
Condition = dict[str, Any]


def real(
    lower: float, upper: float, *, log: bool = False, step: float | None = None, when: Condition | None = None
) -> Parameter:
    """A number from `lower` to `upper`. With `when`, such as `{"model": ["svc"]}`, it exists only at those levels."""
    return {"kind": "range", "lower": lower, "upper": upper, "log_scale": log, "step": step, "when": when}


def integer(
    lower: int, upper: int, *, log: bool = False, step: int | None = None, when: Condition | None = None
) -> Parameter:
    """A whole number from `lower` to `upper`, both included."""
    return real(lower, upper, log=log, step=step, when=when) | {"type": "int"}


def choice(values: Iterable[Any], *, ordered: bool | None = None, when: Condition | None = None) -> Parameter:
    """One of some strings, numbers, booleans or `None`. Numbers that are listed in order count as ordered.

    For other things, such as tuples, choose among their names, and look them up in your function.
    """
    return {
        "kind": "choice",
        "values": values if isinstance(values, str) else list(values),
        "ordered": ordered,
        "when": when,
    }
