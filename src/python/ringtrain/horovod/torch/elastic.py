"""Refuses Horovod's elastic training."""

from typing import NoReturn


def __getattr__(name: str) -> NoReturn:
    if name not in ("run", "TorchState", "ElasticSampler", "State", "ObjectState"):
        raise AttributeError(name)
    raise NotImplementedError(
        f"ringtrain has no hvd.elastic.{name}, because a Slurm job keeps its size. Save "
        "checkpoints instead, and start the job with `ringtrain submit --resumable`, so that it is "
        "requeued after a time limit or a preemption. docs/pytorch.md shows how."
    )
