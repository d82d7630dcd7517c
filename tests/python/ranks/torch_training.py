"""Run by every rank: DDP and FSDP2 give one process's weights. Arguments: a device and a folder."""

import os
import sys

import torch
import torch.distributed as dist
from problem import Branches, check, loss_of, one_process, sgd
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel

import ringtrain.torch  # noqa: F401

STEPS = 4
dist.init_process_group("ringtrain")
rank, size = dist.get_rank(), dist.get_world_size()
device = sys.argv[1]
if device == "cuda":
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))


def train(model, rare=True, rank=rank, size=size):
    optimizer = sgd(model)
    for step in range(STEPS):
        optimizer.zero_grad()
        loss_of(model, step, rank, size, device, rare).backward()
        optimizer.step()


def without_rare(seed):
    model = Branches(seed).to(device)
    model.rare.requires_grad_(False)
    return model


model = Branches(rank).to(device)
train(DistributedDataParallel(model, find_unused_parameters=True, bucket_cap_mb=0.2))
check("DDP with unused parameters", model.state_dict(), one_process(STEPS))

expected = one_process(STEPS, rare=False)
for options in [{"gradient_as_bucket_view": True, "bucket_cap_mb": 0.2}, {"static_graph": True}]:
    model = without_rare(rank)
    train(DistributedDataParallel(model, **options), rare=False)
    check(f"DDP with {options}", model.state_dict(), expected)

model = without_rare(rank)
wrapped = DistributedDataParallel(model, bucket_cap_mb=0.2)
wrapped.register_comm_hook(None, fp16_compress_hook)
train(wrapped, rare=False)
check("DDP with fp16 gradients", model.state_dict(), expected, tolerance=1e-3)

model = without_rare(rank)
train(torch.compile(DistributedDataParallel(model), backend="eager"), rare=False)
check("compiled DDP", model.state_dict(), expected)

members = list(range(size))[-2:]
pair = dist.new_group(members)
if rank in members:
    model = without_rare(members.index(rank))
    wrapped = DistributedDataParallel(model, process_group=pair)
    train(wrapped, False, members.index(rank), len(members))
    check("DDP in a sub-group", model.state_dict(), expected)

# The last rank has one batch, and the others have three.
model = without_rare(rank)
wrapped = DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
with wrapped.join():
    for step in range(1 if rank == size - 1 else 3):
        optimizer.zero_grad()
        loss_of(wrapped, step, rank, size, device, rare=False).backward()
        optimizer.step()
first = model.head.weight.detach().clone()
dist.broadcast(first, 0)
assert torch.equal(first, model.head.weight)

if torch.__version__ >= (2, 6):
    import torch.distributed.checkpoint as checkpoint
    from torch.distributed.checkpoint.state_dict import StateDictOptions, set_model_state_dict
    from torch.distributed.fsdp import fully_shard

    def sharded(seed, mesh):
        model = without_rare(seed)
        for unit in (model.head, model):
            fully_shard(unit, mesh=mesh)
        return model

    def whole(model):
        return {name: values.full_tensor() for name, values in model.state_dict().items()}

    meshes = [dist.init_device_mesh(device, (size,))]
    meshes.append(dist.init_device_mesh(device, (size, 1), mesh_dim_names=("replicate", "shard")))
    for mesh in meshes:
        model = sharded(0, mesh)
        train(model, rare=False)
        check(f"FSDP2 on a mesh of {tuple(mesh.shape)}", whole(model), expected)

    checkpoint.async_save(model.state_dict(), checkpoint_id=sys.argv[2]).result()
    model = sharded(1, meshes[0])
    checkpoint.load(model.state_dict(), checkpoint_id=sys.argv[2])
    check("a distributed checkpoint", whole(model), expected)

    model = sharded(1, meshes[0])
    options = StateDictOptions(full_state_dict=True, broadcast_from_rank0=True)
    set_model_state_dict(model, dict(expected) if rank == 0 else {}, options=options)
    check("weights from rank 0", whole(model), expected)

dist.destroy_process_group()
print("passed")
