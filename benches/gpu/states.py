"""Reading the JSON that moonwarp and NVBench both write. Times are in microseconds."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu.findings import Problem, Verdict


@dataclass(frozen=True)
class State:
    benchmark: str
    keys: dict[str, Any]
    folder: Path

    @property
    def axes(self) -> dict[str, str]:
        return {axis["name"]: axis["value"] for axis in self.keys["axis_values"] or []}

    @property
    def reason(self) -> str:
        return str(self.keys.get("skip_reason", ""))

    @property
    def is_measured(self) -> bool:
        return not self.keys["is_skipped"]

    def summary(self, tag: str, field: str = "value") -> str:
        for summary in self.keys["summaries"] or []:
            if summary["tag"] == tag:
                return str(next(each["value"] for each in summary["data"] if each["name"] == field))
        raise self.lacks(tag)

    def own(self, key: str) -> Any:
        """One of the keys that moonwarp adds to a state that it has measured."""
        if not self.is_measured:
            raise self.lacks(key)
        return self.keys["moonwarp"][key]

    def lacks(self, what: str) -> Problem:
        why = self.reason or f"it has no {what}"
        return Problem(Verdict.FAILED, f"{self.benchmark} {self.keys['name']}: {why}")

    @property
    def median(self) -> float:
        return float(self.summary("nv/cold/time/gpu/median")) * 1e6

    @property
    def samples(self) -> list[float]:
        file = self.folder / self.summary("nv/json/bin:nv/cold/sample_times", "filename")
        return [seconds * 1e6 for (seconds,) in struct.iter_unpack("<f", file.read_bytes())]

    def save_series(self, name: str) -> None:
        """In the order taken, and in the form that the stand-in replays."""
        file = self.folder / "series" / f"{name}.txt"
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join(f"{round(sample * 1e3)}\n" for sample in self.samples))


def read_states(file: Path) -> list[State]:
    return [
        State(benchmark["name"], keys, file.parent)
        for benchmark in json.loads(file.read_text())["benchmarks"]
        for keys in benchmark["states"]
    ]
