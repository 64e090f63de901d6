"""The `radonite` command."""

import signal
import sys

from radonite import _native


def main() -> int:
    # Python's own handler would hear of Ctrl-C only when the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["radonite", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
