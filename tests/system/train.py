"""DDP with loader workers and checkpoints. Files in the working directory plant its faults."""

import os
import signal
import threading
import time

RANK, started, told = int(os.environ["RANK"]), threading.Event(), []


def keep_talking():
    while not started.wait(0.5):
        print("starting")


def take(fault):
    if RANK == 1 and os.path.exists(fault):
        os.remove(fault)
        return True
    return False


threading.Thread(target=keep_talking, daemon=True).start()

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
optimizer, step = torch.optim.SGD(model.parameters(), lr=0.01), 0
if os.path.exists("checkpoint"):
    step, weights = torch.load("checkpoint")
    model.module.load_state_dict(weights)
batches = iter(torch.utils.data.DataLoader(torch.rand(10**6, 1), batch_size=4, num_workers=1))
signal.signal(signal.SIGTERM, lambda *_: told.append(1))
first = step
while True:
    batch = next(batches)
    optimizer.zero_grad()
    (model(batch) - 2 * batch).pow(2).mean().backward()
    optimizer.step()
    step += 1
    started.set()
    print(
        f"attempt {os.environ['TORCHELASTIC_RESTART_COUNT']} of {dist.get_world_size()} from {first}"
    )
    is_told = torch.tensor([len(told)])
    dist.all_reduce(is_told)
    if is_told:
        time.sleep(0.3)
        next(batches)
    if RANK == 0:
        torch.save((step, model.module.state_dict()), "checkpoint.new")
        os.replace("checkpoint.new", "checkpoint")
    if is_told:
        print("saved on SIGTERM")
        break
    if step > first + 1 and take("crash"):
        raise ValueError("a planted crash")
    if step > first + 1 and take("hang"):
        time.sleep(600)
    time.sleep(0.05)
