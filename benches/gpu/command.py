"""Running one command within a limit, with its output kept in files."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu.findings import Problem, Verdict

# On SIGTERM moonwarp writes the states that it has finished.
GRACE_SECONDS = 10


@dataclass(frozen=True)
class Outcome:
    code: int
    stdout: str
    stderr: str

    def succeeded(self) -> "Outcome":
        if self.code:
            lines = (self.stderr.strip() or self.stdout.strip()).splitlines() or ["no output"]
            errors = [line for line in lines if re.search(r"(?i)^moonwarp: |error", line)]
            raise Problem(Verdict.FAILED, f"exit code {self.code}: {(errors or lines)[-1]}")
        return self


def stop(process: subprocess.Popen[bytes]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        # A process that is stuck in the driver may outlast even SIGKILL.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)


def run_logged(folder: Path, name: str, words: Sequence[str], seconds: float) -> Outcome:
    if seconds <= 0:
        raise Problem(Verdict.TIMEOUT, "no time was left")
    out, err, start = folder / f"{name}.out", folder / f"{name}.err", time.monotonic()
    with (
        out.open("w") as stdout,
        err.open("w") as stderr,
        (folder / "commands.log").open("a") as log,
    ):
        print(f"{name}: {shlex.join(words)}", file=log, flush=True)
        process = subprocess.Popen(
            words,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        try:
            code = process.wait(seconds)
        except subprocess.TimeoutExpired as error:
            raise Problem(Verdict.TIMEOUT, f"{name} was stopped after {seconds:.0f} s") from error
        finally:
            if process.returncode is None:
                stop(process)
            print(f"  exit {process.returncode}, {time.monotonic() - start:.1f} s", file=log)
    return Outcome(code, out.read_text(errors="replace"), err.read_text(errors="replace"))
