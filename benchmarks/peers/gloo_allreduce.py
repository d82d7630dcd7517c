"""Times Gloo's all-reduce for benchmarks/allreduce, in the same way as allreduce_timing.h."""

import os
import time

import torch
import torch.distributed as dist

ITERATIONS = 101


def main() -> None:
    rank, ranks = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", "tcp://127.0.0.1:29517", rank=rank, world_size=ranks)
    for power in range(16, 25):
        values, seconds = torch.empty(2**power // 4), torch.empty(ITERATIONS)
        for iteration in range(ITERATIONS):
            values.fill_(rank + iteration)
            dist.barrier()
            dist.barrier()
            start = time.perf_counter()
            dist.all_reduce(values)
            seconds[iteration] = time.perf_counter() - start
            assert (values == ranks * iteration + ranks * (ranks - 1) // 2).all()
        dist.all_reduce(seconds, dist.ReduceOp.MAX)
        if rank == 0:
            print(2**power, float(seconds.median()))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
