"""Run by every rank: what ringtrain.horovod.torch does beyond the script that Horovod also runs."""

import pytest
import torch
import torch.distributed as dist
from problem import Branches, check, loss_of

import ringtrain.horovod.torch as hvd
import ringtrain.torch

with pytest.raises(ValueError, match=r"Call hvd\.init"):
    hvd.rank()
with pytest.raises(NotImplementedError, match="submit --resumable"):
    hvd.elastic.run(print)
hvd.init()
rank, size = hvd.rank(), hvd.size()
assert (hvd.local_rank(), hvd.local_size(), hvd.cross_rank(), hvd.cross_size()) == (
    rank,
    size,
    0,
    1,
)

# Both interfaces, and the one for arrays, work in one program.
dist.init_process_group("ringtrain")
values = [torch.ones(100_000) for _ in range(2)]
handle, work = (
    hvd.allreduce_async_(values[0], op=hvd.Sum),
    dist.all_reduce(values[1], async_op=True),
)
work.wait()
while not hvd.poll(handle):
    pass
assert ringtrain.init().allreduce(values[0] + values[1]).unique().tolist() == [2 * size * size]

ends = hvd.add_process_set({0, size - 1})
if ends.included():
    assert hvd.broadcast(torch.tensor(rank), size - 1, process_set=ends) == size - 1
    assert hvd.allreduce(torch.tensor(rank + 0.0), process_set=ends) == (size - 1) / 2
else:
    with pytest.raises(ValueError, match="not in the process set"):
        hvd.barrier(ends)


def adam_with_schedule(model, wrap):
    """The scheduler is made before the optimizer is wrapped, and the optimizer has no names."""
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, eps=1e-3)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    if wrap:
        optimizer = hvd.DistributedOptimizer(optimizer)
        hvd.broadcast_parameters(model.named_parameters(), 0)
        hvd.broadcast_optimizer_state(optimizer, 0)
    for step in range(3):

        def closure(step=step):
            optimizer.zero_grad(set_to_none=False)
            loss_of(model, step, *((rank, size) if wrap else ())).backward()

        optimizer.step(closure)
        schedule.step()
    return model.state_dict()


expected = adam_with_schedule(Branches(0), wrap=False)
check("AdamW", adam_with_schedule(Branches(rank), wrap=True), expected)

table = torch.nn.Embedding(size + 1, 1, sparse=True, _weight=torch.zeros(size + 1, 1))
optimizer = hvd.DistributedOptimizer(torch.optim.SGD(table.parameters(), 1), op=hvd.Sum)
table(torch.tensor([0, rank])).sum().backward()
if size > 1:
    with pytest.raises(AssertionError, match="while the gradients are in flight"):
        optimizer.zero_grad()
optimizer.step()
assert table.weight.flatten().tolist() == [-size - 1] + [-1] * (size - 1) + [0]

assert hvd.allreduce(torch.tensor(rank == 0), op=hvd.Max)

values = torch.ones(2)
handles = {hvd.allreduce_async_(values, postscale_factor=10)}
while not all(map(hvd.poll, handles)):
    pass
assert values.tolist() == [10, 10]

layer = torch.nn.Linear(1, 1)
torch.nn.init.zeros_(layer.weight).requires_grad_(False)
optimizer = hvd.DistributedOptimizer(torch.optim.SGD(layer.parameters(), 1), op=hvd.Sum)
layer.weight.requires_grad_(True)
layer(torch.ones(1)).backward()
optimizer.step()
assert layer.weight.item() == -size

compiled = torch.compile(lambda values: hvd.allreduce(values + 1, op=hvd.Sum) * 2, backend="eager")
assert compiled(torch.zeros(1)).item() == 2 * size

# Calls without names are matched again after the ranks have made different numbers of them.
for _ in range(rank):
    hvd.allreduce(torch.ones(3), op=hvd.Adasum)
hvd.join()
assert hvd.allreduce(torch.tensor(rank), op=hvd.Max) == size - 1

# Rank 0 joins with a call in flight that the others make only after another one.
if rank == 0:
    hvd.allreduce_async(torch.ones(1), name="second")
else:
    assert hvd.allreduce(torch.ones(1), name="first", op=hvd.Sum) == size - 1
    assert hvd.allreduce(torch.ones(1), name="second") == 1
hvd.join()

# A call that nobody waits for does not fail a job that has finished its work.
if rank == 0 and size > 1:
    hvd.allreduce_async(torch.ones(1), name="alone")
    with pytest.raises(ValueError, match="already in flight"):
        hvd.allreduce(torch.ones(1), name="alone")
print("passed")
