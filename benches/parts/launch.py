"""`moonwarp launch` beside torchrun and mpirun. A peer that is not installed is not measured.

The peers listen on every interface, so all three are measured in a loopback-only namespace.
"""

import json
import os
import select
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from harness import MOONWARP, PROJECT, Bench, Figure

Launcher = Callable[[int], list[str]]
LINE = "step 1200 | loss 2.3456 | lr 3.0e-04 | 51234 tokens/s | grad norm 0.9876 | ok"


def moonwarp(workers: int) -> list[str]:
    return [str(MOONWARP), "launch", "-n", str(workers), "--"]


def peers() -> dict[str, Launcher | None]:
    installed = PROJECT / "target/system-parts/pytorch/bin"
    torchrun = shutil.which("torchrun", path=installed) or shutil.which("torchrun") or ""
    mpirun = shutil.which("mpirun") or ""

    def torch(workers: int) -> list[str]:
        return [torchrun, "--no-python", "--nproc-per-node", str(workers)]

    def mpi(workers: int) -> list[str]:
        return [mpirun, "--allow-run-as-root", "--oversubscribe", "-n", str(workers)]

    return {"torchrun": torch if torchrun else None, "mpirun": mpi if mpirun else None}


@contextmanager
def sleeping(bench: Bench, launcher: Launcher) -> Iterator[tuple[int, list[int]]]:
    """Eight idle workers. Gives the launcher's id and theirs."""
    pids = bench.write("pids", "")
    # In a file, because torchrun rewrites `$$` in an argument.
    worker = bench.write("worker.sh", "echo $$ >>pids; exec sleep 60")
    command = [*launcher(8), "sh", str(worker)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=bench.folder, env=bench.environment(), stdin=quiet, stdout=quiet, stderr=quiet
    ) as process:
        try:
            while len(pids.read_text().split()) < 8:
                if process.poll() is not None:
                    raise RuntimeError(f"{command} exited {process.returncode}")
                time.sleep(0.01)
            time.sleep(0.2)
            yield process.pid, [int(pid) for pid in pids.read_text().split()]
        finally:
            process.terminate()


def status(pid: int, field: str, file: str = "status") -> int:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field + ":"))


def supervisors(launcher: int, workers: list[int]) -> set[int]:
    """The launcher, and the keeper if there is one."""
    return {launcher, status(workers[0], "PPid")}


def peak_mib(bench: Bench, launcher: Launcher) -> list[float]:
    """With the pages that the keeper shares counted once, and as the plain sum of the peaks."""
    with sleeping(bench, launcher) as (pid, workers):
        keepers = supervisors(pid, workers) - {pid}
        own = ("Private_Clean", "Private_Dirty")
        unshared = sum(status(each, field, "smaps_rollup") for each in keepers for field in own)
        whole = sum(status(each, "VmHWM") for each in keepers)
        return [(status(pid, "VmHWM") + added) / 1024 for added in (unshared, whole)]


def idle_cpu_ms(bench: Bench, launcher: Launcher) -> float:
    with sleeping(bench, launcher) as (pid, workers):

        def used() -> int:
            tasks = [Path(f"/proc/{each}/task") for each in supervisors(pid, workers)]
            files = [file for task in tasks for file in task.glob("*/schedstat")]
            if not files:
                raise RuntimeError("this kernel has no /proc/PID/schedstat")
            return sum(int(file.read_text().split()[0]) for file in files)

        before = used()
        time.sleep(2)
        return (used() - before) / 1e6


def failure_ms(bench: Bench, launcher: Launcher) -> float:
    with sleeping(bench, launcher) as (_, workers):
        handles = [os.pidfd_open(pid) for pid in workers]
        start = time.perf_counter()
        signal.pidfd_send_signal(handles[0], signal.SIGKILL)
        for handle in handles:
            select.select([handle], [], [])
            os.close(handle)
        return (time.perf_counter() - start) * 1e3


def log_megabytes_a_second(bench: Bench) -> float:
    size = 100_000_000
    worker = ["sh", "-c", f"yes '{LINE}' | head -c {size}"]
    start = time.perf_counter()
    with subprocess.Popen([*moonwarp(4), *worker], stdout=subprocess.PIPE) as host:
        subprocess.run(["cat"], stdin=host.stdout, stdout=subprocess.DEVNULL, check=True)
    if host.returncode != 0:
        raise RuntimeError(f"moonwarp exited {host.returncode}")
    return 4 * size / 1e6 / (time.perf_counter() - start)


