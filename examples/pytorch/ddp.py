"""Trains a small network with DistributedDataParallel. On USR1 it saves and exits with 75, and
running it again resumes.

    ringtrain submit --nodes=2 --gpus-per-node=4 --resumable -- python3 ddp.py --output_dir=run
"""

import argparse
import os
import signal
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

STOPPED = 75  # The exit code that asks for a requeue


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--output_dir", type=Path, default="pytorch")
    parser.add_argument("--train_steps", type=int, default=2000)
    parser.add_argument("--backend", choices=["nccl", "gloo", "ringtrain"])
    options = parser.parse_args()

    # The handler only takes note. A signal may come in the middle of a step, or come twice.
    signals: list[int] = []
    for number in signal.SIGUSR1, signal.SIGTERM:
        signal.signal(number, lambda received, _frame: signals.append(received))

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    if options.backend == "ringtrain":
        import ringtrain.torch  # noqa: F401
    dist.init_process_group(options.backend or ("nccl" if device.type == "cuda" else "gloo"))
    try:
        return train(options, device, signals)
    finally:
        dist.destroy_process_group()


def train(options: argparse.Namespace, device: torch.device, signals: list[int]) -> int:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(10, 64), nn.ReLU(), nn.Linear(64, 10)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    checkpoint, done = options.output_dir / "checkpoint.pt", 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]
        report(f"resuming from step {done}")
    parallel = nn.parallel.DistributedDataParallel(model)

    for step in range(done + 1, options.train_steps + 1):
        inputs, labels = batch(step, device)
        loss = nn.functional.cross_entropy(parallel(inputs), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            report(f"step {step}: loss {loss.item():.4f}")

        # The ranks get the signal at different moments, but must stop after the same step.
        votes = torch.tensor(len(signals), device=device)
        dist.all_reduce(votes)
        if (votes or step % 1000 == 0 or step == options.train_steps) and dist.get_rank() == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
            save(state, checkpoint)
        if votes and step < options.train_steps:
            report(f"stopped at step {step}")
            return STOPPED
    return 0


def batch(step: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Random numbers, labelled with the position of the largest. Each rank and step has its own."""
    generator = torch.Generator().manual_seed(step * dist.get_world_size() + dist.get_rank())
    inputs = torch.randn(64, 10, generator=generator).to(device)
    return inputs, inputs.argmax(dim=1)


def save(state: dict, path: Path) -> None:
    """The file gets its name only when it is whole, so a kill cannot destroy the last one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def report(line: str) -> None:
    if dist.get_rank() == 0:
        print(line)


if __name__ == "__main__":
    sys.exit(main())
