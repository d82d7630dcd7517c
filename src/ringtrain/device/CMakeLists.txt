target_sources(ringtrain_compute PRIVATE
  allocator.cpp backend.cpp data_sheets.cpp dtype.cpp fast_paths.cpp host_backend.cpp segments.cpp tensor.cpp
  transfer.cpp untouched_memory.cpp uploader.cpp ops/op.cpp ops/operand_check.cpp)
