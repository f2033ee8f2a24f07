"""The device under test, and whether it is really a GPU."""

import json
import subprocess
from dataclasses import dataclass, fields
from pathlib import Path

from gpu.findings import Problem, Verdict


@dataclass(frozen=True)
class Card:
    id: str
    name: str
    major: int
    minor: int
    l2_cache_size: int
    clock_rate: int
    gpu_count: int

    @staticmethod
    def find(binary: Path, device: str) -> "Card":
        try:
            listing = subprocess.check_output([binary, "devices", "--json"], timeout=20)
        except subprocess.SubprocessError as error:
            raise Problem(Verdict.FAILED, str(error)) from error
        devices = {each["id"]: each for each in json.loads(listing)}
        if device not in devices:
            raise Problem(Verdict.MISSING, "there is no GPU; `moonwarp doctor` says why")
        known = {**devices[device], "gpu_count": sum(id.startswith("gpu") for id in devices)}
        return Card(**{field.name: known[field.name] for field in fields(Card)})

    @property
    def is_cpu(self) -> bool:
        return self.id.startswith("cpu")

    @property
    def is_standin(self) -> bool:
        return self.name.startswith("Stand-in GPU")

    @property
    def is_real(self) -> bool:
        return not (self.is_cpu or self.is_standin)

    @property
    def tick_us(self) -> float:
        """The longest step of its event timer, which every target on a time allows for."""
        return 2.048 if self.major >= 10 else 1.024

    @property
    def title(self) -> str:
        if self.is_real:
            return f"{self.name}, sm_{self.major}{self.minor}"
        return f"NOT A GPU: no figure here is a GPU's. {self.name}"

    def marked(self, folder: str) -> str:
        """A raw series has no room for a warning, so its path carries one."""
        return folder if self.is_real else f"{folder}.not-a-gpu"
