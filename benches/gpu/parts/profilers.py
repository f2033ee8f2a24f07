"""Runs moonwarp under Nsight Compute and Compute Sanitizer, which must follow it into its worker."""

from gpu.nvidia_tools import MEMCHECK, NCU, kernel_times
from gpu.scripts import run_script
from gpu.workloads import MIB, copy, matmul
from gpu.workspace import Workspace

WORKLOADS = [copy(16 * MIB), matmul(512)]


def profile_each_state_once(work: Workspace) -> None:
    under = [*NCU, "--profile-from-start", "off"]
    outcome, _ = run_script(
        work, "ncu-profile", "measure.lua", ["--profile"], workloads=WORKLOADS, under=under
    )
    seen = len(kernel_times(outcome.succeeded().stdout))
    work.check("ncu with --profile", seen == len(WORKLOADS), f"{seen} of {len(WORKLOADS)} kernels")


def notice_the_tool(work: Workspace, name: str, under: list[str]) -> str:
    """A gate would never open under a tool, so moonwarp must leave it out unasked."""
    flags = ["--target-samples", 10, "--no-batch"]
    outcome, states = run_script(work, name, "measure.lua", flags, workloads=WORKLOADS, under=under)
    is_ungated = all("no_gate" in state.own("notes") for state in states)
    work.check(f"{name} turns the gate off", is_ungated and outcome.code == 0)
    return outcome.stdout


def sanitize_features(work: Workspace) -> None:
    # The `features` part judges the states.
    outcome, states = run_script(
        work, "memcheck-features", "features.lua", ["--run-once"], under=MEMCHECK
    )
    ran = sum(state.is_measured for state in states)
    is_clean = "ERROR SUMMARY: 0 errors" in outcome.stdout
    work.check("the features under memcheck", is_clean and ran > 0, f"{ran} of {len(states)} ran")


def run(work: Workspace) -> None:
    work.need_gpu()
    with work.attempt("ncu with --profile"):
        profile_each_state_once(work)
    with work.attempt("ncu"):
        printed = notice_the_tool(work, "ncu", [*NCU, "--kernel-name", "selftest_copy"])
        work.check("ncu sees the samples", len(kernel_times(printed)) >= 10)
    with work.attempt("memcheck"):
        printed = notice_the_tool(work, "memcheck", MEMCHECK)
        work.check("the harness under memcheck", "ERROR SUMMARY: 0 errors" in printed)
    with work.attempt("the features under memcheck"):
        sanitize_features(work)
