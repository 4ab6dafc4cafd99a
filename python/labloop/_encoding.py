"""From Python's values to the JSON that the engine takes."""

import json
import math
import os
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from labloop import _native
from labloop.errors import InvalidError
from labloop.trial import Trial

# A reason is read in tables and alerts.
LONGEST_REASON = 1000


def encode(value: Any) -> str:
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except InvalidError:
        raise
    except TypeError as error:
        raise InvalidError(f"{error}, in {value!r:.300}") from None
    except ValueError:
        raise InvalidError(f"every number has to be finite, and one in {value!r:.300} is not") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Trial):
        return value.id
    if isinstance(value, os.PathLike):
        return _native.read_table(Path(value))
    if hasattr(value, "to_dict") and not hasattr(value, "columns"):
        return value.to_dict()
    if hasattr(value, "to_csv"):
        # An index with a name, such as the trials' ids, is a column like any other.
        return value.to_csv(index=any(value.index.names))
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"{type(value).__name__} is not a number, a string, a list or a dictionary")


def measured(returned: Any) -> tuple[Any, list[str]]:
    """What an experiment returned, less any entries that are no finite numbers, and the names of those."""
    if not isinstance(returned, Mapping):
        return returned, []
    numbers = {name: float(value) for name, value in returned.items() if _is_finite(value)}
    return numbers, [str(name) for name in returned if name not in numbers]


def _is_finite(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except (TypeError, ValueError, OverflowError):
        return False


def reason(error: BaseException) -> str:
    text = "".join(traceback.format_exception_only(error)).strip()[:LONGEST_REASON]
    return text.encode(errors="replace").decode()