def restart_seconds(bench: Bench) -> float:
    """From the end of the last of 16 nodes' workers to the start of the last of their successors."""
    worker = bench.write(
        "node.sh",
        """n=$TORCHELASTIC_RESTART_COUNT; date +%s.%N >>starts$n; [ $n = 1 ] && exit
        trap 'date +%s.%N >>ends; exit 1' TERM; [ $RANK = 7 ] && { sleep 1; kill $$; }; sleep 60 & wait""",
    )
    files = [bench.write(name, "") for name in ("ends", "starts1")]
    flags = ["--nnodes=16", "--rdzv-backend=c10d", "--rdzv-endpoint=localhost", "--restarts=1"]
    command = [str(MOONWARP), "launch", *flags, "sh", str(worker)]
    nodes = [
        subprocess.Popen(command, cwd=bench.folder, stderr=subprocess.DEVNULL) for _ in range(16)
    ]
    codes = [node.wait() for node in nodes]
    if any(codes):
        raise RuntimeError("a node failed")
    ended, started = (max(map(float, file.read_text().split())) for file in files)
    return started - ended


def resume_seconds(bench: Bench) -> float:
    spec = 'max_parallel = 2\n[[job]]\ncommand = "true {{ n }}"\naxes.n = { from = 1, to = 10000 }'
    command = (MOONWARP, bench.write("many.toml", spec), "--json", "many.json", "--csv", "many.csv")
    bench.run(*command)
    return bench.median_seconds(3, *command, "--resume")


def costs(bench: Bench, launcher: Launcher, runs: int) -> list[float]:
    return [
        bench.median_seconds(runs, *launcher(8), "true") * 1e3,
        *peak_mib(bench, launcher),
        statistics.median(failure_ms(bench, launcher) for _ in range(min(runs, 11))),
        idle_cpu_ms(bench, launcher),
    ]


def figures(bench: Bench) -> Iterator[Figure]:
    ours = costs(bench, moonwarp, 51)
    theirs = {name: costs(bench, peer, 3) if peer else None for name, peer in peers().items()}
    kinds = [
        ("8 trivial workers", "ms", None),
        ("peak memory", "MiB", None),
        ("peak memory, shared pages counted in each process", "MiB", None),
        ("from a failure to its siblings gone", "ms", 10),
        ("CPU time in 2 idle seconds", "ms", 0),
    ]
    for place, (kind, unit, at_most) in enumerate(kinds):
        yield Figure(kind, ours[place], unit, at_most=at_most)
        for name, values in theirs.items():
            yield Figure(f"{kind}, {name}", values[place] if values else None, unit)
    torchrun = theirs["torchrun"]
    for place, (kind, times) in enumerate([("time", 100), ("memory", 20)]):
        ratio = torchrun[place] / ours[place] if torchrun else None
        yield Figure(f"torchrun's {kind} over ours", ratio, "x", at_least=times)

    rate = statistics.median(log_megabytes_a_second(bench) for _ in range(3))
    yield Figure("log lines from 4 workers into a pipe", rate, "MB/s", at_least=200)
    many = bench.median_seconds(11, *moonwarp(256), "true") * 1e3
    yield Figure("256 trivial workers", many, "ms")
    yield Figure("their time over that of 8", many / ours[0], "x", at_most=32)
    restart = statistics.median(restart_seconds(bench) for _ in range(3))
    yield Figure("16 nodes, from their workers' end to their restart", restart, "s", at_most=1)
    yield Figure("resuming a plan of 10,000 runs", resume_seconds(bench), "s", at_most=2)


def measure(bench: Bench) -> Iterator[Figure]:
    command = (PROJECT / "tests/loopback-only", sys.executable, "-B", "-m", "parts.launch")
    report = bench.run(*command, env={"PYTHONPATH": str(PROJECT / "benches")})
    yield from (Figure(**fields) for fields in json.loads(report.stdout))


if __name__ == "__main__":
    print(json.dumps([asdict(figure) for figure in figures(Bench(Path.cwd()))]))
