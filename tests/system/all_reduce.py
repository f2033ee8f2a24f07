"""A plain torch.distributed program. If it is given a file that exists, rank 2 takes it and dies."""

import os
import signal
import sys

import torch  # type: ignore[import-not-found]
import torch.distributed as dist  # type: ignore[import-not-found]

dist.init_process_group("gloo")
rank = dist.get_rank()
if rank == 2 and os.path.exists(sys.argv[1]):
    os.remove(sys.argv[1])
    os.kill(os.getpid(), signal.SIGKILL)
total = torch.tensor([rank + 1])
dist.all_reduce(total)
print(f"rank {rank} of {dist.get_world_size()} has {total.item()}")
dist.destroy_process_group()
