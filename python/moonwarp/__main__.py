"""`python -m moonwarp` runs the binary, and has it call functions in this Python."""

import os
import signal
import sys
from importlib import metadata


def main() -> None:
    installed = metadata.files("moonwarp") or []
    binary = next(str(path.locate()) for path in installed if path.name == "moonwarp")
    os.environ.setdefault("MOONWARP_PYTHON", sys.executable)
    # Python ignores these, and the binary's jobs would too.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(binary, [binary, *sys.argv[1:]])


main()
