target_sources(ringtrain_compute PRIVATE
  batch.cpp block_map.cpp causal_attention.cpp key_value_cache.cpp layers.cpp lora.cpp optimizer.cpp
  optimizer_state.cpp parameters.cpp replica.cpp rotary_embedding.cpp sample_examples.cpp
  schedule.cpp tape.cpp ops/layers.cpp ops/loss.cpp ops/transformer.cpp)
