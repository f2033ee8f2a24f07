"""Runs the parts named on the command line, or all, and prints one table."""

import importlib
import sys
import tempfile
import traceback
from pathlib import Path

from harness import Bench


def main() -> int:
    known = sorted(path.stem for path in (Path(__file__).parent / "parts").glob("*.py"))
    chosen = sys.argv[1:] or known
    if unknown := set(chosen) - set(known):
        sys.exit(f"no part called {', '.join(unknown)}; there are {', '.join(known)}")
    print("| Part | Figure | Measured | Target | |\n|---|---|---|---|---|", flush=True)
    broken = False
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            try:
                for figure in importlib.import_module(f"parts.{name}").measure(Bench(Path(folder))):
                    print(f"| {name} | {' | '.join(figure.cells())} |", flush=True)
            except Exception:  # noqa: BLE001 - one broken part must not hide the others' figures
                traceback.print_exc()
                broken = True
    return int(broken)


if __name__ == "__main__":
    sys.exit(main())
