"""Time one workload under DDP, FSDP2 or Horovod. Start it with mpirun; prints one JSON line."""

from __future__ import annotations

import argparse
import importlib
import itertools
import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import nn
from torch_workloads import NAMES, Batch, Workload, build

EXIT_NO_CUDA = 77


def join_ranks(device: torch.device, rank: int, ranks: int) -> None:
    if dist.is_initialized():
        return
    address = f"tcp://127.0.0.1:{os.environ.get('MASTER_PORT', '29517')}"
    backend = "nccl" if device.type == "cuda" else "gloo"
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group(backend, address, rank=rank, world_size=ranks)


def adam(model: nn.Module) -> torch.optim.Optimizer:
    """The fastest kind. PyTorch has a fused one for CPUs from 2.4."""
    kind = "fused" if torch.__version__ >= (2, 4) or next(model.parameters()).is_cuda else "foreach"
    return torch.optim.Adam(model.parameters(), 1e-4, **{kind: True})


def under_ddp(
    model: nn.Module, device: torch.device, rank: int, ranks: int
) -> tuple[nn.Module, torch.optim.Optimizer]:
    if ranks > 1:
        join_ranks(device, rank, ranks)
        model = nn.parallel.DistributedDataParallel(
            model, gradient_as_bucket_view=True, broadcast_buffers=False
        )
    return model, adam(model)


def repeated_layers(module: nn.Module) -> list[nn.Module]:
    if isinstance(module, nn.ModuleList):
        return list(module)
    return [layer for child in module.children() for layer in repeated_layers(child)]


def under_fsdp2(
    model: nn.Module, device: torch.device, rank: int, ranks: int, bf16: bool
) -> tuple[nn.Module, torch.optim.Optimizer]:
    """Each repeated layer is a unit, as PyTorch's tutorial has it and as in ringtrain."""
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

    join_ranks(device, rank, ranks)
    mesh = dist.init_device_mesh(device.type, (ranks,))
    policy = MixedPrecisionPolicy(torch.bfloat16 if bf16 else None, reduce_dtype=torch.float32)
    for unit in (*repeated_layers(model), model):
        fully_shard(unit, mesh=mesh, mp_policy=policy)
    return model, adam(model)


def under_horovod(model: nn.Module, module: str) -> tuple[nn.Module, torch.optim.Optimizer]:
    hvd = importlib.import_module(module)
    hvd.init()
    hvd.broadcast_parameters(model.state_dict(), root_rank=0)
    return model, hvd.DistributedOptimizer(adam(model), model.named_parameters())


class Trainer:
    def __init__(
        self,
        workload: Workload,
        args: argparse.Namespace,
        device: torch.device,
        rank: int,
        ranks: int,
    ) -> None:
        self.bf16 = args.precision == "bf16"
        if args.ringtrain and args.engine != "horovod":
            importlib.import_module("ringtrain.torch")
            dist.init_process_group("ringtrain")
        if args.engine == "ddp":
            self.forward, self.optimizer = under_ddp(workload.model, device, rank, ranks)
        elif args.engine == "fsdp2":
            self.forward, self.optimizer = under_fsdp2(
                workload.model, device, rank, ranks, self.bf16
            )
        else:
            module = "ringtrain.horovod.torch" if args.ringtrain else "horovod.torch"
            self.forward, self.optimizer = under_horovod(workload.model, module)
        self.device = device
        self.cuda_graphs = args.cuda_graphs
        if args.compile or args.cuda_graphs:
            mode = "reduce-overhead" if args.cuda_graphs else None
            self.forward = torch.compile(self.forward, mode=mode)
            # One compilation serves all buckets. Each bucket still gets its own CUDA graph.
            for batch in workload.cycle:
                for ids, axis in itertools.product((batch.inputs, batch.targets), (0, 1)):
                    torch._dynamo.maybe_mark_dynamic(ids, axis)

    def train(self, batches: Iterable[Batch]) -> tuple[float, int]:
        """Gives the seconds and the items. The host waits for a GPU only after the last batch."""
        start = time.perf_counter()
        items = 0
        for batch in batches:
            if self.cuda_graphs:
                torch.compiler.cudagraph_mark_step_begin()
            self.optimizer.zero_grad()
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
                self.loss = self.forward(batch.inputs, batch.targets)
            self.loss.backward()
            self.optimizer.step()
            items += batch.items
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter() - start, items


