"""Horovod's interface for PyTorch: `import ringtrain.horovod.torch as hvd`."""

# ruff: noqa: F401
from ringtrain.horovod.torch import elastic
from ringtrain.horovod.torch._collectives import Adasum, Average, Max, Min, Product, Sum, allgather, allgather_async, allreduce, allreduce_, allreduce_async, allreduce_async_, alltoall, barrier, broadcast, broadcast_, broadcast_async, broadcast_async_, grouped_allreduce, grouped_allreduce_, grouped_allreduce_async, grouped_allreduce_async_, join, poll, reducescatter, synchronize
from ringtrain.horovod.torch._compression import Compression
from ringtrain.horovod.torch._optimizer import DistributedOptimizer
from ringtrain.horovod.torch._ranks import HorovodInternalError, ProcessSet, add_process_set, cross_rank, cross_size, cuda_built, global_process_set, gloo_built, gloo_enabled, init, is_homogeneous, is_initialized, local_rank, local_size, mpi_built, mpi_enabled, mpi_threads_supported, nccl_built, rank, remove_process_set, rocm_built, shutdown, size
from ringtrain.horovod.torch._state import allgather_object, broadcast_object, broadcast_optimizer_state, broadcast_parameters
