target_sources(ringtrain_compute PRIVATE
  batch.cpp key_value_cache.cpp layers.cpp optimizer.cpp optimizer_state.cpp parameters.cpp replica.cpp
  schedule.cpp tape.cpp
  ops/layers.cpp ops/loss.cpp ops/transformer.cpp)
