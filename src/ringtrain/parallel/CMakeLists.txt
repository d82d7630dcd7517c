target_sources(ringtrain PRIVATE
  array_collector.cpp bucketed_sum.cpp buckets.cpp direct_exchange.cpp distributed_optimizer.cpp
  exchange_memory.cpp full_sharding.cpp gpu_self_check.cpp gradient_exchange.cpp open_device.cpp
  replica_check.cpp shard_layout.cpp shard_ranks.cpp shard_store.cpp timings.cpp)
