"""Runs an all-reduce over NCCL under `moonwarp launch`, with a worker for each GPU."""

import sys
from pathlib import Path

from gpu.findings import Verdict
from gpu.workspace import Workspace

PROGRAM = Path(__file__).parent.parent / "peers/all_reduce.py"
ENVIRONMENT = ["--env", "NCCL_DEBUG=INFO", "--env", "NCCL_SOCKET_IFNAME=lo"]


def run(work: Workspace) -> None:
    work.need_gpu()
    work.need_kernels_to_run()
    work.need_modules("torch")
    ranks = work.card.gpu_count
    total = sum(range(1, ranks + 1))
    for name, flags in {"all-gpus-visible": [], "isolated-gpus": ["--isolate-gpus"]}.items():
        with work.attempt(name):
            launch = [work.binary, "launch", "-n", "gpu", "--grace", "5s", *ENVIRONMENT, *flags]
            printed = work.run(name, *launch, "--", sys.executable, PROGRAM).succeeded().stdout
            right = sum(f"rank {rank} has {total}." in printed for rank in range(ranks))
            work.check(name, right == ranks, f"{right} of {ranks} ranks have the sum")
    if ranks == 1:
        work.record("traffic between GPUs", Verdict.CANNOT, "it needs two GPUs")
