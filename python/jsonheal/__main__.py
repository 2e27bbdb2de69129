"""The `jsonheal` command, which is also `python -m jsonheal`."""

import signal
import sys

from jsonheal import _native


def main() -> int:
    # Python's own handler only sets a flag, which native code never looks at.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["jsonheal", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
