"""What checking adds to the example sweep whose kernels the stand-in driver can run."""

import re
import shutil
import statistics
from collections.abc import Iterator

from harness import MOONWARP, PROJECT, Bench, Figure

RUNS = 7
# Each example, and what to cut from it to leave its answer unchecked.
EXAMPLES = {"scripts/saxpy.lua": r"state:expect\(.*", "configs/saxpy.toml": r', expect = "\w+"'}


def measure(bench: Bench) -> Iterator[Figure]:
    def costs(path: str) -> tuple[float, float]:
        """Seconds on the wall and on the device."""
        log = bench.write("standin.log", "")
        env = {**bench.standin("preset=realistic realtime=1"), "STANDIN_LOG": str(log)}
        wall = bench.run(MOONWARP, path, "-q", env=env).seconds
        return wall, sum(map(int, re.findall(r"busy=(\d+)", log.read_text()))) / 1e9

    for folder in ["scripts", "configs"]:
        shutil.copytree(PROJECT / folder, bench.folder / folder)
    for checked, expectation in EXAMPLES.items():
        text, cuts = re.subn(expectation, "", (PROJECT / checked).read_text())
        assert cuts == 1, checked
        unchecked = str(bench.write(checked.replace("/", "/unchecked_"), text))
        costs(checked)  # Fills the cache.
        pairs = [(costs(checked), costs(unchecked)) for _ in range(RUNS)]
        for kind, name in enumerate(["wall time", "device time"]):
            added = statistics.median(100 * (on[kind] / off[kind] - 1) for on, off in pairs)
            yield Figure(f"added to the {name} of `{checked}`", added, "%", at_most=25)
