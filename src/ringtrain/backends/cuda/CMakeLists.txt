# The library and the plugin pass each other C++ objects, so they must agree on these headers.
file(GLOB interface CONFIGURE_DEPENDS ../../device/*.h ../../device/ops/*.h
  gpu_survey.h plugin.h)
ringtrain_digest(interface_hash ${interface})
set(build_id "${CMAKE_CURRENT_BINARY_DIR}/build_id.cpp")
configure_file(build_id.cpp.in "${build_id}" @ONLY)

# The side that loads the plugin needs nothing of CUDA.
target_sources(ringtrain_compute PRIVATE gpu_choice.cpp gpu_survey.cpp plugin_loader.cpp "${build_id}"
  loaded/functions.cpp loaded/nccl_stream.cpp)
target_link_libraries(ringtrain_compute PRIVATE ${CMAKE_DL_LIBS})

set(sources
  attention/attention.cpp attention/fused_bf16.cu attention/fused_fp32.cu attention/unfused.cu
  adafactor.cu blas.cpp check.cpp column_sums.cu conv.cpp cuda_backend.cpp dnn.cpp
  dnn_descriptors.cpp elementwise.cu embedding.cu feed_forward.cu fused_pool.cu layer.cu linear.cpp
  loss.cu memory.cpp nccl.cpp norm.cu optimizer.cu plugin.cpp pool.cu residual_norm.cu rope.cu
  rows.cu sort_rows.cu streams.cpp)
list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
set(RINGTRAIN_CUDA_SOURCES ${sources} "${build_id}" CACHE INTERNAL "The plugin's sources")

if(NOT RINGTRAIN_HAVE_CUDA)
  return()
endif()

add_library(ringtrain_cuda MODULE ${RINGTRAIN_CUDA_SOURCES})
target_link_libraries(ringtrain_cuda PRIVATE
  ringtrain_compute CUDA::cudart CUDA::cublas deps::cudnn deps::nccl ${CMAKE_DL_LIBS})
set_target_properties(ringtrain_cuda PROPERTIES
  CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
target_link_options(ringtrain_cuda PRIVATE LINKER:--no-undefined)

set(nvcc_options -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers -Xptxas=--warn-on-spills
  -Wno-deprecated-gpu-targets)
if(RINGTRAIN_WERROR)
  list(APPEND nvcc_options -Werror=all-warnings)
endif()
target_compile_options(ringtrain_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
