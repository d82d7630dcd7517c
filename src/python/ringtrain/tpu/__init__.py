"""The JAX worker of `ringtrain train --use_tpu`. It has no interface for other programs.

The C++ trainer keeps the flags, the data, the schedule and the output folder. It starts one worker
on each host, and sends packed batches to the first (src/ringtrain/tpu/jax_engine.cpp).
"""
