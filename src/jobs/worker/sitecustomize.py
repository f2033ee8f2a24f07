"""Has Python write its stacks when moonwarp finds that the job hangs."""

import faulthandler
import importlib
import os
import signal
import sys

try:
    _stacks = open(os.environ["MOONWARP_REPORT"] + ".stacks", "a")  # noqa: SIM115
    faulthandler.register(signal.SIGURG, _stacks)
except (KeyError, OSError):
    pass

# This file hides any other of its name. With no other, `site` passes over the ImportError.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_own = sys.modules.pop(__name__)
try:
    importlib.import_module(__name__)
finally:
    sys.modules.setdefault(__name__, _own)
