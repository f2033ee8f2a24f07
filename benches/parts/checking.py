"""What checking adds to the example sweep whose kernels the stand-in driver can run."""

import re
import shutil
import statistics
from collections.abc import Iterator

from harness import MOONWARP, PROJECT, Bench, Figure

RUNS = 21
# The stand-in waits out a kernel's simulated time, and also does its arithmetic on one core.
COSTS = ["wall time", "wall time without the stand-in's arithmetic", "device time"]
# Each example, and what to cut from it to leave its answer unchecked.
EXAMPLES = {"scripts/saxpy.lua": r"state:expect\(.*", "configs/saxpy.toml": r', expect = "\w+"'}


def measure(bench: Bench) -> Iterator[Figure]:
    def costs(path: str, seed: int) -> tuple[float, float, float]:
        """Seconds for each of `COSTS`."""
        log = bench.write("standin.log", "")
        env = bench.standin(f"preset=realistic realtime=1 seed={seed}") | {"STANDIN_LOG": str(log)}
        wall = bench.run(MOONWARP, path, "-q", env=env).seconds
        acting, busy = (
            sum(map(int, re.findall(rf"{key}=(\d+)", log.read_text()))) / 1e9
            for key in ["acting", "busy"]
        )
        return wall, wall - acting, busy

    for folder in ["scripts", "configs"]:
        shutil.copytree(PROJECT / folder, bench.folder / folder)
    for checked, expectation in EXAMPLES.items():
        text, cuts = re.subn(expectation, "", (PROJECT / checked).read_text())
        assert cuts == 1, checked
        unchecked = str(bench.write(checked.replace("/", "/unchecked_"), text))
        costs(checked, 0)  # Fills the cache.
        # With one seed, every run of one side could meet a level shift that the other just misses.
        pairs = [(costs(checked, seed), costs(unchecked, seed)) for seed in range(RUNS)]
        for kind, name in enumerate(COSTS):
            added = statistics.median(100 * (on[kind] / off[kind] - 1) for on, off in pairs)
            yield Figure(f"`{checked}`: added to the {name}", added, "%", at_most=25)
