target_sources(ringtrain PRIVATE
  direct_exchange.cpp distributed_optimizer.cpp exchange_memory.cpp gpu_self_check.cpp
  gradient_exchange.cpp open_device.cpp state_collector.cpp timings.cpp)
