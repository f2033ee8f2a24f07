"""What a part works with: its folder, its time and its findings."""

import contextlib
import importlib.util
import shutil
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu.card import Card
from gpu.command import Outcome, run_logged
from gpu.findings import Finding, Problem, Verdict


@dataclass
class Workspace:
    binary: Path
    card: Card
    folder: Path
    deadline: float
    findings: list[Finding]

    def __post_init__(self) -> None:
        self.folder.mkdir()

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self, name: str, *command: object, limit: float = 120) -> Outcome:
        """`limit` keeps one command that hangs from taking the time of the rest."""
        words = [str(word) for word in command]
        if not shutil.which(words[0]):
            raise Problem(Verdict.MISSING, f"{words[0]} is not on the PATH")
        return run_logged(self.folder, name, words, min(limit, self.seconds_left()))

    def need_gpu(self) -> None:
        if self.card.is_cpu:
            raise Problem(Verdict.CANNOT, "it needs a GPU")

    def need_kernels_to_run(self) -> None:
        if self.card.is_standin:
            raise Problem(Verdict.CANNOT, "the stand-in cannot run these kernels")

    def need_modules(self, *modules: str) -> None:
        for module in modules:
            with contextlib.suppress(ModuleNotFoundError):
                if importlib.util.find_spec(module):
                    continue
            raise Problem(Verdict.MISSING, f"this Python has no module {module}")

    @contextlib.contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Whatever goes wrong inside becomes a finding, and the part goes on after it."""
        try:
            yield
        except Problem as problem:
            self.record(name, problem.verdict, str(problem))
        except Exception as error:  # noqa: BLE001 - a mistake here must not lose the card's time
            with (self.folder / "tracebacks.log").open("a") as file:
                traceback.print_exc(file=file)
            self.record(name, Verdict.FAILED, repr(error))

    def record(self, name: str, verdict: Verdict, detail: str = "") -> None:
        self.findings.append(Finding(name, verdict, " ".join(detail.split())))
        # Written each time, so that a run that is killed keeps what it has found.
        rows = [(each.name, each.verdict.value, each.detail) for each in self.findings]
        self.table("findings", ["What", "Verdict", "Detail"], rows)

    def check(self, name: str, holds: bool, detail: str = "") -> None:
        self.record(name, Verdict.PASSED if holds else Verdict.FAILED, detail)

    def at_most(self, name: str, value: float, target: float, unit: str) -> None:
        verdict = Verdict.PASSED if value <= target else Verdict.MISSED
        self.record(name, verdict, f"{value:.4g} {unit} (at most {target:.4g})")

    def at_least(self, name: str, value: float, target: float, unit: str) -> None:
        verdict = Verdict.PASSED if value >= target else Verdict.MISSED
        self.record(name, verdict, f"{value:.4g} {unit} (at least {target:.4g})")

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        def cell(value: object) -> str:
            return f"{value:.3f}" if isinstance(value, float) else str(value).replace("|", r"\|")

        cells = [header, ["---"] * len(header), *rows]
        lines = [f"| {' | '.join(map(cell, row))} |\n" for row in cells]
        (self.folder / f"{name}.md").write_text(f"# {self.card.title}\n\n{''.join(lines)}")
