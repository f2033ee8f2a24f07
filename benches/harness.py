"""What the parts share: running commands in a scratch folder, and reporting a figure."""

import os
import statistics
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
MOONWARP = Path(os.environ.get("MOONWARP_BINARY", PROJECT / "target/release/moonwarp"))


@dataclass
class Figure:
    """A measurement, or None where it cannot be taken on this machine."""

    name: str
    value: float | None
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def cells(self) -> list[str]:
        if self.at_most is not None:
            target = f"≤ {self.at_most:g} {self.unit}"
        elif self.at_least is not None:
            target = f"≥ {self.at_least:g} {self.unit}"
        else:
            target = ""
        if self.value is None:
            return [self.name, "not measured", target, ""]
        missed = (self.at_most is not None and self.value > self.at_most) or (
            self.at_least is not None and self.value < self.at_least
        )
        verdict = "MISSED" if missed else "met" if target else ""
        shown = f"{self.value:.0f}" if abs(self.value) >= 100 else f"{self.value:.3g}"
        return [self.name, f"{shown} {self.unit}", target, verdict]


@dataclass
class Run:
    seconds: float
    stdout: str


@dataclass
class Bench:
    """A scratch folder with an empty kernel cache. Real GPUs are hidden."""

    folder: Path

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        return path

    def environment(self, extra: Mapping[str, str] | None = None) -> dict[str, str]:
        ours = {"MOONWARP_CACHE_DIR": str(self.folder / "cache"), "CUDA_VISIBLE_DEVICES": ""}
        # All stand-in GPUs have the same UUIDs, so other runs must not hold these up.
        ours["MOONWARP_LOCK_DIR"] = str(self.folder / "locks")
        return {**os.environ, **ours, **(extra or {})}

    def standin(self, settings: str) -> dict[str, str]:
        """The variables that give moonwarp the stand-in driver, and its first GPU."""
        folder = PROJECT / "target/standin"
        subprocess.run([PROJECT / "tests/standin/build", folder], check=True)
        return {"LD_LIBRARY_PATH": str(folder), "STANDIN": settings, "CUDA_VISIBLE_DEVICES": "0"}

    def run(self, *command: str | Path, env: Mapping[str, str] | None = None, code: int = 0) -> Run:
        environment = self.environment(env)
        start = time.perf_counter()
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )
        seconds = time.perf_counter() - start
        if done.returncode != code:
            raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stderr}")
        return Run(seconds, done.stdout)

    def median_seconds(
        self, runs: int, *command: str | Path, env: Mapping[str, str] | None = None
    ) -> float:
        return statistics.median(self.run(*command, env=env).seconds for _ in range(runs))


# Put at the end of a script, this prints the host's peak resident memory in KiB. A child's own
# rusage will not do: it starts from the peak of the Python process that forked it.
PRINT_PEAK_KIB = 'print(io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)"))'
