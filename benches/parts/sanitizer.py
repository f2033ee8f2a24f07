"""What the cpu device's sanitizer adds to an edit-to-result, and which missing barriers it finds."""

import re
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import MOONWARP, PROJECT, Bench, Figure

ROUNDS = 5
EXAMPLES = ["saxpy", "softmax", "matmul"]
BARRIER = re.compile(r"__sync(threads|warp)\(\)")


def added_seconds(bench: Bench, script: Path, kernels: Path) -> float:
    """Each run follows an edit, so that it compiles anew."""

    def after_an_edit(*flags: str) -> float:
        kernels.write_text(kernels.read_text() + "// An edit.\n")
        return bench.run(MOONWARP, script, "-d", "cpu", *flags).seconds

    after_an_edit()
    return statistics.median(
        after_an_edit() - after_an_edit("--no-sanitize") for _ in range(ROUNDS)
    )


def reports_a_race(bench: Bench, script: Path) -> bool:
    command: list[str | Path] = [MOONWARP, script, "-d", "cpu", "--verify-only", "--budget=2"]
    done = subprocess.run(
        command, env=bench.environment(), capture_output=True, text=True, check=False
    )
    return "a race in shared memory" in done.stdout + done.stderr


def deletions(bench: Bench, scripts: Path) -> Iterator[bool]:
    """For each barrier in the examples, whether a script reports a race without it."""
    for kernels in sorted(scripts.glob("kernels/*.cu")):
        text = kernels.read_text()
        everyone = [*scripts.glob("*.lua"), *scripts.glob("search/*.lua")]
        users = [path for path in everyone if kernels.name in path.read_text()]
        for barrier in BARRIER.finditer(text):
            kernels.write_text(text[: barrier.start()] + text[barrier.end() :])
            yield any(reports_a_race(bench, script) for script in sorted(users))
        kernels.write_text(text)


def measure(bench: Bench) -> Iterator[Figure]:
    scripts = bench.folder / "scripts"
    shutil.copytree(PROJECT / "scripts", scripts)
    for name in EXAMPLES:
        seconds = added_seconds(bench, scripts / f"{name}.lua", scripts / f"kernels/{name}.cu")
        yield Figure(f"added to an edit-to-result of {name}.lua on `cpu`", seconds, "s", at_most=1)
    found = list(deletions(bench, scripts))
    name = f"races found, with each of the examples' {len(found)} barriers deleted"
    yield Figure(name, 100 * statistics.mean(found), "%", at_least=95)
