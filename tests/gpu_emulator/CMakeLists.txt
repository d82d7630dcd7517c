if(NOT RINGTRAIN_HAVE_CUDA)
  message(NOTICE "ringtrain: leaving out the GPU emulator's tests, which need CUDA's headers.")
  return()
endif()
ringtrain_find_plain(blas cblas.h "cblas;blas")
if(NOT blas_FOUND)
  message(FATAL_ERROR "The GPU emulator's tests need the reference BLAS (Debian: libblas-dev). "
    "Install it, or set -DRINGTRAIN_TESTS=OFF.")
endif()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

# In place of cudart, cuBLAS and NCCL, and ahead of cuDNN. It uses nothing of the product.
add_library(gpu_emulator SHARED
  machine/async_copy.cpp machine/counts.cpp machine/fault.cpp machine/fiber.cpp machine/grid.cpp
  machine/launch.cpp machine/memory.cpp machine/settings.cpp machine/shared_memory.cpp
  machine/streams.cpp machine/tensor_cores.cpp
  stand_ins/clique.cpp stand_ins/cublas.cpp stand_ins/cudnn.cpp stand_ins/cudnn_convolution.cpp
  stand_ins/devices.cpp stand_ins/nccl.cpp stand_ins/nccl_exchange.cpp stand_ins/runtime.cpp)
target_include_directories(gpu_emulator PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_include_directories(gpu_emulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} "${nccl_INCLUDE_DIR}")
target_link_libraries(gpu_emulator PUBLIC deps::cudnn PRIVATE deps::blas ${CMAKE_DL_LIBS})
ringtrain_precompile(gpu_emulator)
# The fibers' switch keeps no shadow stack, so the library must not claim to.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(machine/fiber.cpp PROPERTIES COMPILE_OPTIONS -fcf-protection=none)
endif()

# compile_for_emulator(FILE...): .cu files become host code. A GPU faults on a misaligned access.
function(compile_for_emulator)
  set(options -include "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/device_code.h" -Wno-unknown-pragmas
    -fsanitize=alignment -fsanitize-undefined-trap-on-error)
  list(FILTER ARGV INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${ARGV} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${options}")
endfunction()

# All of the plugin but bf16 attention, of which mutants/ has a second version.
set(common_sources ${RINGTRAIN_CUDA_SOURCES})
set(bf16_attention "${PROJECT_SOURCE_DIR}/src/ringtrain/backends/cuda/attention/fused_bf16.cu")
list(REMOVE_ITEM common_sources "${bf16_attention}")
add_library(emulated_plugin_objects OBJECT ${common_sources})
compile_for_emulator(${common_sources})
target_include_directories(emulated_plugin_objects BEFORE PUBLIC substitute)
target_link_libraries(emulated_plugin_objects PUBLIC ringtrain_compute gpu_emulator ${CMAKE_DL_LIBS})
set_target_properties(emulated_plugin_objects PROPERTIES CXX_VISIBILITY_PRESET hidden)

function(add_emulated_plugin name attention_source)
  add_library(${name} MODULE "${attention_source}")
  compile_for_emulator("${attention_source}")
  target_link_libraries(${name} PRIVATE emulated_plugin_objects)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  # A call that has no stand-in is found here, and not when a test loads the plugin.
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
endfunction()

add_emulated_plugin(ringtrain_cuda_emulated "${bf16_attention}")
add_subdirectory(mutants)

set(planted_sources planted/collectives.cpp planted/kernels.cu planted/libraries.cpp
  planted/main.cpp planted/shared_memory.cu planted/tensor_cores.cu)
add_executable(planted ${planted_sources})
compile_for_emulator(${planted_sources})
target_include_directories(planted PRIVATE substitute)
target_link_libraries(planted PRIVATE gpu_emulator)

add_library(loaded_abi OBJECT loaded_abi.cpp)
target_link_libraries(loaded_abi PRIVATE ringtrain_compute gpu_emulator)

add_executable(compare_layouts compare_layouts.cu)
compile_for_emulator(compare_layouts.cu)
target_include_directories(compare_layouts PRIVATE substitute)
target_link_libraries(compare_layouts PRIVATE gpu_emulator)
# test_cute_layouts.py compiles against CuTe, which includes CUDA's headers.
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/cuda_include_dirs.txt" "${CUDAToolkit_INCLUDE_DIRS}")

add_executable(gpu_conformance conformance.cpp fused_attention.cpp)
target_link_libraries(gpu_conformance PRIVATE ringtrain_conformance GTest::gmock_main)
add_dependencies(gpu_conformance ringtrain_cuda_emulated)

ringtrain_add_pytests(gpu_emulator)
