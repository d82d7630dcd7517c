"""Run by every rank, with ringtrain's import or with Horovod's. Arguments: a device and a file.

Rank 0 saves its results in the file, so that the two can be compared.
"""

import sys
import time

import torch
from problem import Branches, check, loss_of, one_process, sgd

import ringtrain.horovod.torch as hvd

STEPS = 4
hvd.init()
rank, size = hvd.rank(), hvd.size()
device = sys.argv[1]
if device == "cuda":
    torch.cuda.set_device(hvd.local_rank())
results = {}


def keep(what, found, expected, tolerance=2e-6):
    check(what, found, expected, tolerance)
    results[what] = {name: values.detach().cpu() for name, values in found.items()}


def keep_tensor(what, found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), what
    keep(what, {"": found.detach()}, {"": expected})


def distributed(**options):
    model = Branches(rank).to(device)
    optimizer = hvd.DistributedOptimizer(sgd(model), model.named_parameters(), **options)
    hvd.broadcast_parameters(model.state_dict(), root_rank=0)
    hvd.broadcast_optimizer_state(optimizer, root_rank=0)
    return model, optimizer


def train(passes=1, clip=None, **options):
    model, optimizer = distributed(backward_passes_per_step=passes, **options)
    for step in range(STEPS):
        optimizer.zero_grad()
        for _ in range(passes):
            (loss_of(model, step, rank, size, device) / passes).backward()
        if clip:
            optimizer.synchronize()
            torch.nn.utils.clip_grad_norm_(model.parameters(), clip)
            with optimizer.skip_synchronize():
                optimizer.step()
        else:
            optimizer.step()
    return model.state_dict()


expected = one_process(STEPS)
keep("training", train(), expected)
keep("accumulation", train(passes=2, gradient_predivide_factor=2.0), expected)
keep("clipping", train(clip=0.5), one_process(STEPS, clip=0.5))
keep("fp16", train(compression=hvd.Compression.fp16), expected, tolerance=1e-3)

# Only rank 0 has loaded a checkpoint.
model = Branches(0).to(device)
optimizer = sgd(model)
for step in range(2 if rank == 0 else 0):
    optimizer.zero_grad()
    loss_of(model, step, device=device).backward()
    optimizer.step()
state = optimizer.state_dict()
optimizer = hvd.DistributedOptimizer(sgd(model), model.named_parameters())
optimizer.load_state_dict(state)
hvd.broadcast_parameters(model.state_dict(), root_rank=0)
hvd.broadcast_optimizer_state(optimizer, root_rank=0)
for step in range(2, STEPS):
    optimizer.zero_grad()
    loss_of(model, step, rank, size, device).backward()
    optimizer.step()
keep("resuming", model.state_dict(), expected)


def of(owner, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(owner))


def own(*shape):
    return of(rank, *shape).to(device)


def total(*shape):
    return sum(of(owner, *shape) for owner in range(size))


names = ["a", "b", "c"][:: -1 if rank % 2 else 1]
handles = {name: hvd.allreduce_async(own(ord(name)), name=name, op=hvd.Sum) for name in names}
found = {name: hvd.synchronize(handle) for name, handle in handles.items()}
keep("names in any order", found, {name: total(ord(name)) for name in names})

values = own(5, 2).requires_grad_()
average = hvd.allreduce(values)
keep_tensor("allreduce", average, total(5, 2) / size)
keep_tensor("its input", values, of(rank, 5, 2))
keep_tensor("its gradient", torch.autograd.grad(average, values, own(5, 2))[0], total(5, 2) / size)
scaled = hvd.allreduce(values, op=hvd.Sum, prescale_factor=0.5, postscale_factor=0.25)
keep_tensor("scale factors", scaled, total(5, 2) / 8)
keep_tensor("integers", hvd.allreduce(torch.tensor([rank + 1])), torch.tensor([(size + 1) // 2]))
keep_tensor("a group", hvd.grouped_allreduce([own(3), own(4)], name="g")[1], total(4) / size)
keep_tensor("broadcast", hvd.broadcast(values, root_rank=size - 1), of(size - 1, 5, 2))
rows = torch.cat([of(owner, owner + 1, 2) for owner in range(size)])
keep_tensor("allgather", hvd.allgather(own(rank + 1, 2)), rows)
shares = torch.tensor_split(total(5, 2) / size, size)
keep_tensor("reducescatter", hvd.reducescatter(values), shares[rank])
received, splits = hvd.alltoall(own(size * (rank + 1), 2), splits=[rank + 1] * size)
blocks = [of(owner, size * (owner + 1), 2).chunk(size)[rank] for owner in range(size)]
keep_tensor("alltoall", received, torch.cat(blocks))
assert splits.tolist() == [owner + 1 for owner in range(size)]
assert hvd.broadcast_object({"rank": rank}, size - 1) == {"rank": size - 1}
assert hvd.allgather_object("x" * rank) == ["x" * owner for owner in range(size)]

# Only Horovod defines these gradients, so they are compared with its own.
for function, arguments in [("allgather", ()), ("broadcast", (0,)), ("reducescatter", ())]:
    output = getattr(hvd, function)(values, *arguments)
    gradient = torch.autograd.grad(output, values, own(*output.shape))[0]
    results[f"gradient of {function}"] = {"": gradient.cpu()}

# Rank r has size - r batches. A rank that has joined still counts in the average.
for batch in range(size - rank):
    active = range(size - batch)
    expected = sum(of(owner, 100_000) for owner in active) / size
    keep_tensor(f"join, batch {batch}", hvd.allreduce(own(100_000), name="x"), expected)
time.sleep(1 if rank == 0 else 0)
assert (hvd.join(hvd.local_rank()) if device == "cuda" else hvd.join()) == 0


def adasum(vectors):
    """Equation 2 of the paper, applied to pairs, to pairs of pairs, and so on."""
    if len(vectors) == 1:
        return vectors[0]
    half = 2 ** ((len(vectors) - 1).bit_length() - 1)
    a, b = adasum(vectors[:half]).double(), adasum(vectors[half:]).double()
    if not a.any() or not b.any():
        return (a + b).float()
    dot = (a * b).sum()
    return ((1 - dot / (2 * (a * a).sum())) * a + (1 - dot / (2 * (b * b).sum())) * b).float()


# Horovod's Adasum needs a power of two. On the GPUs of one node, Adasum is an average.
if device == "cpu" and (size != 3 or "ringtrain" in sys.modules):
    vectors = [of(owner, 50_001) + of(9, 50_001) for owner in range(size)]
    keep_tensor("Adasum", hvd.allreduce(vectors[rank], name="v", op=hvd.Adasum), adasum(vectors))

    model, optimizer = distributed(op=hvd.Adasum)
    optimizer.zero_grad()
    loss_of(model, 0, rank, size).backward()
    optimizer.step()
    replicas = [Branches(0) for _ in range(size)]
    for owner, replica in enumerate(replicas):
        loss_of(replica, 0, owner, size).backward()
        sgd(replica).step()
    expected = {
        name: start + adasum([replica.state_dict()[name] - start for replica in replicas])
        for name, start in Branches(0).state_dict().items()
    }
    keep("an Adasum step", model.state_dict(), expected)

if rank == 0:
    torch.save(results, sys.argv[2])
print("passed")
