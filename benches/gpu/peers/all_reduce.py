"""A plain torch.distributed program, in which the ranks add up their numbers."""

import os
from importlib import import_module

torch, distributed = import_module("torch"), import_module("torch.distributed")

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
distributed.init_process_group("nccl")
rank = distributed.get_rank()
total = torch.tensor([rank + 1], device="cuda")
distributed.all_reduce(total)
print(f"rank {rank} has {total.item()}.")
distributed.destroy_process_group()
