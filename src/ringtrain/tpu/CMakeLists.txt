target_sources(ringtrain PRIVATE jax_engine.cpp jax_worker.cpp row_packing.cpp tpu_training.cpp)