def time_steps(
    trainer: Trainer, workload: Workload, steps: int, rounds: int, max_seconds: float | None
) -> tuple[list[float], float]:
    """The seconds of each step, or of each round's mean step, and the mean items of a step."""
    steps = workload.whole_steps(steps)
    count, length = (rounds, steps) if rounds else (steps, 1)
    timed: list[tuple[float, int]] = []
    while len(timed) < count:
        timed.append(trainer.train(itertools.islice(workload.batches, length)))
        if max_seconds and sum(seconds for seconds, _ in timed) + timed[-1][0] > max_seconds:
            break
    if not trainer.loss.isfinite():
        sys.exit("The loss is not finite.")
    items = statistics.fmean(items for _, items in timed)
    return [seconds / length for seconds, _ in timed], items / length


def gpu_figures(device: torch.device, cuda_graphs: bool) -> dict[str, int]:
    figures = {
        "peak_allocated_bytes": torch.cuda.max_memory_allocated(device),
        "peak_reserved_bytes": torch.cuda.max_memory_reserved(device),
    }
    if cuda_graphs:
        figures["cuda_graph_skips"] = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    return figures


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=NAMES)
    parser.add_argument("--engine", choices=["ddp", "fsdp2", "horovod"], default="ddp")
    parser.add_argument("--ringtrain", action="store_true", help="use ringtrain's collectives")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--recompute", action="store_true", help="for the language models")
    parser.add_argument("--cuda-graphs", action="store_true", help="compile with CUDA graphs")
    parser.add_argument("--tokens", type=int, default=4096, help="per step of ragged text")
    parser.add_argument("--small", action="store_true", help="a tiny transformer, for tests")
    parser.add_argument("--warmup", type=int, default=3, help="steps for each batch shape")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument(
        "--rounds", type=int, default=0, help="time rounds of --steps steps, and not single steps"
    )
    parser.add_argument(
        "--max-seconds", type=float, help="on one rank: time no more rounds than fit in this"
    )
    args = parser.parse_args()
    if min(args.tokens, args.steps) < 1 or min(args.warmup, args.rounds) < 0:
        parser.error(
            "--tokens and --steps must be at least 1, and --warmup and --rounds at least 0"
        )
    return args


def main() -> None:
    args = parse_arguments()
    if args.device == "cuda" and not torch.cuda.is_available():
        reason = "cannot use this machine's GPU" if torch.version.cuda else "was built without CUDA"
        print(f"PyTorch {torch.__version__} {reason}.", file=sys.stderr)
        sys.exit(EXIT_NO_CUDA)

    rank = int(os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("PMI_RANK", "0")))
    ranks = int(os.environ.get("OMPI_COMM_WORLD_SIZE", os.environ.get("PMI_SIZE", "1")))
    device = torch.device(args.device, rank) if args.device == "cuda" else torch.device("cpu")
    torch.set_num_threads(1)
    torch.manual_seed(rank)
    # fp32 is true fp32, as in ringtrain. By default PyTorch uses TF32 in convolutions.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True

    workload = build(args.workload, device, args.tokens, args.small)
    if args.recompute:
        workload.model.model.gradient_checkpointing_enable({"use_reentrant": False})
    trainer = Trainer(workload, args, device, rank, ranks)
    warmup_seconds, _ = trainer.train(workload.warmup_batches(args.warmup))
    seconds, items = time_steps(trainer, workload, args.steps, args.rounds, args.max_seconds)
    # Single steps of different buckets do unequal work, so their median would mean little.
    unequal = workload.cycle and not args.rounds
    step = statistics.fmean(seconds) if unequal else statistics.median(seconds)
    if rank == 0:
        result = vars(args) | {
            "torch": torch.__version__,
            "ranks": ranks,
            "parameters": sum(p.numel() for p in workload.model.parameters()),
            "step_seconds": round(step, 6),
            "fastest_step_seconds": round(min(seconds), 6),
            "items_per_second": round(ranks * items / step, 1),
            "peak_rss_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
            "padding_share": round(workload.padding_share(), 4),
            "warmup_seconds": round(warmup_seconds, 1),
        }
        if device.type == "cuda":
            result |= gpu_figures(device, args.cuda_graphs)
        print(json.dumps(result))
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
