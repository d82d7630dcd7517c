"""Run by every rank: torch.distributed's calls, on the device that the argument names."""

import os
import sys
import time

import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

import ringtrain.torch  # noqa: F401

dist.init_process_group("ringtrain")
rank, size = dist.get_rank(), dist.get_world_size()
device = torch.device(sys.argv[1])
if device.type == "cuda":
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
ranks = range(size)


def equal(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def of(owner, *shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(owner)
    return torch.randint(0, 5, shape, generator=generator).to(device, dtype)


def total(*shape):
    return sum(of(owner, *shape) for owner in ranks)


assert dist.get_backend() == "ringtrain"
floats = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
for dtype in [*floats, torch.uint8, torch.int8, torch.int32, torch.int64, torch.bool]:
    terms = torch.stack([of(owner, 3001, dtype=dtype) for owner in ranks]).double()
    for op, expected in [
        (ReduceOp.SUM, terms.sum(0)),
        (ReduceOp.MAX, terms.amax(0)),
        (ReduceOp.MIN, terms.amin(0)),
        (ReduceOp.PRODUCT, terms.prod(0)),
    ]:
        values = of(rank, 3001, dtype=dtype)
        dist.all_reduce(values, op)
        equal(values, expected.to(dtype))
    values = of(rank, 3001, dtype=dtype)
    dist.broadcast(values, size - 1)
    equal(values, of(size - 1, 3001, dtype=dtype))

values = (size * of(rank, 4, 6)).t()[::2]
dist.all_reduce(values, ReduceOp.AVG, async_op=True).get_future().wait()
equal(values, total(4, 6).t()[::2])

with torch.inference_mode():
    values = of(rank, 4, 6).t()
    dist.all_reduce(values, async_op=True).get_future().wait()
equal(values, total(4, 6).t())

values = of(rank, 5, 2).to_sparse(1)
dist.all_reduce(values)
equal(values.to_dense(), total(5, 2))

values = [of(rank, 9000), of(rank, 4, 6).t()]
with dist.distributed_c10d._coalescing_manager(device=values[0].device):
    for tensor in values:
        dist.all_reduce(tensor)
equal(values, [total(9000), total(4, 6).t()])

values = of(rank, 7)
dist.all_reduce(values, dist._make_nccl_premul_sum(0.5))
equal(values, total(7) / 2)

values = of(rank, 7)
dist.reduce(values, size - 1)
equal(values, total(7) if rank == size - 1 else of(rank, 7))

blocks = [of(9, owner + 1, 2) for owner in ranks]
dist.all_gather(blocks, of(rank, rank + 1, 2))
equal(blocks, [of(owner, owner + 1, 2) for owner in ranks])

values = of(9, size, 5000)
dist.all_gather_into_tensor(values, of(rank, 5000))
equal(values, torch.stack([of(owner, 5000) for owner in ranks]))

values, source = of(9, 5000), of(rank, size * 5000)
dist.reduce_scatter_tensor(values, source)
equal((values, source), (total(size * 5000).chunk(size)[rank], of(rank, size * 5000)))

values = of(9, rank + 1)
dist.reduce_scatter(values, [of(rank, owner + 1) for owner in ranks])
equal(values, total(rank + 1))

values = of(9, size * (rank + 1), 2)
source = torch.cat([of(rank, owner + 1, 2) for owner in ranks])
dist.all_to_all_single(values, source, [rank + 1] * size, [owner + 1 for owner in ranks])
equal(values, torch.cat([of(owner, rank + 1, 2) for owner in ranks]))

blocks = [of(9, 3) for _ in ranks]
dist.all_to_all(blocks, [of(10 * rank + owner, 3) for owner in ranks])
equal(blocks, [of(10 * owner + rank, 3) for owner in ranks])

blocks = [of(9, 3) for _ in ranks] if rank == 0 else None
dist.gather(of(rank, 3), blocks, 0)
values = of(9, 3)
dist.scatter(values, blocks and blocks[::-1], 0)
equal(values, of(size - 1 - rank, 3))

objects = [None] * size
dist.all_gather_object(objects, {"rank": "x" * rank})
assert objects == [{"rank": "x" * owner} for owner in ranks]
objects = [rank, str(rank)]
dist.broadcast_object_list(objects, size - 1)
assert objects == [size - 1, str(size - 1)]
objects = [None] * size if rank == 0 else None
dist.gather_object([rank] * rank, objects, 0)
own = [None]
dist.scatter_object_list(own, objects, 0)
assert own == [[rank] * rank]

if size > 1:
    following, previous = (rank + 1) % size, (rank - 1) % size
    values = of(9, 100_000)
    sending = dist.P2POp(dist.isend, of(rank, 100_000), following)
    for work in dist.batch_isend_irecv([sending, dist.P2POp(dist.irecv, values, previous)]):
        work.wait()
    equal(values, of(previous, 100_000))

    values = torch.tensor([rank])
    if rank == 0:
        assert {(dist.recv(values), int(values)) for _ in ranks[1:]} == {(n, n) for n in ranks[1:]}
    else:
        dist.send(values, 0)

    # The groups overlap, and their calls are in flight together.
    members = [[0, size - 1], list(ranks[1:])]
    groups = [dist.new_group(group) for group in members]
    own = [(group, some, of(rank, 50_000)) for group, some in zip(groups, members) if rank in some]
    works = [dist.all_reduce(values, group=group, async_op=True) for group, _, values in own]
    for work, (_, some, values) in reversed(list(zip(works, own))):
        work.wait()
        equal(values, sum(of(owner, 50_000) for owner in some))


# DDP needs a future to complete while the program makes no call, and PowerSGD's hook waits for a
# further collective inside a callback.
def again(future):
    return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()


time.sleep(0.05 * rank)
future = dist.all_reduce(of(rank, 500_000), async_op=True).get_future().then(again)
while not future.done():
    time.sleep(0.01)
equal(future.wait(), [size * total(500_000)])

dist.barrier()
dist.destroy_process_group()
dist.init_process_group("ringtrain")
dist.barrier()
print("passed")
