"""The `labloop` command."""

import signal
import sys
from pathlib import Path

from labloop import _native


def main() -> int:
    # Python's own handler would only act once the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Not `-m`, which would let a labloop.py in the user's folder stand in for the package.
    own_command = [sys.executable, str(Path(__file__).resolve())]
    return _native.main(["labloop", *sys.argv[1:]], own_command)


if __name__ == "__main__":
    sys.exit(main())
