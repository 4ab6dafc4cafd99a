"""The one way to a verb. `_verbs.pyi` has each verb's flags and reply, as `scripts/python-stubs` derives them."""

from typing import Any


class Verbs:
    def call(self, verb: str, /, **flags: Any) -> Any:
        """Runs any verb of the command line, such as `call("set-bounds", bounds={"x": [1, 3]})`, and gives its result.

        A table is its text, a `Path` or a data frame. The flag `as` is written `as_`.
        """
        return self._call(verb, {name.removesuffix("_"): value for name, value in flags.items()})

    def _call(self, verb: str, flags: dict[str, Any]) -> Any:
        raise NotImplementedError
