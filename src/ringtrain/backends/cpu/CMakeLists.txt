set(kernels adafactor.cpp attention.cpp convolution.cpp direct_convolution.cpp elementwise.cpp
  embedding.cpp feed_forward.cpp flash_attention.cpp skinny_gemm.cpp gemm.cpp layer.cpp linear.cpp loss.cpp norm.cpp optimizer.cpp
  packing.cpp pool.cpp residual_norm.cpp rope.cpp rows.cpp small_gemm.cpp team.cpp tile.cpp)
target_sources(ringtrain PRIVATE ${kernels} cpu_backend.cpp openmp.cpp primitives.cpp thread_scratch.cpp)
target_link_libraries(ringtrain PRIVATE deps::dnnl OpenMP::OpenMP_CXX)

# These let sqrt and selections vectorise. Nothing stronger will do: a NaN must reach the guard.
set(kernel_options -fno-math-errno -fno-trapping-math -ffp-contract=fast $<$<CONFIG:Release>:-O3>)
set_source_files_properties(${kernels} TARGET_DIRECTORY ringtrain
  PROPERTIES COMPILE_OPTIONS "${kernel_options}")
