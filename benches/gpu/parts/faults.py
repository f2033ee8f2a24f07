"""Runs all that crashes or stops a kernel on purpose, and sees that the card still measures."""

from gpu.findings import Verdict
from gpu.nvidia_tools import MEMCHECK
from gpu.scripts import run_files, run_script
from gpu.workloads import SELFTEST, Buffer, Workload, spin
from gpu.workspace import Workspace

STRAY_STORE = Workload("stray-store", SELFTEST, "selftest_store", [Buffer(1), 1 << 40, 7])


def selftest(work: Workspace) -> None:
    outcome = work.run("selftest", work.binary, "selftest", "-d", work.card.id)
    failures = [line for line in outcome.stdout.splitlines() if "FAIL" in line]
    if not failures:
        outcome.succeeded()
    work.check("selftest", not failures, "; ".join(failures))


def sanitize_a_stray_store(work: Workspace) -> None:
    """Without this, a clean report could mean that the sanitizer never saw the worker."""
    work.need_gpu()
    under = [*MEMCHECK, "--error-exitcode", 1]
    outcome, _ = run_script(
        work, "memcheck", "measure.lua", ["--run-once"], workloads=[STRAY_STORE], under=under
    )
    work.check("memcheck finds a stray store", "Invalid __global__ write" in outcome.stdout)


def run(work: Workspace) -> None:
    with work.attempt("selftest"):
        selftest(work)
    with work.attempt("conformance scripts"):
        work.need_kernels_to_run()
        run_files(work, "tests/lua/*.lua")
    with work.attempt("memcheck finds a stray store"):
        sanitize_a_stray_store(work)
    _, [state] = run_script(work, "afterwards", "measure.lua", workloads=[spin(100_000)])
    work.record("a 100 us spin afterwards", Verdict.MEASURED, f"{state.median:.2f} us")
